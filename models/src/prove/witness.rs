//! A satisfying assignment, turned into states and an event that the evaluator can run.

use std::collections::BTreeMap;
use std::ops::Range;

use super::goal::Goal;
use super::memory::Memory;
use super::query::Query;
use super::term::Term;
use super::z3::{Stall, Values, Z3};
use crate::run::{Entry, Key, State};
use crate::tree::{Freedom, Holds, MachineId, Model, VarId};
use crate::{Event, Side};

/// How many entries may be made up to account for a sum.
const MAX_FILLERS: usize = 8;

pub struct Witness {
    /// One for each machine.
    pub states: Vec<State>,
    pub event: Option<Event>,
    /// The positions of the fields that matter.
    pub fields: Vec<usize>,
    /// Those of the refuted claim.
    pub parameters: Vec<u64>,
    /// Whether the evaluator reached the goal from here, and found every invariant true beforehand.
    pub confirmed: bool,
}

type Entries = BTreeMap<(VarId, Key), Option<Entry>>;

/// Asks for the value of every term that a witness is made from.
pub fn values(z3: &mut Z3, query: &Query) -> Result<Values, Stall> {
    let translator = &query.translator;
    let Memory { cells, sums, marks, .. } = &translator.memory;
    let event = translator.fields.values().chain([&translator.from]);
    let parameters = query.parameters.iter().map(|(term, _)| term);
    let cells = cells.iter().chain(sums).flat_map(|cell| cell.key.iter().chain([&cell.present, &cell.value]));
    let marks = marks.iter().flat_map(|mark| mark.key.iter().chain([&mark.at, &mark.below]));
    let mentions = translator.mentions.values().flatten().map(|(term, _)| term);
    z3.values(event.chain(parameters).chain(cells).chain(marks).chain(mentions))
}

impl Witness {
    pub fn new(goal: &Goal, query: &Query, values: &Values) -> Witness {
        let (translator, value) = (&query.translator, |term| values.get(term).unwrap_or(0));
        let model = translator.memory.model;
        let event = goal.event.map(|kind| {
            let from = if value(&translator.from) == 0 { Side::Client } else { Side::Server };
            let fields = model[kind].fields.iter().enumerate().map(|(index, field)| match field.freedom {
                Freedom::Constant(constant) => constant,
                _ => translator.fields.get(&(kind, index)).map_or(0, value),
            });
            Event { kind, from, fields: fields.collect() }
        });
        let mut entries = cells(&translator.memory, values);
        fill_sums(&translator.memory, values, &mut entries);
        entries.extend(ranges(&translator.memory, values));
        Witness {
            states: states(model, entries),
            event,
            fields: translator.fields.keys().map(|(_, index)| *index).collect(),
            parameters: query.parameters.iter().map(|(term, _)| value(term)).collect(),
            confirmed: false,
        }
    }
}

/// `None` if a part is no `u64`, which happens only in terms that the evaluator would not reach.
fn key(parts: &[Term], values: &Values) -> Option<Key> {
    let mut key = Key::default();
    for (slot, part) in key.iter_mut().zip(parts) {
        *slot = values.get(part)?;
    }
    Some(key)
}

fn cells(memory: &Memory, values: &Values) -> Entries {
    let entries = memory.cells.iter().filter_map(|cell| {
        let entry = values.get(&cell.value).filter(|_| values.get(&cell.present) == Some(1)).map(Entry::Value);
        Some(((cell.var, key(&cell.key, values)?), entry))
    });
    entries.collect()
}

/// Puts what each sum holds beyond the cells in use at keys that are not in use.
fn fill_sums(memory: &Memory, values: &Values, entries: &mut Entries) {
    for sum in &memory.sums {
        let variable = &memory.model[sum.var];
        let (Holds::Value { domain, .. }, Some(first)) = (variable.holds, values.get(&sum.key[0])) else { continue };
        let known = entries.range((sum.var, [first, 0, 0])..=(sum.var, [first, u64::MAX, u64::MAX]));
        let known: u128 = known.map(|(_, entry)| if let Some(Entry::Value(v)) = entry { *v as u128 } else { 0 }).sum();
        let mut rest = values.wide(&sum.value).unwrap_or(0).saturating_sub(known);
        let keys = (0..=variable.keys[1].max).map(|second| (sum.var, [first, second, 0]));
        for key in keys.filter(|key| !entries.contains_key(key)).take(MAX_FILLERS).collect::<Vec<_>>() {
            let share = rest.min(domain.max.into());
            entries.insert(key, (share > 0).then_some(Entry::Value(share as u64)));
            rest -= share;
        }
    }
}

/// Between two marks, the members come first.
fn ranges(memory: &Memory, values: &Values) -> Entries {
    let mut sets: BTreeMap<(VarId, Key), BTreeMap<u64, u64>> = BTreeMap::new();
    for mark in &memory.marks {
        if let Some(key) = key(&mark.key, values) {
            sets.entry((mark.var, key)).or_default().extend(values.get(&mark.at).zip(values.get(&mark.below)));
        }
    }
    let members = |marks: BTreeMap<u64, u64>| -> Vec<Range<u64>> {
        let starts = [(&0, &0)].into_iter().chain(&marks);
        starts
            .zip(marks.values())
            .map(|((at, below), next)| *at..at.saturating_add(next.saturating_sub(*below)))
            .collect()
    };
    sets.into_iter().map(|(place, marks)| (place, Some(Entry::Ranges(members(marks))))).collect()
}

fn states(model: &Model, entries: Entries) -> Vec<State> {
    let mut states: Vec<_> = model.machines.iter().map(|machine| vec![Vec::new(); machine.variables.len()]).collect();
    for ((VarId { machine: MachineId(machine), index }, key), entry) in entries {
        states[machine][index].extend(entry.map(|entry| (key, entry)));
    }
    states.into_iter().map(State::from).collect()
}
