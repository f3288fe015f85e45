//! Seeded traces of legal and illegal events, with what the evaluator makes of each.

use std::sync::Arc;
use std::time::Duration;

use margay_models::generate::{Generator, Walk};
use margay_models::run::{Fault, Monitor, State};
use margay_models::tree::{Domain, EventId, Freedom, Pattern, RuleId, Type};
use margay_models::{Blobs, Event, Model, Side};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub struct Trace {
    pub steps: Vec<Step>,
    pub blobs: Blobs,
}

pub struct Step {
    pub event: Event,
    /// The rules that the event broke and the states after it. `None`, for an overflow, ends the trace.
    pub outcome: Option<(Vec<RuleId>, Vec<State>)>,
}

pub fn generate(model: &Arc<Model>, kinds: &[EventId], seed: u64, length: usize) -> Trace {
    let mut monitor = Monitor::new(model.clone(), None).unwrap();
    let (mut rng, mut walk) = (Xoshiro256PlusPlus::seed_from_u64(seed), Walk::new(seed));
    let (mut steps, mut forced) = (Vec::new(), None);
    while steps.len() < length {
        let from = forced.unwrap_or_else(|| *Side::BOTH.choose(&mut rng).unwrap());
        let kind = *kinds.choose(&mut rng).unwrap();
        let mut generator = Generator { monitor: &mut monitor, from, locals: &[] };
        let chosen = match rng.random_range(0..4) {
            0 => illegal(&mut generator, model, kind, &mut rng),
            1 => None,
            _ => generator.wander(&mut walk, &[kind]),
        };
        let event = chosen.unwrap_or_else(|| arbitrary(&mut monitor, kind, from, &mut rng));
        let broken: Vec<_> = match monitor.observe(&event, Duration::ZERO) {
            Ok(judgement) => judgement.violations.iter().map(|violation| violation.rule).collect(),
            Err(Fault::Overflow(_)) => {
                steps.push(Step { event, outcome: None });
                break;
            }
            Err(fault) => panic!("{fault}"),
        };
        // The monitor would drop the frames that follow a dropped packet. An export leaves that to its caller.
        let drops = |rule: &RuleId| model[*rule].duty.as_ref().is_some_and(|duty| duty.drops);
        forced = broken.iter().any(drops).then(|| from.other());
        steps.push(Step { event, outcome: Some((broken, monitor.states().to_vec())) });
    }
    Trace { steps, blobs: monitor.blobs }
}

/// An event just past the boundary of one of its rules.
fn illegal(generator: &mut Generator, model: &Model, kind: EventId, rng: &mut Xoshiro256PlusPlus) -> Option<Event> {
    let rules: Vec<_> = model[kind].checks().map(|check| check.rule).collect();
    let boundary = generator.breaking(*rules.choose(rng)?, &Pattern { event: kind, pins: Vec::new() });
    Some(boundary.ok()??.outside)
}

/// An event chosen with no regard for the rules, so that it reaches what the generator steers away from.
fn arbitrary(monitor: &mut Monitor, kind: EventId, from: Side, rng: &mut Xoshiro256PlusPlus) -> Event {
    let model = monitor.model().clone();
    let fields = model[kind].fields.iter().map(|field| match (field.freedom, field.domain) {
        (Freedom::Constant(value), _) => value,
        (_, Domain { ty: Type::Bytes, max, .. }) => {
            let strings: [&[u8]; 6] = [b"", b"a", b"b", b"h3", &[0, 0xff], &[7; 21]];
            let names = [":method", ":scheme", ":authority", ":path", ":status", "host", "te", "https", "CONNECT"];
            let is_text = model[kind].name == "field_line";
            let string = if is_text { names.choose(rng).unwrap().as_bytes() } else { *strings.choose(rng).unwrap() };
            monitor.blobs.intern(&string[..string.len().min(max as usize)])
        }
        (_, Domain { ty: Type::Bool, .. }) => rng.random_bool(0.25).into(),
        (_, Domain { max, .. }) => match rng.random_range(0..8) {
            0 => max - rng.random_range(0..=max.min(1)),
            1 => rng.random_range(0..=max.min(2000)),
            _ => rng.random_range(0..=max.min(5)),
        },
    });
    Event { kind, from, fields: fields.collect() }
}
