//! Reading state at one moment: at the start, before an event, or through the writes that the event makes.

use super::memory::Memory;
use super::term::Term;
use crate::tree::{Change, Holds, Type, VarId};

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// Every variable is empty.
    Start,
    /// An arbitrary state, then these writes in order.
    After(&'a [Write]),
}

/// An update whose operands are translated. The bounds of a range are a [`span`].
pub struct Write {
    pub when: Term,
    pub var: VarId,
    pub key: Vec<Term>,
    pub change: Change<Term>,
}

impl Write {
    /// Whether it changes the entry at `key`, or an entry whose key starts with it.
    fn hits(&self, key: &[Term]) -> Term {
        self.when.and(&Term::same(&self.key, key))
    }
}

/// Inclusive bounds as a start and an end with `0 <= start <= end <= u64::MAX`, whatever the bounds are.
pub fn span(memory: &mut Memory, low: &Term, high: &Term) -> (Term, Term) {
    let mut clamp = |bound: &Term, least: &Term| {
        let raised = memory.commands.abbreviate(bound.greater(least), Type::Int);
        memory.commands.abbreviate(raised.lesser(&Term::number(u64::MAX)), Type::Int)
    };
    let start = clamp(low, &Term::number(0u8));
    let end = clamp(&high.plus(&Term::number(1u8)), &start);
    (start, end)
}

impl Moment<'_> {
    pub const BEFORE: Moment<'static> = Moment::After(&[]);

    /// Whether the key is present, and what it reads as.
    pub fn entry(self, memory: &mut Memory, var: VarId, key: &[Term]) -> (Term, Term) {
        let absent = (Term::truth(false), memory.absent(var));
        let Moment::After(writes) = self else { return absent };
        let ty = if let Holds::Value { domain, .. } = memory.model[var].holds { domain.ty } else { Type::Bool };
        let cell = memory.cell(var, key);
        writes.iter().filter(|write| write.var == var).fold((cell.present, cell.value), |(present, value), write| {
            let written = match &write.change {
                Change::Set(value) => (Term::truth(true), value.clone()),
                _ => absent.clone(),
            };
            let hit = write.hits(key);
            let present = memory.commands.abbreviate(hit.choose(&written.0, &present), Type::Bool);
            (present, memory.commands.abbreviate(hit.choose(&written.1, &value), ty))
        })
    }

    pub fn sum(self, memory: &mut Memory, var: VarId, first: &Term) -> Term {
        let zero = Term::number(0u8);
        let Moment::After(writes) = self else { return zero };
        let mut sum = memory.sum(var, first);
        for (index, write) in writes.iter().enumerate().filter(|(_, write)| write.var == var) {
            let mut others = || sum.minus(&Moment::After(&writes[..index]).entry(memory, var, &write.key).1);
            let changed = match &write.change {
                Change::Set(value) => others().plus(value),
                Change::Clear => zero.clone(),
                _ => others(),
            };
            sum = memory.commands.abbreviate(write.hits(std::slice::from_ref(first)).choose(&changed, &sum), Type::Int);
        }
        sum
    }

    /// How many members of the set at `key` lie in a [`span`].
    pub fn count(self, memory: &mut Memory, var: VarId, key: &[Term], (start, end): (Term, Term)) -> Term {
        let zero = Term::number(0u8);
        let Moment::After(writes) = self else { return zero };
        let writes = || writes.iter().filter(|write| write.var == var);

        // A stack of the points that still matter, each with the members below it. The next write's are on top.
        let mut points = vec![start, end];
        for write in writes().rev() {
            if let Change::InsertRange(start, end) | Change::RemoveRange(start, end) = &write.change {
                points.extend([start.clone(), end.clone()]);
            }
        }
        let mut points: Vec<_> = points.into_iter().map(|at| (memory.below(var, key, &at), at)).collect();
        for write in writes() {
            let ranged = matches!(write.change, Change::InsertRange(..) | Change::RemoveRange(..));
            let bounds = points.split_off(points.len() - if ranged { 2 } else { 0 });
            for (below, at) in &mut points {
                let changed = match &bounds[..] {
                    [(below_start, start), (below_end, end)] => {
                        let inserts = Term::truth(matches!(write.change, Change::InsertRange(..)));
                        let filled = |to: &Term| below_start.plus(&inserts.choose(&to.minus(start), &zero));
                        let beyond = filled(end).plus(&below.minus(below_end));
                        at.at_most(start).choose(below, &at.at_most(end).choose(&filled(at), &beyond))
                    }
                    // The only other change that ranges allow is `Clear`.
                    _ => zero.clone(),
                };
                *below = memory.commands.abbreviate(write.hits(key).choose(&changed, below), Type::Int);
            }
        }
        points[1].0.minus(&points[0].0)
    }
}
