//! Running the translation on known values, so that it can be compared with the evaluator.

use super::memory::Memory;
use super::moment::Moment;
use super::term::Term;
use super::translate::{Scope, Translator};
use super::z3::{Stall, Z3};
use super::{Options, ProveError};
use crate::Event;
use crate::run::{Entry, Overflow, State};
use crate::tree::{Expr, Holds, Model, Transition, Type, VarId};

/// Evaluates expressions with z3, through the same translation that proofs use.
pub struct Interpreter<'a> {
    model: &'a Model,
    z3: Z3<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Interpretation {
    /// Whether the transition's updates can be worked out and stored.
    pub plan: Result<(), Overflow>,
    pub values: Vec<Result<u64, Overflow>>,
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a Model, options: &'a Options) -> Result<Self, ProveError> {
        Ok(Interpreter { model, z3: Z3::start(options)? })
    }

    /// Evaluates `exprs` after the transition's updates, whether or not its checks pass; `old(…)` reads `states`.
    /// `None` if the translation denies that these states and this event can exist. Invariants play no part.
    pub fn run(
        &mut self,
        states: &[State],
        event: &Event,
        transition: &Transition,
        exprs: &[Expr],
    ) -> Result<Option<Interpretation>, ProveError> {
        let mut translator = Translator::new(self.model);
        let (writes, sound) = translator.plan(transition, Some(event.kind));
        let scope = Scope { moment: Moment::After(&writes), ..Scope::before(Some(event.kind)) };
        let results: Vec<_> = exprs.iter().map(|expr| translator.translate(expr, scope)).collect();

        let Translator { mut memory, from, fields, .. } = translator;
        memory.relate();
        memory.commands.assert(from.equals(&Term::number(event.from as u64)));
        for ((kind, index), term) in fields {
            let ty = self.model[kind].fields[index].domain.ty;
            memory.commands.assert(term.equals(&Term::constant(event.fields[index], ty)));
        }
        let pins = pins(&memory, states);
        memory.commands.assert(pins);

        self.z3.begin()?;
        self.z3.tell(&memory.commands.take());
        let terms = results.iter().flat_map(|result| [&result.value, &result.defined]).chain([&sound]);
        let values = self.z3.satisfiable().and_then(|sat| sat.then(|| self.z3.values(terms)).transpose());
        let values = values.map_err(|stall| match stall {
            Stall::Broken(error) => error,
            undecided => ProveError::Reply(undecided.to_string()),
        })?;
        Ok(values.map(|values| {
            let defined = |term| if values.get(term) == Some(1) { Ok(()) } else { Err(Overflow) };
            let results = results.iter().map(|r| defined(&r.defined).and(values.get(&r.value).ok_or(Overflow)));
            Interpretation { plan: defined(&sound), values: results.collect() }
        }))
    }
}

/// That every term in use has the value which it has in `states`.
fn pins(memory: &Memory, states: &[State]) -> Term {
    let (zero, mut pins) = (Term::number(0u8), Vec::new());
    // Each entry of a variable, with whether its key starts with `parts`.
    let entries = |var: VarId, parts: &[Term]| -> Vec<(Term, Entry)> {
        let matching = |(key, entry): ([u64; 3], Entry)| {
            let key = key.iter().zip(&memory.model[var].keys).map(|(part, domain)| Term::constant(*part, domain.ty));
            (Term::same(&key.collect::<Vec<_>>(), parts), entry)
        };
        states[var.machine.0].entries(var.index).into_iter().map(matching).collect()
    };
    for cell in &memory.cells {
        let ty = if let Holds::Value { domain, .. } = memory.model[cell.var].holds { domain.ty } else { Type::Bool };
        let (mut present, mut value) = (Term::truth(false), memory.absent(cell.var));
        for (hit, entry) in entries(cell.var, &cell.key) {
            let Entry::Value(stored) = entry else { continue };
            (present, value) = (hit.or(&present), hit.choose(&Term::constant(stored, ty), &value));
        }
        pins.extend([cell.present.equals(&present), cell.value.equals(&value)]);
    }
    let total = |var, key: &[Term], share: &dyn Fn(Entry) -> Term| {
        let shares = entries(var, key).into_iter().map(|(hit, entry)| hit.choose(&share(entry), &zero));
        shares.fold(zero.clone(), |total, share| share.plus(&total))
    };
    for sum in &memory.sums {
        let share = |entry| Term::number(if let Entry::Value(value) = entry { value } else { 0 });
        pins.push(sum.value.equals(&total(sum.var, &sum.key, &share)));
    }
    for mark in &memory.marks {
        let share = |entry| {
            let ranges = if let Entry::Ranges(ranges) = entry { ranges } else { Vec::new() };
            let part = |start, end| mark.at.lesser(&Term::number(end)).minus(&Term::number(start)).greater(&zero);
            ranges.iter().fold(zero.clone(), |total, range| part(range.start, range.end).plus(&total))
        };
        pins.push(mark.below.equals(&total(mark.var, &mark.key, &share)));
    }
    Term::all(pins)
}
