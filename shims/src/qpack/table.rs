//! The dynamic table of one direction.

use std::collections::VecDeque;

use super::{Instruction, Line, STATIC_TABLE, Source};

/// What an entry costs beside its name and value.
pub(super) const OVERHEAD: u64 = 32;

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Field {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

impl Field {
    pub fn size(&self) -> u64 {
        (self.name.len() + self.value.len()) as u64 + OVERHEAD
    }
}

#[derive(Debug, Default)]
pub struct Table {
    entries: VecDeque<Field>,
    evicted: u64,
    size: u64,
    capacity: u64,
}

impl Table {
    /// How many entries it has ever had.
    pub fn inserted(&self) -> u64 {
        self.evicted + self.entries.len() as u64
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The entry that an instruction adds, unless it names one that is not there.
    pub fn entry_of(&self, instruction: &Instruction) -> Option<Field> {
        let absolute = |newer: u64| self.inserted().checked_sub(newer + 1).map(Source::Dynamic);
        match instruction {
            Instruction::Capacity(_) => None,
            Instruction::Duplicate(newer) => self.get(absolute(*newer)?, &[]),
            Instruction::Insert { source, name, value, .. } => {
                let source = if let Source::Dynamic(newer) = source { absolute(*newer)? } else { *source };
                Some(Field { value: value.clone(), ..self.get(source, name)? })
            }
        }
    }

    /// Says whether the instruction could be carried out. If not, nothing has changed.
    pub fn apply(&mut self, instruction: &Instruction) -> bool {
        match (instruction, self.entry_of(instruction)) {
            (Instruction::Capacity(capacity), _) => self.capacity = *capacity,
            (_, Some(entry)) if entry.size() <= self.capacity => {
                self.size += entry.size();
                self.entries.push_back(entry);
            }
            _ => return false,
        }
        while self.size > self.capacity
            && let Some(oldest) = self.entries.pop_front()
        {
            (self.size, self.evicted) = (self.size - oldest.size(), self.evicted + 1);
        }
        true
    }

    /// The field that a line stands for, unless it names an entry that is not there.
    pub fn field_of(&self, line: &Line) -> Option<Field> {
        let entry = self.get(line.source, &line.name)?;
        Some(if line.indexed { entry } else { Field { value: line.value.clone(), ..entry } })
    }

    fn get(&self, source: Source, literal: &[u8]) -> Option<Field> {
        match source {
            Source::Literal => Some(Field { name: literal.to_vec(), value: Vec::new() }),
            Source::Static(index) => {
                let (name, value) = *STATIC_TABLE.get(usize::try_from(index).ok()?)?;
                Some(Field { name: name.into(), value: value.into() })
            }
            Source::Dynamic(index) => self.entries.get(index.checked_sub(self.evicted)?.try_into().ok()?).cloned(),
        }
    }
}
