//! A monitor that keeps what it saw, and events spelt as in a scenario.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use margay_models::generate::Generator;
use margay_models::run::Monitor;
use margay_models::tree::{Pattern, Strength, Value};
use margay_models::{Event, Model, Side, Source};
use margay_shims::Io;

pub fn quic() -> Arc<Model> {
    static MODEL: LazyLock<Arc<Model>> = LazyLock::new(|| Model::load(Vec::new()).unwrap().into());
    MODEL.clone()
}

pub fn load(text: &str) -> Arc<Model> {
    Model::load(vec![Source::new("test.vsm", text)]).unwrap().into()
}

#[derive(Clone, Copy)]
pub enum Pin<'a> {
    Int(u64),
    Bytes(&'a [u8]),
}

pub struct Observer {
    pub monitor: Monitor,
    pub events: Vec<Event>,
    /// The rules that were broken, and by whom. Blameless ones count only against `side`.
    pub broken: Vec<(Side, String)>,
    /// The same for circumstantial rules.
    pub suspected: Vec<(Side, String)>,
    side: Option<Side>,
}

impl Observer {
    /// `side` is the end at which it sits, if any.
    pub fn new(model: Arc<Model>, side: Option<Side>) -> Observer {
        Observer {
            monitor: Monitor::new(model, side).unwrap(),
            events: Vec::new(),
            broken: Vec::new(),
            suspected: Vec::new(),
            side,
        }
    }

    /// Judges the events that `step` reports.
    pub fn watch<T>(&mut self, now: Duration, step: impl FnOnce(&mut Io) -> T) -> T {
        let (model, mut events) = (self.monitor.model().clone(), Vec::new());
        let result = step(&mut Io { now, blobs: &mut self.monitor.blobs, events: &mut events });
        for event in &events {
            for violation in self.monitor.observe(event, now).unwrap().violations {
                let rule = &model[violation.rule];
                if rule.strength != Strength::May || self.side == Some(event.from) {
                    let list = if rule.circumstantial { &mut self.suspected } else { &mut self.broken };
                    list.push((event.from, rule.name.clone()));
                }
            }
        }
        self.events.append(&mut events);
        result
    }

    /// An event with these fields, and the model's defaults in the others.
    pub fn event(&mut self, from: Side, name: &str, pins: &[(&str, Pin)]) -> Event {
        let model = self.monitor.model().clone();
        let kind = model.event_named(name).unwrap();
        let pins = pins.iter().map(|(field, pin)| {
            let index = model[kind].field_named(field).unwrap();
            match *pin {
                Pin::Int(value) => (index, Value::of(value, model[kind].fields[index].domain.ty, &self.monitor.blobs)),
                Pin::Bytes(bytes) => (index, Value::Bytes(bytes.to_vec())),
            }
        });
        let pattern = Pattern { event: kind, pins: pins.collect() };
        Generator { monitor: &mut self.monitor, from, locals: &[] }.literal(&pattern).unwrap()
    }

    /// The event with its own fields, and any flaw that it has.
    pub fn spell(&self, event: &Event) -> String {
        let model = self.monitor.model();
        let declared = &model[event.kind];
        let flaw = |index: usize| {
            ["truncated", "long_type", "overlong"].contains(&&*declared.fields[index].name) && event.fields[index] == 1
        };
        model.spell_event(event, &self.monitor.blobs, |index| index >= declared.inherited || flaw(index))
    }

    pub fn seen(&self, from: Side, family: &str) -> impl Iterator<Item = &Event> {
        let model = self.monitor.model();
        let family = model.event_named(family).unwrap();
        self.events.iter().filter(move |event| event.from == from && model.is_a(event.kind, family))
    }

    pub fn spelt(&self, from: Side, family: &str) -> Vec<String> {
        self.seen(from, family).map(|event| self.spell(event)).collect()
    }

    pub fn values(&self, from: Side, family: &str, field: &str) -> Vec<u64> {
        let model = self.monitor.model();
        self.seen(from, family).map(|event| event.fields[model[event.kind].field_named(field).unwrap()]).collect()
    }
}
