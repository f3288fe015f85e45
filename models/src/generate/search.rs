//! A best-first search over the free fields of one event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rustc_hash::FxHashSet;

use super::Boundary;
use super::boundaries::Knob;
use crate::Event;
use crate::run::Monitor;
use crate::tree::{Advice, Expr, Freedom, Model, Pattern, RuleId, Type};

/// How many events the search starts from before it settles for the best so far.
const MAX_EXPANSIONS: usize = 60;

pub(super) struct Search<'a> {
    monitor: &'a mut Monitor,
    knobs: Vec<Knob>,
    /// The rule to break, or `None` to break none.
    target: Option<RuleId>,
}

/// How far an event is from what is wanted. Earlier fields count for more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
struct Cost {
    missed: bool,
    avoided: usize,
    /// Other rules broken, and risks run.
    blemishes: usize,
}

impl<'a> Search<'a> {
    pub fn new(monitor: &'a mut Monitor, pattern: &Pattern, target: Option<RuleId>) -> Self {
        let fields = monitor.model()[pattern.event].fields.iter().enumerate();
        let free =
            fields.filter(|(i, field)| field.freedom == Freedom::Free && pattern.pins.iter().all(|pin| pin.0 != *i));
        let knobs = free.map(|(index, field)| Knob { index, domain: field.domain }).collect();
        Search { monitor, knobs, target }
    }

    fn cost(&self, event: &Event, target: Option<RuleId>) -> Option<Cost> {
        let assessment = self.monitor.assess(event).ok()?;
        let others = assessment.broken.iter().filter(|rule| Some(**rule) != target).count();
        let missed = target.is_some_and(|rule| !assessment.broken.contains(&rule));
        Some(Cost { missed, avoided: assessment.avoided, blemishes: others + assessment.risks })
    }

    pub fn run(&mut self, start: Event) -> Option<Event> {
        let model = self.monitor.model().clone();
        let mut best = (self.cost(&start, self.target)?, 0);
        let mut queue = BinaryHeap::from([Reverse(best)]);
        let mut seen = FxHashSet::from_iter([start.clone()]);
        let mut events = vec![start];
        for _ in 0..MAX_EXPANSIONS {
            let Some(Reverse((_, index))) = queue.pop().filter(|_| best.0 != Cost::default()) else { break };
            let exprs = self.unsatisfied(&model, &events[index]);
            for next in self.moves(&events[index].clone(), &exprs) {
                if let Some(cost) = self.cost(&next, self.target).filter(|_| seen.insert(next.clone())) {
                    best = best.min((cost, events.len()));
                    queue.push(Reverse((cost, events.len())));
                    events.push(next);
                }
            }
        }
        let (Cost { missed, avoided, blemishes }, index) = best;
        (!missed && avoided == 0 && (blemishes == 0 || self.target.is_some())).then(|| events.swap_remove(index))
    }

    /// The conditions that do not yet have the wanted value.
    fn unsatisfied<'m>(&self, model: &'m Model, event: &Event) -> Vec<&'m Expr> {
        let frame = self.monitor.frame(event.from).on(event);
        let holds = |expr| frame.holds(expr).unwrap_or(false);
        let mut exprs = Vec::new();
        for transition in model[event.kind].transitions_from(event.from) {
            for check in &transition.checks {
                if (holds(&check.when) && !holds(&check.guard)) != (Some(check.rule) == self.target) {
                    exprs.extend([&check.guard, &check.when]);
                }
            }
            let unwanted = transition.notes.iter().filter(|note| !matches!(note.advice, Advice::Excuse(_)));
            exprs.extend(unwanted.map(|note| &note.when).filter(|when| holds(when)));
        }
        exprs
    }

    /// The events that differ from `event` in one field that matters to `exprs`.
    fn moves(&mut self, event: &Event, exprs: &[&Expr]) -> Vec<Event> {
        let knobs = self.knobs.iter().filter(|knob| exprs.iter().any(|expr| knob.moves(expr)));
        knobs.flat_map(|knob| variants(event, knob, knob.candidates(exprs, event, self.monitor))).collect()
    }

    /// Moves a violation as close to legal as it will go, and finds the legal event next to it.
    pub fn boundary(&mut self, found: Event) -> Boundary {
        let model = self.monitor.model().clone();
        let checks = model[found.kind].checks().filter(|check| Some(check.rule) == self.target);
        let guards: Vec<&Expr> = checks.map(|check| &check.guard).collect();
        let cost = self.cost(&found, self.target);
        let moves = self.moves(&found, &guards);
        let alike: Vec<&Event> = moves.iter().filter(|event| self.cost(event, self.target) == cost).collect();

        for outside in std::iter::once(&found).chain(alike) {
            let numeric = |knob: &Knob| matches!(knob.domain.ty, Type::Int | Type::Bytes);
            let knobs = self.knobs.iter().filter(|knob| numeric(knob) && guards.iter().any(|guard| knob.moves(guard)));
            let blobs = &mut self.monitor.blobs;
            let next: Vec<Event> =
                knobs.flat_map(|knob| variants(outside, knob, knob.neighbours(outside, blobs))).collect();
            if let inside @ Some(_) = self.first_legal(next) {
                return Boundary { outside: outside.clone(), inside };
            }
        }
        Boundary { inside: self.first_legal(moves), outside: found }
    }

    fn first_legal(&self, events: Vec<Event>) -> Option<Event> {
        events.into_iter().find(|event| self.cost(event, None) == Some(Cost::default()))
    }

    /// Gives some of the event's own fields random values, with a liking for boundaries.
    pub fn scatter(&mut self, mut event: Event, rng: &mut impl Rng) -> Event {
        let model = self.monitor.model().clone();
        let declared = &model[event.kind];
        let transitions = declared.transitions_from(event.from).iter();
        let notes = transitions.clone().flat_map(|transition| &transition.notes).map(|note| &note.when);
        let guards = transitions.flat_map(|transition| &transition.checks).map(|check| &check.guard);
        let exprs: Vec<&Expr> = guards.chain(notes).collect();
        for knob in self.knobs.iter().filter(|knob| knob.index >= declared.inherited) {
            let bits = u64::BITS - knob.last_position().leading_zeros();
            let value = match rng.random_range(0..5) {
                0 => None,
                1 | 2 => knob.candidates(&exprs, &event, self.monitor).choose(rng).copied(),
                choice => {
                    let width = rng.random_range(0..=if choice == 3 { bits.min(4) } else { bits });
                    let position = rng.random::<u64>().checked_shr(u64::BITS - width).unwrap_or(0);
                    knob.value_at(&event, position, &mut self.monitor.blobs)
                }
            };
            event.fields[knob.index] = value.unwrap_or(event.fields[knob.index]);
        }
        event
    }
}

fn variants(event: &Event, knob: &Knob, values: Vec<u64>) -> Vec<Event> {
    let with = |value| {
        let mut variant = event.clone();
        variant.fields[knob.index] = value;
        variant
    };
    values.into_iter().map(with).collect()
}
