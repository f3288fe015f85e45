//! Loads toy models, and plays events to them by name.

use std::sync::Arc;
use std::time::Duration;

use margay_models::run::{Fault, Judgement, Monitor};
use margay_models::{Diagnostic, Event, Model, Side, Source};

/// The `module` line is line 1, so `text` starts on line 2.
pub fn try_load(text: &str) -> Result<Model, Diagnostic> {
    Model::load(vec![Source::new("toy.vsm", &format!("module toy;\n{text}"))])
}

pub fn load(text: &str) -> Arc<Model> {
    Arc::new(try_load(text).unwrap_or_else(|mistake| panic!("{mistake}\n{}", mistake.hint)))
}

#[track_caller]
pub fn mistake(text: &str) -> Diagnostic {
    let Err(mistake) = try_load(text) else { panic!("this loaded: {text:.200}") };
    mistake
}

/// One connection.
pub struct Toy {
    pub model: Arc<Model>,
    pub monitor: Monitor,
    pub now: Duration,
}

impl Toy {
    pub fn new(text: &str) -> Toy {
        Toy::lenient(text, None)
    }

    pub fn lenient(text: &str, side: Option<Side>) -> Toy {
        let model = load(text);
        Toy { monitor: Monitor::new(model.clone(), side).unwrap(), model, now: Duration::ZERO }
    }

    pub fn event(&self, from: Side, name: &str, fields: &[u64]) -> Event {
        let mut event = Event::blank(&self.model, self.model.event_named(name).unwrap(), from);
        event.fields.copy_from_slice(fields);
        event
    }

    pub fn observe(&mut self, from: Side, name: &str, fields: &[u64]) -> Result<Judgement, Fault> {
        let event = self.event(from, name, fields);
        self.monitor.observe(&event, self.now)
    }

    /// The rules that the event breaks, with a `?` after each that the monitor is unsure of.
    pub fn send(&mut self, from: Side, name: &str, fields: &[u64]) -> String {
        let violations = self.observe(from, name, fields).unwrap().violations;
        let named = violations.iter().map(|v| format!("{}{}", self.model[v.rule].name, if v.sure { "" } else { "?" }));
        named.collect::<Vec<_>>().join(" ")
    }

    /// The value of a variable that has no key, or `None` if it was never written.
    pub fn value(&self, machine: &str, variable: &str) -> Option<u64> {
        let machine = self.model.machines.iter().position(|m| m.name == machine).unwrap();
        let index = self.model.machines[machine].variables.iter().position(|v| v.name == variable).unwrap();
        self.monitor.states()[machine].get(index, &[0; 3])
    }

    pub fn has_held(&self, rule: &str, side: Side) -> bool {
        self.monitor.has_held(self.model.rule_named(rule).unwrap(), side)
    }
}
