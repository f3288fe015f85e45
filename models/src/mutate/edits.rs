//! Applies a mutation to a trace.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::{Judge, Moment, Mutation, Operator, Trace, When};
use crate::generate::Generator;
use crate::tree::{EventId, Freedom, Pattern, Type, Value, Verb};
use crate::{Event, Model};

/// What a mutation strikes, among the events of the peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// In the event that declares the field, and in those that extend it.
    Field(EventId, usize),
    Event(EventId),
    /// An event of this type comes after one that has the same parent.
    Addition(EventId),
}

/// One thing that a mutant does, for liberties to judge.
#[derive(Debug, Clone)]
pub struct Edit {
    pub verb: Verb,
    /// The position in the recorded trace.
    pub at: usize,
    /// As mutated.
    pub event: Event,
    pub field: Option<usize>,
    /// The field's value, or the answer's code, as recorded; and the code as mutated.
    pub was: u64,
    pub code: u64,
    /// Where in the recorded trace a delayed event's new carrier begins, and when.
    pub moved_to: Option<(usize, Duration)>,
}

impl Site {
    pub fn name(self, model: &Model) -> String {
        match self {
            Site::Field(event, field) => format!("{}.{}", model[event].name, model[event].fields[field].name),
            Site::Event(event) | Site::Addition(event) => model[event].name.clone(),
        }
    }

    /// Those that an event of this type is part of.
    pub(super) fn of(model: &Model, kind: EventId) -> Vec<Site> {
        let declarer = |field: usize| {
            let mut lineage = std::iter::successors(Some(kind), |id| model[*id].parent);
            lineage.find(|id| model[*id].inherited <= field).unwrap_or(kind)
        };
        let fields = model[kind].fields.iter().enumerate();
        let fields = fields.filter(|(_, field)| !matches!(field.freedom, Freedom::Constant(_)));
        let fields = fields.filter(|(index, _)| !model.is_artifact(Verb::Change, kind, Some(*index)));
        // Only an event with a tag is whole without others that follow it.
        let kin =
            model.concrete_events().filter(|id| model[*id].tag.is_some() && model[*id].parent == model[kind].parent);
        let kin =
            kin.filter(|id| model[*id].container == model[kind].container && !model.is_artifact(Verb::Add, *id, None));
        let fields = fields.map(|(index, _)| Site::Field(declarer(index), index));
        fields.chain([Site::Event(kind)]).chain(kin.map(Site::Addition)).collect()
    }
}

impl Edit {
    pub fn of(verb: Verb, at: usize, event: &Event) -> Edit {
        Edit { verb, at, event: event.clone(), field: None, was: 0, code: 0, moved_to: None }
    }
}

/// A trace that is being mutated.
pub(super) struct Draft<'a> {
    judge: &'a Judge,
    pub trace: Trace,
    pub edits: Vec<Edit>,
}

