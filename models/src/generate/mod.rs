//! Chooses events: legal ones, ones just past a rule's boundary, and their twins just inside it.
//!
//! There is no solver. The search starts from an event's default values, and moves one field at a time to a boundary
//! of a comparison in a guard that does not yet have the wanted value.

mod boundaries;
mod search;

use std::hash::{Hash, Hasher};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustc_hash::{FxHashSet, FxHasher};

use crate::run::{Monitor, Overflow};
use crate::tree::{Choices, EventId, Pattern, RuleId, Step, Value};
use crate::{Event, Side};
use search::Search;

/// The longest string that `random` makes.
const MAX_RANDOM: u64 = 65_535;
/// How many legal events a walk looks at to find one that is new.
const TRIES_FOR_NOVELTY: usize = 4;

/// Makes events for one side, in the state that a monitor has reached.
pub struct Generator<'a> {
    pub monitor: &'a mut Monitor,
    pub from: Side,
    /// The values of the scenario's `let`s.
    pub locals: &'a [u64],
}

/// An event that breaks a rule, and the nearest one that breaks none.
#[derive(Debug)]
pub struct Boundary {
    pub outside: Event,
    pub inside: Option<Event>,
}

/// What a random walk remembers between its steps.
pub struct Walk {
    rng: Xoshiro256PlusPlus,
    seen: FxHashSet<u64>,
}

impl Walk {
    pub fn new(seed: u64) -> Walk {
        Walk { rng: Xoshiro256PlusPlus::seed_from_u64(seed), seen: FxHashSet::default() }
    }

    /// One of the moves, or `None` for an event. Each move is as likely as each type of event.
    pub fn next_move<'c>(&mut self, choices: &'c Choices) -> Option<&'c Step> {
        let all = choices.moves.len() + choices.events.len();
        choices.moves.first().and_then(|_| choices.moves.get(self.rng.random_range(0..all)))
    }
}

impl Generator<'_> {
    /// The event as written, with defaults in the fields that the pattern leaves open. It may be illegal.
    pub fn literal(&mut self, pattern: &Pattern) -> Result<Event, Overflow> {
        let model = self.monitor.model().clone();
        let mut event = Event::blank(&model, pattern.event, self.from);
        for (index, field) in model[pattern.event].fields.iter().enumerate() {
            let pin = pattern.pins.iter().find(|(pinned, _)| *pinned == index);
            let frame = self.monitor.frame(self.from).on(&event).with(self.locals);
            let value = match pin.map_or(&field.default, |(_, value)| value) {
                Value::Expr(expr) => frame.eval(expr)?,
                Value::Bytes(bytes) => self.monitor.blobs.intern(bytes),
                Value::Random(length) => {
                    let length = frame.eval(length)?.min(MAX_RANDOM);
                    self.monitor.blobs.random(length as usize)
                }
            };
            event.fields[index] = field.domain.admits(value).then_some(value).ok_or(Overflow)?;
        }
        Ok(event)
    }

    /// An event that fits the pattern and breaks no rule.
    pub fn legal(&mut self, pattern: &Pattern) -> Result<Option<Event>, Overflow> {
        let start = self.literal(pattern)?;
        Ok(Search::new(self.monitor, pattern, None).run(start))
    }

    /// An event that fits the pattern and breaks `rule`, with as few other rules as can be.
    pub fn breaking(&mut self, rule: RuleId, pattern: &Pattern) -> Result<Option<Boundary>, Overflow> {
        let start = self.literal(pattern)?;
        let mut search = Search::new(self.monitor, pattern, Some(rule));
        Ok(search.run(start).map(|outside| search.boundary(outside)))
    }

    /// A random legal event of one of the given types, if it can be one that meets the guards in a new way.
    pub fn wander(&mut self, walk: &mut Walk, kinds: &[EventId]) -> Option<Event> {
        // Each try draws from a stream of its own, so that one which goes otherwise does not shift all later ones.
        let mut streams = Xoshiro256PlusPlus::from_rng(&mut walk.rng);
        let mut found = Vec::new();
        for _ in 0..TRIES_FOR_NOVELTY * 4 {
            let mut rng = Xoshiro256PlusPlus::from_rng(&mut streams);
            let pattern = Pattern { event: *kinds.choose(&mut rng)?, pins: Vec::new() };
            let Ok(start) = self.literal(&pattern) else { continue };
            let mut search = Search::new(self.monitor, &pattern, None);
            let start = search.scatter(start, &mut rng);
            let Some(event) = search.run(start) else { continue };
            if walk.seen.insert(self.signature(&event)) {
                return Some(event);
            }
            found.push(event);
            if found.len() == TRIES_FOR_NOVELTY {
                break;
            }
        }
        found.into_iter().next()
    }

    /// The same for two events that every comparison in their handlers treats alike.
    fn signature(&self, event: &Event) -> u64 {
        let frame = self.monitor.frame(self.from).on(event);
        let mut hasher = FxHasher::default();
        event.kind.hash(&mut hasher);
        for transition in frame.model[event.kind].transitions_from(self.from) {
            for check in &transition.checks {
                frame.holds(&check.when).ok().hash(&mut hasher);
                check.guard.visit(&mut |node| boundaries::ordering(&frame, node).hash(&mut hasher));
            }
            transition.updates.iter().for_each(|update| frame.holds(&update.when).ok().hash(&mut hasher));
        }
        hasher.finish()
    }
}
