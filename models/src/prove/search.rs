//! Deciding one goal: showing that it cannot be reached, or finding a witness that the evaluator confirms.

use super::goal::Goal;
use super::query::Query;
use super::term::Term;
use super::wishes::wishes;
use super::witness::{self, Witness};
use super::z3::{Stall, Values, Z3};
use crate::tree::{Claim, Model, Type};

/// How often a witness that lacks an invariant is answered with more instances of it.
const MAX_REFINEMENTS: usize = 12;
/// Whether that comes to an end depends on where the solver starts, so it starts afresh up to so many times.
const MAX_RESTARTS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Any,
    /// Someone is going to read it.
    Smallest,
}

/// `None` is a proof that no state with the invariants, and no event, reaches the goal.
pub fn find(z3: &mut Z3, model: &Model, goal: &Goal, wanted: Wanted) -> Result<Option<Witness>, Stall> {
    let mut found = find_from(0, z3, model, goal, wanted)?;
    for seed in 1..=MAX_RESTARTS {
        if found.as_ref().is_none_or(|witness| witness.confirmed) {
            break;
        }
        found = find_from(seed, z3, model, goal, wanted)?;
    }
    Ok(found)
}

fn find_from(seed: usize, z3: &mut Z3, model: &Model, goal: &Goal, wanted: Wanted) -> Result<Option<Witness>, Stall> {
    let mut search = Search { z3, model, goal, query: Query::new(model, std::slice::from_ref(goal)) };
    search.z3.begin()?;
    search.z3.seed(seed);
    if !search.satisfiable()? {
        return Ok(None);
    }
    let first = search.examine()?.0;
    if first.confirmed && wanted == Wanted::Any {
        return Ok(Some(first));
    }
    match search.refine() {
        Ok(Some(small)) if first.confirmed && !small.confirmed => Ok(Some(first)),
        Err(Stall::Unknown(_) | Stall::TimedOut(_)) => Ok(Some(first)),
        result => result,
    }
}

/// `false` is a proof, as for `find`. `true` may rest on a state that lacks an invariant, and is far quicker to get.
pub fn may_reach(z3: &mut Z3, model: &Model, goal: &Goal) -> Result<bool, Stall> {
    z3.begin()?;
    z3.tell(&Query::new(model, std::slice::from_ref(goal)).commands());
    z3.satisfiable()
}

struct Search<'a, 'o, 'm> {
    z3: &'a mut Z3<'o>,
    model: &'m Model,
    goal: &'a Goal<'a>,
    query: Query<'m>,
}

/// An invariant, and the terms at which to assume it.
type Instance<'m> = (&'m Claim, Vec<Term>);

impl<'m> Search<'_, '_, 'm> {
    fn satisfiable(&mut self) -> Result<bool, Stall> {
        self.z3.tell(&self.query.commands());
        self.z3.satisfiable()
    }

    /// Small witnesses are also the quickest way to real ones: they leave few keys for an invariant to fail at.
    fn refine(&mut self) -> Result<Option<Witness>, Stall> {
        for round in 1.. {
            let wishes = wishes(&mut self.query);
            self.z3.tell(&self.query.commands());
            let depth = self.z3.push();
            wishes.iter().try_for_each(|wishes| self.grant(wishes))?;
            // The last wish may have been refused, and then the solver holds no assignment.
            if !self.z3.satisfiable()? {
                return Err(Stall::Unknown("it contradicted itself".into()));
            }
            let (witness, missing) = self.examine()?;
            if missing.is_empty() || round == MAX_REFINEMENTS {
                return Ok(Some(witness));
            }
            self.z3.pop_to(depth);
            missing.into_iter().for_each(|(invariant, locals)| self.query.assume(invariant, locals));
            if !self.satisfiable()? {
                break;
            }
        }
        Ok(None)
    }

    /// The solver's current witness, and the instances of invariants that rule it out.
    fn examine(&mut self) -> Result<(Witness, Vec<Instance<'m>>), Stall> {
        let values = witness::values(self.z3, &self.query)?;
        let mut witness = Witness::new(self.goal, &self.query, &values);
        let machines = self.query.machines().into_iter().filter(|_| self.goal.event.is_some());
        let lapses = machines.flat_map(|machine| witness.lapses(self.model, machine));
        let missing: Vec<_> = lapses.map(|(claim, at)| (claim, self.terms_for(claim, &at, &values))).collect();
        witness.confirmed = missing.is_empty() && witness.reaches(self.model, self.goal);
        Ok((witness, missing))
    }

    /// A term in use rules out more than the constant that it happens to equal.
    fn terms_for(&self, claim: &Claim, at: &[u64], values: &Values) -> Vec<Term> {
        let term_for = |(value, ty): (&u64, Type)| {
            let mut mentions = self.query.translator.mentions.values().flatten();
            let alike =
                mentions.find(|(t, other)| *other == ty && t.value().is_none() && values.get(t) == Some(*value));
            alike.map_or_else(|| Term::constant(*value, ty), |(term, _)| term.clone())
        };
        at.iter().zip(claim.parameters.iter().map(|(_, domain)| domain.ty)).map(term_for).collect()
    }

    /// Asserts as many of the wishes as leave the query satisfiable.
    fn grant(&mut self, wishes: &[Term]) -> Result<(), Stall> {
        let depth = self.z3.push();
        self.z3.tell(&format!("(assert {})\n", Term::all(wishes.iter().cloned())));
        if !self.z3.satisfiable()? {
            self.z3.pop_to(depth);
            if wishes.len() > 1 {
                let (first, second) = wishes.split_at(wishes.len() / 2);
                self.grant(first)?;
                self.grant(second)?;
            }
        }
        Ok(())
    }
}