impl<'a> Draft<'a> {
    /// One behaviour of the mutant. `places` are the site's positions in the trace. It has no edits if nothing changes.
    pub fn new(
        judge: &'a Judge,
        trace: &Trace,
        (site, places): (Site, &[usize]),
        Mutation { operator, when }: Mutation,
        rng: &mut impl Rng,
    ) -> Draft<'a> {
        let mut draft = Draft { judge, trace: trace.clone(), edits: Vec::new() };
        let once = rng.random_range(0..places.len().max(1));
        let struck = places.iter().enumerate().filter(|(nth, at)| match when {
            When::Always => true,
            When::Nth(wanted) => *nth == wanted,
            When::While(field, value) => trace.moments[**at].event.fields[field] == value,
            When::Once => *nth == once,
            When::Chance(percent) => rng.random_ratio(percent.min(100), 100),
        });
        let mut struck = Vec::from_iter(struck.map(|(_, at)| *at));
        if let Operator::Upsets(count) = operator {
            struck = (0..count).filter_map(|_| struck.choose(rng).copied()).collect();
        }
        // From the end, so that earlier positions stay as they are.
        for at in struck.into_iter().rev() {
            match (site, operator) {
                (Site::Field(event, field), _) => {
                    let values = [draft.event(at).fields[field], trace.moments[places[0]].event.fields[field]];
                    let domain = judge.model[event].fields[field].domain;
                    let value = operator.on_value(values, domain, &mut draft.trace.blobs, rng);
                    draft.change(at, field, trace.moments[at].event.fields[field], value);
                }
                (Site::Addition(kind), _) => draft.add(at, kind).unwrap_or_default(),
                (Site::Event(_), _) => draft.rearrange(at, operator).unwrap_or_default(),
            }
        }
        draft
    }

    fn event(&self, at: usize) -> &Event {
        &self.trace.moments[at].event
    }

    /// The position after the event and all that it carries.
    fn end_of(&self, at: usize) -> usize {
        let outer = self.event(at);
        let is_carried = |m: &&Moment| m.event.from == outer.from && self.judge.model.carries(outer.kind, m.event.kind);
        at + 1 + self.trace.moments[at + 1..].iter().take_while(is_carried).count()
    }

    /// Gives what the event carries its copies of the event's fields.
    fn hand_down(&mut self, at: usize) {
        let (model, outer, end) = (&self.judge.model, self.event(at).clone(), self.end_of(at));
        for copy in model.copies.iter().filter(|copy| model.is_a(outer.kind, copy.of.0)) {
            let inner = self.trace.moments[at + 1..end].iter_mut().map(|moment| &mut moment.event);
            for event in inner.filter(|event| model.is_a(event.kind, copy.to.0)) {
                event.fields[copy.to.1] = outer.fields[copy.of.1];
            }
        }
    }

    fn change(&mut self, at: usize, field: usize, was: u64, value: u64) {
        self.trace.moments[at].event.fields[field] = value;
        self.edits.retain(|edit| edit.at != at);
        self.edits.extend((value != was).then(|| Edit {
            field: Some(field),
            was,
            ..Edit::of(Verb::Change, at, &self.trace.moments[at].event)
        }));
        if self.judge.model.copies.iter().any(|copy| copy.of.1 == field) {
            self.hand_down(at);
        }
    }

    /// The new event has its neighbour's inherited fields, and defaults in its own.
    fn add(&mut self, at: usize, kind: EventId) -> Option<()> {
        let (model, end, host) = (&self.judge.model, self.end_of(at), self.trace.moments[at].clone());
        let mut monitor =
            self.judge.before_last(&[&self.trace.moments[..end], std::slice::from_ref(&host)].concat()).ok()?;
        monitor.blobs = self.trace.blobs.clone();
        let inherited = model[kind].fields[..model[kind].inherited].iter().enumerate();
        let pins = inherited.filter(|(_, field)| !matches!(field.freedom, Freedom::Constant(_)));
        let pins =
            pins.map(|(index, field)| (index, Value::of(host.event.fields[index], field.domain.ty, &monitor.blobs)));
        let pattern = Pattern { event: kind, pins: pins.collect() };
        let event = Generator { monitor: &mut monitor, from: host.event.from, locals: &[] }.literal(&pattern).ok()?;
        self.trace.blobs = monitor.blobs;
        self.edits.push(Edit::of(Verb::Add, at, &event));
        self.trace.moments.insert(end, Moment { event, ..host });
        Some(())
    }

    fn rearrange(&mut self, at: usize, operator: Operator) -> Option<()> {
        let (model, end, event) = (&self.judge.model, self.end_of(at), self.event(at).clone());
        let verb = match operator {
            Operator::Remove(_) => Verb::Remove,
            Operator::Repeat(_) => Verb::Repeat,
            Operator::Permute(_) => Verb::Swap,
            _ => Verb::Delay,
        };
        if model.is_artifact(verb, event.kind, None) {
            return None;
        }
        match operator {
            Operator::Remove(_) => drop(self.trace.moments.drain(at..end)),
            Operator::Repeat(_) => drop(self.trace.moments.splice(end..end, self.trace.moments[at..end].to_vec())),
            Operator::Permute(_) => {
                let next = &self.trace.moments.get(end)?.event;
                let is_sibling = next.from == event.from && model[next.kind].container == model[event.kind].container;
                if !is_sibling || *next == event || model.is_artifact(verb, next.kind, None) {
                    return None;
                }
                self.edits.push(Edit::of(verb, end, next));
                let last = self.end_of(end);
                self.trace.moments[at..last].rotate_left(end - at);
            }
            Operator::Delay(steps) => return self.delay(at..end, steps as usize),
            _ => return None,
        }
        self.edits.push(Edit::of(verb, at, &event));
        Some(())
    }

    /// A step is one more event of the sender like the one that carries these, or like these if none does.
    fn delay(&mut self, span: std::ops::Range<usize>, steps: usize) -> Option<()> {
        let (model, Moment { event, connection, .. }) = (&self.judge.model, self.trace.moments[span.start].clone());
        let mut earlier = self.trace.moments[..span.start].iter().rev().map(|moment| moment.event.kind);
        let carrier = model[event.kind].container.and_then(|outer| earlier.find(|kind| model.is_a(*kind, outer)));
        let is_step = |at: &usize| {
            let later = &self.trace.moments[*at];
            (later.event.kind, later.event.from, later.connection)
                == (carrier.unwrap_or(event.kind), event.from, connection)
        };
        let host = (span.end..self.trace.moments.len()).filter(is_step).nth(steps.checked_sub(1)?)?;
        let (end, time) = (self.end_of(host), self.trace.moments[host].time);
        self.trace.moments[span.clone()].iter_mut().for_each(|moment| moment.time = time);
        self.trace.moments[span.start..end].rotate_left(span.len());
        self.hand_down(host - span.len());
        let edit = Edit::of(Verb::Delay, span.start, self.event(end - span.len()));
        self.edits.push(Edit { moved_to: Some((host, time)), ..edit });
        Some(())
    }
}

/// A condition on another field of the site that holds at this event, if there is a field with few values.
pub(super) fn condition_at(
    model: &Model,
    (declarer, own): (EventId, usize),
    event: &Event,
    rng: &mut impl Rng,
) -> Option<When> {
    let fields = model[declarer].fields.iter().enumerate();
    let few = fields.filter(|(index, field)| *index != own && matches!(field.domain.ty, Type::Bool | Type::Enum(_)));
    Vec::from_iter(few.map(|(index, _)| When::While(index, event.fields[index]))).choose(rng).copied()
}
