//! An arbitrary state, as unknown functions, and what is true of those functions in every state.
//!
//! A map is two functions of its key: whether it is present, and its value. A sum is a function of the key's first
//! part. A set of ranges is the function `below(key, x)`, the number of its members that are less than `x`.
//!
//! The facts are stated only for the terms in use, so that no query needs a quantifier. Leaving a fact out can only
//! admit more states. What soundness does need is that each fact is true for *any* integers, because a term is
//! there even where the evaluator would skip it, and may then be negative or huge.

use std::collections::BTreeSet;

use super::commands::Commands;
use super::term::Term;
use crate::tree::{Holds, Model, Type, VarId};

pub struct Memory<'m> {
    pub model: &'m Model,
    pub commands: Commands,
    pub cells: BTreeSet<Cell>,
    pub sums: BTreeSet<Cell>,
    pub marks: BTreeSet<Mark>,
}

/// An entry of a map or set, or a sum, that the query reads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub var: VarId,
    pub key: Vec<Term>,
    pub present: Term,
    pub value: Term,
}

/// A point at which the query measures a set of ranges.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub var: VarId,
    pub key: Vec<Term>,
    pub at: Term,
    pub below: Term,
}

impl<'m> Memory<'m> {
    pub fn new(model: &'m Model) -> Self {
        let (cells, sums, marks) = Default::default();
        Memory { model, commands: Commands::default(), cells, sums, marks }
    }

    /// What a variable reads as where its key is absent.
    pub fn absent(&self, var: VarId) -> Term {
        match self.model[var].holds {
            Holds::Value { domain, initial } => Term::constant(initial, domain.ty),
            Holds::Presence | Holds::Ranges => Term::truth(false),
        }
    }

    pub fn cell(&mut self, var: VarId, key: &[Term]) -> Cell {
        let present = self.function(var, "has", key, Type::Bool);
        self.commands.assert(present.implies(&self.fits(var, key)));
        let mut value = present.clone();
        if let Holds::Value { domain, .. } = self.model[var].holds {
            value = self.function(var, "at", key, domain.ty);
            self.commands.assert(present.choose(&value.within(domain), &value.equals(&self.absent(var))));
        }
        let cell = Cell { var, key: key.to_vec(), present, value };
        self.cells.insert(cell.clone());
        cell
    }

    pub fn sum(&mut self, var: VarId, first: &Term) -> Term {
        let key = vec![first.clone()];
        let value = self.function(var, "sum", &key, Type::Int);
        let present = self.fits(var, &key);
        self.commands.assert(present.or(&value.equals(&Term::number(0u8))));
        if let Some(capacity) = self.capacity(var) {
            self.commands.assert(value.at_most(&Term::number(capacity)));
        }
        self.sums.insert(Cell { var, key, present, value: value.clone() });
        value
    }

    /// `at` must lie from 0 to `u64::MAX` whatever the state and the event.
    pub fn below(&mut self, var: VarId, key: &[Term], at: &Term) -> Term {
        let zero = Term::number(0u8);
        if *at == zero {
            return zero;
        }
        let below = self.function(var, "below", &[key, std::slice::from_ref(at)].concat(), Type::Int);
        self.commands.assert(below.between(&zero, &self.fits(var, key).choose(at, &zero)));
        self.marks.insert(Mark { var, key: key.to_vec(), at: at.clone(), below: below.clone() });
        below
    }

    /// States the facts that join one term in use to another.
    pub fn relate(&mut self) {
        for sum in &self.sums {
            self.commands.assert(self.in_use(sum).at_most(&sum.value));
        }
        for (index, a) in self.marks.iter().enumerate() {
            for b in self.marks.iter().take(index).filter(|b| b.var == a.var) {
                let same_set = Term::same(&a.key, &b.key);
                if !same_set.is(false) {
                    let rises = |a: &Mark, b: &Mark| b.below.between(&a.below, &a.below.plus(&b.at.minus(&a.at)));
                    self.commands.assert(same_set.implies(&a.at.at_most(&b.at).choose(&rises(a, b), &rises(b, a))));
                }
            }
        }
    }

    /// The part of a sum that lies in the cells in use, each key counted once.
    pub fn in_use(&self, sum: &Cell) -> Term {
        let zero = Term::number(0u8);
        let cells: Vec<&Cell> = self.cells.iter().filter(|cell| cell.var == sum.var).collect();
        cells.iter().enumerate().fold(zero.clone(), |total, (index, cell)| {
            let repeated = Term::any(cells[..index].iter().map(|earlier| Term::same(&earlier.key, &cell.key)));
            cell.key[0].equals(&sum.key[0]).and(&repeated.negated()).choose(&cell.value, &zero).plus(&total)
        })
    }

    /// Whether a key, or its first parts, can have been stored. That every stored key fits is itself proved.
    fn fits(&self, var: VarId, key: &[Term]) -> Term {
        Term::all(key.iter().zip(&self.model[var].keys).map(|(part, domain)| part.within(*domain)))
    }

    /// The greatest sum that the types allow, if there is one worth stating.
    fn capacity(&self, var: VarId) -> Option<u128> {
        let Holds::Value { domain, .. } = self.model[var].holds else { return None };
        self.model[var].keys[1..].iter().try_fold(u128::from(domain.max), |most, part| {
            most.checked_mul(u128::from(part.max) + 1).filter(|_| part.ty != Type::Bytes)
        })
    }

    fn function(&mut self, var: VarId, aspect: &str, arguments: &[Term], ty: Type) -> Term {
        let name = format!("{}/{}/{aspect}", self.model[var.machine].name, self.model[var].name);
        let parameters = self.model[var].keys.iter().map(|domain| domain.ty).chain([Type::Int]);
        let term = self.commands.unknown(name, parameters.take(arguments.len()), arguments, ty);
        self.commands.abbreviate(term, ty)
    }
}
