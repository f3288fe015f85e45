//! Machines: their state, what they claim about it, and how events change it.

use std::convert::Infallible;

use super::{Answers, Domain, Expr, Kind, MachineId, RuleId, Type};
use crate::{Side, Span};

/// How many parts a key may have.
pub const MAX_KEY_PARTS: usize = 3;

#[derive(Debug)]
pub struct Machine {
    pub name: String,
    pub doc: String,
    pub span: Span,
    /// Its state is kept from one connection to the next.
    pub lasting: bool,
    pub variables: Vec<Variable>,
    /// True of every state. They read this machine's variables only.
    pub invariants: Vec<Claim>,
    /// True of every pair of states that a transition joins.
    pub properties: Vec<Claim>,
    /// The other machines whose transitions read this one's variables.
    pub readers: Vec<MachineId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId {
    pub machine: MachineId,
    pub index: usize,
}

/// A plain variable is a map whose key has no parts.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub keys: Vec<Domain>,
    pub holds: Holds,
    /// The obligation whose pending keys this set records.
    pub obligation: Option<RuleId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// A value, which is `initial` where the key is absent.
    Value { domain: Domain, initial: u64 },
    /// Nothing: the variable is a set of keys.
    Presence,
    /// A set of numbers below `u64::MAX`, kept as ranges.
    Ranges,
}

/// A statement that holds for all values of its parameters, which are `Kind::Local`s.
#[derive(Debug)]
pub struct Claim {
    pub name: String,
    pub doc: String,
    pub span: Span,
    pub parameters: Vec<(String, Domain)>,
    pub body: Expr,
}

/// What one machine does on one type of event. If any check fails, none of the updates happens.
#[derive(Debug)]
pub struct Transition {
    pub machine: MachineId,
    pub checks: Vec<Check>,
    /// Applied in order, so the last write to a key wins.
    pub updates: Vec<Update>,
    pub notes: Vec<Note>,
}

impl Transition {
    /// Every expression that its checks and updates evaluate.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        self.checks.iter().flat_map(Check::operands).chain(self.updates.iter().flat_map(Update::operands))
    }

    /// What is left of it when `from` is the sender, if anything is.
    pub(super) fn narrowed(&self, from: Side) -> Option<Transition> {
        let sender = Expr::constant(from as u64, Type::SIDE);
        self.rewritten(|expr| expr.substitute(&|node| matches!(node.kind, Kind::From).then(|| sender.clone())))
    }

    /// With each expression rewritten, and without the statements that then cannot be reached, if any are left.
    pub(crate) fn rewritten(&self, mut rewrite: impl FnMut(&Expr) -> Expr) -> Option<Transition> {
        // Statements of one block share their condition, and still do afterwards.
        let mut last: Option<(Expr, Expr)> = None;
        let mut reached = |when: &Expr, rewrite: &mut dyn FnMut(&Expr) -> Expr| {
            last.take_if(|(original, _)| !original.is_same(when));
            Some(last.get_or_insert_with(|| (when.clone(), rewrite(when))).1.clone())
                .filter(|when| when.value() != Some(0))
        };
        let checks = Vec::from_iter(self.checks.iter().filter_map(|check| {
            Some(Check { when: reached(&check.when, &mut rewrite)?, guard: rewrite(&check.guard), ..*check })
        }));
        let updates = Vec::from_iter(self.updates.iter().filter_map(|update| {
            let when = reached(&update.when, &mut rewrite)?;
            let Ok(change) = update.change.try_map(|value| Ok::<_, Infallible>(rewrite(value)));
            Some(Update { when, key: update.key.iter().map(&mut rewrite).collect(), change, ..*update })
        }));
        let notes =
            Vec::from_iter(self.notes.iter().filter_map(|note| {
                Some(Note { when: reached(&note.when, &mut rewrite)?, advice: note.advice.clone() })
            }));
        Some(Transition { machine: self.machine, checks, updates, notes }).filter(|rest| !rest.is_empty())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.checks.len() + self.updates.len() + self.notes.len() == 0
    }
}

#[derive(Debug)]
pub struct Check {
    pub rule: RuleId,
    pub when: Expr,
    /// Evaluated only if `when` is true.
    pub guard: Expr,
}

impl Check {
    pub fn operands(&self) -> [&Expr; 2] {
        [&self.when, &self.guard]
    }
}

#[derive(Debug)]
pub struct Update {
    pub when: Expr,
    pub var: VarId,
    /// Empty for `Change::Clear`.
    pub key: Vec<Expr>,
    pub change: Change<Expr>,
    /// It deletes one key of an obligation, which does not count as meeting it.
    pub cancels: bool,
    pub span: Span,
}

impl Update {
    /// Every expression that the update evaluates.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        let values = match &self.change {
            Change::Set(value) => [Some(value), None],
            Change::InsertRange(low, high) | Change::RemoveRange(low, high) => [Some(low), Some(high)],
            Change::Delete | Change::Clear => [None, None],
        };
        std::iter::once(&self.when).chain(&self.key).chain(values.into_iter().flatten())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change<T> {
    /// Stores a value, which must lie in the variable's domain. A set stores `true`.
    Set(T),
    Delete,
    /// Deletes every key.
    Clear,
    /// Adds the numbers between two bounds, inclusive; none if the first is greater.
    InsertRange(T, T),
    RemoveRange(T, T),
}

impl<T> Change<T> {
    #[inline]
    pub(crate) fn try_map<U, E>(&self, mut map: impl FnMut(&T) -> Result<U, E>) -> Result<Change<U>, E> {
        Ok(match self {
            Change::Set(value) => Change::Set(map(value)?),
            Change::Delete => Change::Delete,
            Change::Clear => Change::Clear,
            Change::InsertRange(low, high) => Change::InsertRange(map(low)?, map(high)?),
            Change::RemoveRange(low, high) => Change::RemoveRange(map(low)?, map(high)?),
        })
    }
}

/// Advice that never judges the sender.
#[derive(Debug)]
pub struct Note {
    pub when: Expr,
    pub advice: Advice,
}

#[derive(Debug, Clone)]
pub enum Advice {
    /// The generator does not produce this event.
    Avoid,
    /// If the event breaks a rule, these answers are right too.
    Excuse(Answers),
    /// The receiver may give these answers even if the event is legal.
    Risk(Answers),
}
