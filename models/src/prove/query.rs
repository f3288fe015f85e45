//! Goals as SMT-LIB commands, with the invariants assumed at the terms in use.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::goal::{Goal, Mishap};
use super::moment::Moment;
use super::term::Term;
use super::translate::{Scope, Translator};
use crate::tree::{Claim, Domain, MachineId, Model, Type};

/// The second round covers the keys that the first one's instances read, as between a map and its inverse.
const ROUNDS: usize = 2;
const MAX_INSTANCES: usize = 1024;
/// A parameter with no more values than this takes each of them.
const FEW: u64 = 8;

pub struct Query<'m> {
    pub translator: Translator<'m>,
    /// Those of the claim to refute.
    pub parameters: Vec<(Term, Domain)>,
    instances: BTreeSet<(*const Claim, Vec<Term>)>,
}

impl<'m> Query<'m> {
    /// Satisfiable if any of the goals can be reached. At most one of them may name a claim.
    pub fn new(model: &'m Model, goals: &[Goal]) -> Self {
        let mut query = Query { translator: Translator::new(model), parameters: Vec::new(), instances: [].into() };
        let reached = Term::any(goals.iter().map(|goal| query.reaches(goal)));
        query.translator.memory.commands.assert(reached);
        // The initial state must earn its invariants.
        if goals.iter().all(|goal| goal.event.is_some()) {
            (0..ROUNDS).for_each(|_| query.assume_invariants());
        }
        query
    }

    /// The commands that the solver has not yet been given.
    pub fn commands(&mut self) -> String {
        self.translator.memory.relate();
        self.translator.memory.commands.take()
    }

    /// The machines whose state is in use.
    pub fn machines(&self) -> Vec<MachineId> {
        self.translator.mentions.keys().map(|var| var.machine).dedup().collect()
    }

    /// Assumes one instance of an invariant of the state before the event.
    pub fn assume(&mut self, invariant: &Claim, locals: Vec<Term>) {
        if self.instances.insert((invariant, locals.clone())) {
            let domains = invariant.parameters.iter().map(|(_, domain)| *domain);
            let applies = Term::all(locals.iter().zip(domains).map(|(term, domain)| term.within(domain)));
            let holds = self.translator.holds(&invariant.body, Scope { locals: &locals, ..Scope::before(None) });
            self.translator.memory.commands.assert(applies.implies(&holds));
        }
    }

    fn reaches(&mut self, goal: &Goal) -> Term {
        let scope = Scope::before(goal.event);
        let given = Term::all(goal.given.iter().map(|condition| self.translator.holds(condition, scope)));
        given.and(&match &goal.mishap {
            None => Term::truth(true),
            Some(Mishap::Overflows(expr)) => self.translator.translate(expr, scope).defined.negated(),
            Some(Mishap::Refutes(claim, None)) => self.refutes(claim, Moment::Start),
            Some(Mishap::Refutes(claim, Some(transition))) => {
                let (writes, sound) = self.translator.plan(transition, goal.event);
                sound.and(&self.refutes(claim, Moment::After(&writes)))
            }
        })
    }

    fn refutes(&mut self, claim: &Claim, moment: Moment) -> Term {
        for (slot, (name, domain)) in claim.parameters.iter().enumerate() {
            self.parameters.push((self.translator.arbitrary(format!("{name}!{slot}"), *domain), *domain));
        }
        let locals: Vec<Term> = self.parameters.iter().map(|(term, _)| term.clone()).collect();
        self.translator.holds(&claim.body, Scope { moment, event: None, locals: &locals }).negated()
    }

    fn assume_invariants(&mut self) {
        let model = self.translator.memory.model;
        for invariant in self.machines().into_iter().flat_map(|machine| &model[machine].invariants) {
            let choices: Vec<_> = invariant.parameters.iter().map(|(_, d)| self.choices(invariant, *d)).collect();
            for locals in choices.into_iter().multi_cartesian_product().take(MAX_INSTANCES) {
                self.assume(invariant, locals);
            }
        }
    }

    /// The terms at which one parameter of an invariant may say something about the goal.
    fn choices(&self, invariant: &Claim, domain: Domain) -> Vec<Term> {
        if domain.max < FEW && domain.ty != Type::Bytes {
            return (0..=domain.max).map(|value| Term::constant(value, domain.ty)).collect();
        }
        let mut terms: Vec<_> = self.parameters.iter().map(|(term, domain)| (term.clone(), domain.ty)).collect();
        invariant.body.visit(&mut |node| {
            terms.extend(
                node.kind.variable().and_then(|var| self.translator.mentions.get(&var)).cloned().unwrap_or_default(),
            );
        });
        let mut terms: Vec<_> =
            terms.into_iter().filter(|(_, ty)| *ty == domain.ty).map(|(term, _)| term).unique().collect();
        // The invariant may say something whatever this parameter is.
        if terms.is_empty() {
            terms.push(Term::constant(0, domain.ty));
        }
        terms
    }
}
