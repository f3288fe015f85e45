//! The order of aggressiveness, and what it lets one conclude without a run.

use super::{Mutation, Operator, When};

impl Mutation {
    /// Whether it has every behaviour that the other has, at the same site.
    pub fn is_at_least(self, other: Mutation) -> bool {
        use Operator::*;
        let as_often = match (self.when, other.when) {
            (When::Chance(own), When::Chance(theirs)) => own >= theirs,
            (When::Once, When::Nth(_)) => true,
            (own, theirs) => own == theirs,
        };
        // These may leave a value as it is, so where they can strike everywhere they can strike anywhere.
        let anywhere = as_often || self.when == When::Always;
        match (self.operator, other.operator) {
            (Free, StuckAt(_) | Flip | OffByOne { .. } | Free | Upsets(_)) => anywhere,
            (Upsets(own), Upsets(theirs)) => anywhere && own >= theirs,
            (Upsets(own), Flip) => anywhere && own >= 1 && matches!(other.when, When::Nth(_) | When::Once),
            (Remove(own), Remove(theirs))
            | (Repeat(own), Repeat(theirs))
            | (Permute(own), Permute(theirs))
            | (Delay(own), Delay(theirs)) => as_often && own >= theirs,
            (own, theirs) => as_often && own == theirs,
        }
    }
}

/// The mutations of one site that have been run, each with whether the model was still satisfied.
#[derive(Debug, Default)]
pub struct Known(Vec<(Mutation, bool)>);

impl Known {
    pub fn learn(&mut self, mutation: Mutation, is_satisfied: bool) {
        self.0.push((mutation, is_satisfied));
    }

    /// Whether the model is satisfied under this mutation, if that follows.
    pub fn implies(&self, mutation: Mutation) -> Option<bool> {
        let any = |wanted: bool, follows: &dyn Fn(Mutation) -> bool| {
            self.0.iter().any(|(known, is_satisfied)| *is_satisfied == wanted && follows(*known)).then_some(wanted)
        };
        any(false, &|known| mutation.is_at_least(known)).or_else(|| any(true, &|known| known.is_at_least(mutation)))
    }
}
