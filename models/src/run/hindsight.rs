//! Whether an event would still break its rule, had the other side's next events come before it.

use std::sync::Arc;

use super::{Frame, Monitor, Plan, State};
use crate::Event;
use crate::tree::{Check, Model, RuleId, Type, VarId};

/// A recording can show two sides' events in another order than their sender knew them in.
pub struct Hindsight {
    model: Arc<Model>,
    rule: RuleId,
    event: Event,
    /// The states before the event, and those states after what has been admitted since.
    then: Vec<State>,
    now: Vec<State>,
    /// What the rule reads that both sides write and no key tells apart, such as the section that is being decoded.
    /// It describes the moment of the event, so it stays as it was.
    momentary: Vec<VarId>,
}

impl Hindsight {
    /// `monitor` has not yet let the event happen.
    pub fn new(monitor: &Monitor, rule: RuleId, event: &Event) -> Hindsight {
        let (model, states) = (monitor.model().clone(), monitor.states());
        let mut momentary =
            Vec::from_iter(checks(&model, rule, event).flat_map(Check::operands).flat_map(|e| e.reads()));
        momentary.sort_unstable();
        momentary.dedup();
        momentary.retain(|var| {
            let mut transitions = model.events.iter().flat_map(|declared| declared.transitions_from(event.from));
            model[*var].keys.first().is_none_or(|key| key.ty != Type::SIDE)
                && transitions.any(|transition| transition.updates.iter().any(|update| update.var == *var))
        });
        Hindsight { model, rule, event: event.clone(), then: states.to_vec(), now: states.to_vec(), momentary }
    }

    /// Lets an event of the other side come first, whether or not it is legal.
    pub fn admit(&mut self, event: &Event) {
        let frame = Frame::new(&self.model, &self.now, event.from).on(event);
        let transitions = self.model[event.kind].transitions_from(event.from).iter();
        let plans = Vec::from_iter(transitions.filter_map(|t| Some((t.machine, Plan::new(t, &frame).ok()?))));
        for (machine, plan) in plans {
            plan.writes.into_iter().for_each(|(index, key, change)| self.now[machine.0].apply(index, key, change));
        }
    }

    pub fn is_still_broken(&mut self) -> bool {
        self.swap_momentary();
        let frame = Frame::new(&self.model, &self.now, self.event.from).on(&self.event);
        let is_broken = |check: &Check| frame.holds(&check.when) == Ok(true) && frame.holds(&check.guard) == Ok(false);
        let broken = checks(&self.model, self.rule, &self.event).any(is_broken);
        self.swap_momentary();
        broken
    }

    fn swap_momentary(&mut self) {
        for VarId { machine, index } in &self.momentary {
            self.now[machine.0].swap(*index, &mut self.then[machine.0]);
        }
    }
}

fn checks<'m>(model: &'m Model, rule: RuleId, event: &Event) -> impl Iterator<Item = &'m Check> + use<'m> {
    let all = model[event.kind].transitions_from(event.from).iter().flat_map(|transition| &transition.checks);
    all.filter(move |check| check.rule == rule)
}
