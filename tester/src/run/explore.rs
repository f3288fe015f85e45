//! Long walks that mix what the model's own walks keep apart.

use std::collections::BTreeMap;

use margay_models::tree::{Choices, Expr, Scenario, Step, StepKind, Type};
use margay_models::{Model, Side};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::tries::Judged;
use crate::results::Verdict;

/// A walk's length is 2 to the power of a number in this range.
const LENGTH_BITS: std::ops::Range<f64> = 5.0..10.5;

/// An endless supply of cases. Each opens as one of the model's walks does.
pub(super) struct Explorer<'a> {
    model: &'a Model,
    walks: &'a [Scenario],
    /// All that any of the walks picks from.
    choices: Choices,
    /// The `break` steps that need no more than the probe or some walk begins with.
    endings: Vec<Step>,
    rng: Xoshiro256PlusPlus,
    /// For each opening, how many cases had each verdict, and the first of the worst.
    tallies: BTreeMap<String, ([usize; 5], Judged)>,
}

/// The steps before its walk.
fn opening_of(case: &Scenario) -> &[Step] {
    case.steps.split(|step| matches!(step.kind, StepKind::Walk(..))).next().unwrap_or_default()
}

impl<'a> Explorer<'a> {
    pub fn new(model: &'a Model, tester: Side, walks: &'a [Scenario], probe: &Scenario, seed: u64) -> Explorer<'a> {
        let mut choices = Choices::default();
        for step in walks.iter().flat_map(|walk| &walk.steps) {
            if let StepKind::Walk(_, more) = &step.kind {
                choices.events.extend(&more.events);
                choices.moves.extend(more.moves.iter().cloned());
            }
        }
        choices.events.sort_unstable();
        choices.events.dedup();
        choices.moves.sort_by(|a, b| a.text.cmp(&b.text));
        choices.moves.dedup_by(|a, b| a.text == b.text);

        let opens_like =
            |steps: &[Step], other: &[Step]| steps.iter().map(|s| &s.text).eq(other.iter().map(|s| &s.text));
        let openings = Vec::from_iter(walks.iter().map(opening_of).chain([&probe.steps[..]]));
        let opens_plainly = |steps: &[Step]| openings.iter().any(|opening| opens_like(steps, opening));
        let endings = model.derived_cases(tester).into_iter();
        let endings = endings.filter_map(|mut case| case.steps.pop().filter(|_| opens_plainly(&case.steps))).collect();
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Explorer { model, walks, choices, endings, rng, tallies: BTreeMap::new() }
    }

    /// Each leaves out many of the choices, so that a shallow fault does not end every walk before the deep ones.
    pub fn next_case(&mut self) -> Option<Scenario> {
        let rng = &mut self.rng;
        let mut case = self.walks.choose(rng)?.clone();
        case.steps.truncate(opening_of(&case).len());

        let (share, mut choices) = (rng.random_range(0.15..1.0), self.choices.clone());
        choices.moves.retain(|_| rng.random_bool(share));
        choices.events.retain(|_| rng.random_bool(share));
        if choices.events.is_empty() {
            choices.events.extend(self.choices.events.choose(rng));
        }
        let length = rng.random_range(LENGTH_BITS).exp2() as u64;
        // The text seeds the walk.
        let names = Vec::from_iter(choices.events.iter().map(|event| &*self.model[*event].name)).join(" | ");
        let text = format!("walk {length} of {names}; // {:x}", rng.random::<u64>());
        case.steps.push(Step { kind: StepKind::Walk(Expr::constant(length, Type::Int), choices), text });
        let ends_illegally = rng.random_bool(1.0 / 3.0);
        case.steps.extend(self.endings.choose(rng).filter(|_| ends_illegally).cloned());
        Some(case)
    }

    pub fn count(&mut self, walk: Judged) {
        let (counts, worst) = self.tallies.entry(walk.result.id.clone()).or_insert_with(|| ([0; 5], walk.clone()));
        counts[walk.result.verdict as usize] += usize::from(walk.result.tries > 0);
        // Among many walks, some come to nothing.
        let rank = |Judged { result, exhibits }: &Judged| {
            (result.verdict >= Verdict::Warn, result.verdict == Verdict::Pass, result.verdict, !exhibits.is_empty())
        };
        if rank(&walk) > rank(worst) {
            *worst = walk;
        }
    }

    /// One for each opening.
    pub fn results(self) -> Vec<Judged> {
        Vec::from_iter(self.tallies.into_values().map(|(counts, mut worst)| {
            let seen = Verdict::ALL.into_iter().filter(|verdict| counts[*verdict as usize] > 0);
            let seen = Vec::from_iter(seen.map(|verdict| format!("{} {}", counts[verdict as usize], verdict.name())));
            if !seen.is_empty() {
                worst.result.reason = format!("{}; {}", seen.join(", "), worst.result.reason);
            }
            worst.result.tries = counts.iter().sum();
            worst
        }))
    }
}
