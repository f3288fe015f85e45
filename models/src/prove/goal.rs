//! A situation to look for: a state that has every invariant, and an event, of which something is true.

use crate::tree::{Check, Claim, EventId, Expr, Kind, Transition, Type};

#[derive(Clone)]
pub struct Goal<'m> {
    /// With no event, the state is the initial one.
    pub event: Option<EventId>,
    /// Conditions that evaluate to true.
    pub given: Vec<Expr>,
    pub mishap: Option<Mishap<'m>>,
}

#[derive(Clone)]
pub enum Mishap<'m> {
    Overflows(Expr),
    /// For some parameters the claim is false or overflows, after the transition's updates if there is one.
    Refutes(&'m Claim, Option<&'m Transition>),
}

impl<'m> Goal<'m> {
    pub fn on(event: EventId) -> Self {
        Goal { event: Some(event), given: Vec::new(), mishap: None }
    }

    /// The machine moves: the event passes all of its checks.
    pub fn taking(event: EventId, transition: &Transition) -> Self {
        Goal { given: transition.checks.iter().map(passes).collect(), ..Goal::on(event) }
    }

    pub fn and(&self, conditions: impl IntoIterator<Item = Expr>) -> Self {
        Goal { given: self.given.iter().cloned().chain(conditions).collect(), ..self.clone() }
    }

    pub fn with(&self, mishap: Mishap<'m>) -> Self {
        Goal { mishap: Some(mishap), ..self.clone() }
    }

    pub fn claim(&self) -> Option<&'m Claim> {
        if let Some(Mishap::Refutes(claim, _)) = self.mishap { Some(claim) } else { None }
    }

    pub fn transition(&self) -> Option<&'m Transition> {
        if let Some(Mishap::Refutes(_, transition)) = self.mishap { transition } else { None }
    }
}

/// Not `!when || guard`: a constant guard would fold `when` away, and any overflow in it too.
pub fn passes(check: &Check) -> Expr {
    Expr::new(Kind::If(check.when.clone(), check.guard.clone(), Expr::truth(true)), Type::Bool)
}
