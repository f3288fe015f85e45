//! Checking a witness on the evaluator. The solver knows the invariants only at some keys, so its state may be one
//! that no machine could be in.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::goal::{Goal, Mishap};
use super::witness::Witness;
use crate::Side;
use crate::run::{Entry, Frame, Plan, State};
use crate::tree::{Claim, Domain, Expr, Holds, Kind, Machine, MachineId, Model, Op, Transition, Type};

const MAX_TRIALS: usize = 100_000;
const MAX_LAPSES: usize = 16;

impl Witness {
    /// Whether the evaluator agrees that this reaches the goal.
    pub fn reaches(&self, model: &Model, goal: &Goal) -> bool {
        let before = self.frame(model, &self.states);
        goal.given.iter().all(|condition| before.holds(condition) == Ok(true))
            && match &goal.mishap {
                None => true,
                Some(Mishap::Overflows(expr)) => before.eval(expr).is_err(),
                Some(Mishap::Refutes(claim, None)) => before.holds(&claim.body) != Ok(true),
                Some(Mishap::Refutes(claim, Some(transition))) => self.after(model, transition).is_some_and(|after| {
                    self.frame(model, &after).holds(&settle_old(&claim.body, &before)) != Ok(true)
                }),
            }
    }

    /// The states once one machine has made its updates.
    pub fn after(&self, model: &Model, transition: &Transition) -> Option<Vec<State>> {
        let plan = Plan::new(transition, &self.frame(model, &self.states)).ok()?;
        let mut states = self.states.clone();
        states[transition.machine.0] = plan.preview(&states[transition.machine.0]);
        Some(states)
    }

    /// Some invariants of a machine that are false in its state, each with parameters that show it.
    pub fn lapses<'m>(&self, model: &'m Model, id: MachineId) -> Vec<(&'m Claim, Vec<u64>)> {
        let landmarks = landmarks(&model[id], &self.states[id.0]);
        let lapses = model[id].invariants.iter().flat_map(|claim| {
            let choices: Vec<_> = claim.parameters.iter().map(|(_, domain)| choices(*domain, &landmarks)).collect();
            let trials = choices.into_iter().multi_cartesian_product().take(MAX_TRIALS);
            let frame = self.frame(model, &self.states);
            trials.filter(move |locals| frame.with(locals).holds(&claim.body) != Ok(true)).map(move |at| (claim, at))
        });
        lapses.take(MAX_LAPSES).collect()
    }

    fn frame<'a>(&'a self, model: &'a Model, states: &'a [State]) -> Frame<'a> {
        let frame = Frame::new(model, states, Side::Client).with(&self.parameters);
        self.event.as_ref().map_or(frame, |event| frame.on(event))
    }
}

/// Replaces each `old(…)` by its value, or by something that overflows as it does.
fn settle_old(body: &Expr, before: &Frame) -> Expr {
    let overflow = || Expr::binary(Op::Sub, Expr::constant(0, Type::Int), Expr::constant(1, Type::Int));
    body.substitute(&|node| {
        let Kind::Old(inner) = &node.kind else { return None };
        Some(before.eval(inner).map_or_else(|_| overflow(), |value| Expr::constant(value, node.ty)))
    })
}

/// Every key part, value and end of a range in a state, with its type.
fn landmarks(machine: &Machine, state: &State) -> Vec<(u64, Type)> {
    let mut found = Vec::new();
    for (index, variable) in machine.variables.iter().enumerate() {
        for (key, entry) in state.entries(index) {
            found.extend(key.into_iter().zip(variable.keys.iter().map(|domain| domain.ty)));
            match (entry, variable.holds) {
                (Entry::Value(value), Holds::Value { domain, .. }) => found.push((value, domain.ty)),
                (Entry::Ranges(ranges), _) => {
                    found.extend(ranges.iter().flat_map(|range| [(range.start, Type::Int), (range.end, Type::Int)]));
                }
                _ => {}
            }
        }
    }
    found
}

/// The values of a parameter at which an invariant is likeliest to be false.
fn choices(domain: Domain, landmarks: &[(u64, Type)]) -> Vec<u64> {
    let alike = landmarks.iter().filter(|(_, ty)| *ty == domain.ty).map(|(value, _)| *value).chain([0]);
    let values: BTreeSet<u64> = match domain.ty {
        Type::Bool | Type::Enum(_) => (0..=domain.max).collect(),
        Type::Bytes => alike.collect(),
        Type::Int => alike.chain([2, domain.max]).flat_map(|n| [n.saturating_sub(1), n, n.saturating_add(1)]).collect(),
    };
    values.into_iter().filter(|value| domain.admits(*value)).collect()
}
