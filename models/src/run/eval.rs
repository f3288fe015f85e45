//! The value of an expression.

use super::{Key, State};
use crate::tree::{Expr, Holds, Kind, Model, Op, VarId};
use crate::{Blobs, Event, Side};

/// A result that is not a `u64`: the model's mistake, never the peer's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a number left its range")]
pub struct Overflow;

/// All that an expression can read.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub model: &'a Model,
    /// The states of the machines from `first_machine` on.
    pub states: &'a [State],
    pub first_machine: usize,
    pub from: Side,
    pub fields: &'a [u64],
    pub locals: &'a [u64],
}

impl<'a> Frame<'a> {
    /// `states` holds one state for each of the model's machines.
    pub fn new(model: &'a Model, states: &'a [State], from: Side) -> Self {
        Frame { model, states, first_machine: 0, from, fields: &[], locals: &[] }
    }

    pub fn on(self, event: &'a Event) -> Self {
        Frame { from: event.from, fields: &event.fields, ..self }
    }

    pub fn with(self, locals: &'a [u64]) -> Self {
        Frame { locals, ..self }
    }

    pub(crate) fn state(&self, var: VarId) -> &'a State {
        &self.states[var.machine.0 - self.first_machine]
    }

    #[inline(always)]
    pub fn holds(&self, expr: &Expr) -> Result<bool, Overflow> {
        Ok(self.eval(expr)? != 0)
    }

    /// Leaves are most of any tree, so they are read here without a call. The next most common kinds have functions of
    /// their own, which need few registers.
    #[inline(always)]
    pub fn eval(&self, expr: &Expr) -> Result<u64, Overflow> {
        match &expr.kind {
            Kind::Const(value) => Ok(*value),
            Kind::Field(index) => Ok(self.fields[*index]),
            Kind::Binary(op, a, b) => self.binary(*op, a, b),
            Kind::Read(var, key) => self.read(var, key),
            other => self.other(other),
        }
    }

    #[inline(never)]
    fn binary(&self, op: Op, a: &Expr, b: &Expr) -> Result<u64, Overflow> {
        match (op, self.eval(a)?) {
            (Op::And, 0) => Ok(0),
            (Op::Or, 1) => Ok(1),
            (_, a) => op.apply(a, self.eval(b)?).ok_or(Overflow),
        }
    }

    #[inline(never)]
    fn read(&self, var: &VarId, key: &[Expr]) -> Result<u64, Overflow> {
        Ok(self.state(*var).get(var.index, &self.key(key)?).unwrap_or_else(|| match self.model[*var].holds {
            Holds::Value { initial, .. } => initial,
            _ => 0,
        }))
    }

    #[inline(never)]
    fn other(&self, kind: &Kind) -> Result<u64, Overflow> {
        Ok(match kind {
            Kind::Const(_) | Kind::Field(_) | Kind::Binary(..) | Kind::Read(..) => unreachable!("`eval` takes these"),
            Kind::From => self.from as u64,
            Kind::Local(slot) => self.locals.get(*slot).copied().unwrap_or(0),
            Kind::Has(var, key) => self.state(*var).get(var.index, &self.key(key)?).is_some().into(),
            Kind::Sum(var, first) => self.state(*var).sum(var.index, self.eval(first)?)?,
            Kind::Count(var, key, low, high) => {
                self.state(*var).count(var.index, &self.key(key)?, self.eval(low)?, self.eval(high)?)
            }
            Kind::Len(bytes) => Blobs::length(self.eval(bytes)?),
            Kind::Not(inner) => u64::from(!self.holds(inner)?),
            Kind::If(condition, a, b) => self.eval(if self.holds(condition)? { a } else { b })?,
            // One state is both ends of a transition that changes nothing.
            Kind::Old(inner) => self.eval(inner)?,
        })
    }

    /// Inlined, since a key that is written to memory in parts and read back whole stalls the processor.
    #[inline(always)]
    pub fn key(&self, parts: &[Expr]) -> Result<Key, Overflow> {
        let part = |index: usize| parts.get(index).map_or(Ok(0), |part| self.eval(part));
        Ok([part(0)?, part(1)?, part(2)?])
    }
}
