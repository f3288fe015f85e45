//! The typed tree: a model after checking. Running, generating, proving and exporting all start from here.
//!
//! Functions and `let`s are inlined, and each handler is flattened into guarded checks and guarded updates for each
//! event that it applies to. Every expression in a transition reads the state from before the event.

mod events;
mod expr;
mod liberties;
mod machines;
mod rules;
mod scenarios;

use std::sync::Arc;

pub use events::*;
pub use expr::*;
pub use liberties::*;
pub use machines::*;
pub use rules::*;
pub use scenarios::*;

use crate::{Blobs, Source};

/// A checked model of one protocol.
#[derive(Debug, Default)]
pub struct Model {
    pub protocol: String,
    /// A digest of the files in use, for telling models apart in results.
    pub hash: u64,
    /// What spans point into. Includes built-in files that were replaced.
    pub files: Vec<Arc<Source>>,
    pub enums: Vec<Enum>,
    pub codes: Vec<Code>,
    pub events: Vec<EventType>,
    pub machines: Vec<Machine>,
    pub rules: Vec<Rule>,
    pub actions: Vec<Action>,
    pub reaches: Vec<Reach>,
    /// For each layer that reads later than the one which acknowledges, the move that shows it to have caught up.
    pub fences: Vec<(String, Step)>,
    pub scenarios: Vec<Scenario>,
    /// The routine named `transfer`, which a peer has to finish on a faulty link.
    pub transfer: Option<Vec<Step>>,
    pub examples: Vec<Example>,
    pub liberties: Vec<Liberty>,
    pub copies: Vec<FieldCopy>,
    /// The byte strings that the files spell out.
    pub literals: Blobs,
}

macro_rules! index_by {
    ($($id:ident => $list:ident: $item:ty),*) => {$(
        #[doc = concat!("A position in [`Model::", stringify!($list), "`].")]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub usize);

        impl std::ops::Index<$id> for Model {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$list[id.0]
            }
        }
    )*};
}

index_by!(
    EnumId => enums: Enum,
    CodeId => codes: Code,
    EventId => events: EventType,
    MachineId => machines: Machine,
    RuleId => rules: Rule,
    ActionId => actions: Action
);

impl std::ops::Index<VarId> for Model {
    type Output = Variable;

    fn index(&self, id: VarId) -> &Variable {
        &self[id.machine].variables[id.index]
    }
}

impl Model {
    pub fn event_named(&self, name: &str) -> Option<EventId> {
        self.events.iter().position(|event| event.name == name).map(EventId)
    }

    /// Finds a rule by its full name, or by `machine.rule`.
    pub fn rule_named(&self, name: &str) -> Option<RuleId> {
        let fits = |layer: &str| layer.is_empty() || layer.ends_with('.') && name.contains('.');
        self.rules.iter().position(|rule| rule.name.strip_suffix(name).is_some_and(fits)).map(RuleId)
    }

    /// Whether `event` is `ancestor` or descends from it.
    pub fn is_a(&self, event: EventId, ancestor: EventId) -> bool {
        std::iter::successors(Some(event), |id| self[*id].parent).any(|id| id == ancestor)
    }

    /// Whether an event of type `outer` carries events of type `inner`, directly or not.
    pub fn carries(&self, outer: EventId, inner: EventId) -> bool {
        let containers = std::iter::successors(self[inner].container, |container| self[*container].container);
        containers.take(self.events.len()).any(|container| self.is_a(outer, container))
    }

    /// The events that can happen: those that no other event extends.
    pub fn concrete_events(&self) -> impl Iterator<Item = EventId> + '_ {
        (0..self.events.len()).map(EventId).filter(|id| self[*id].concrete)
    }

    /// The events on which a rule is checked, each with the check.
    pub fn checks_of(&self, rule: RuleId) -> impl Iterator<Item = (EventId, &Check)> {
        self.concrete_events().flat_map(move |event| {
            self[event].checks().filter(move |check| check.rule == rule).map(move |check| (event, check))
        })
    }

    /// Whether an event of this type can make a side owe the obligation.
    pub fn can_raise(&self, event: EventId, obligation: RuleId) -> bool {
        let mut updates = self[event].transitions.iter().flat_map(|transition| &transition.updates);
        updates.any(|update| self[update.var].obligation == Some(obligation) && matches!(update.change, Change::Set(_)))
    }

    /// The fence of the rule's layer, if it has one of its own.
    pub fn fence_for(&self, rule: RuleId) -> Option<&Step> {
        self.fences.iter().find(|(layer, _)| layer == self[rule].layer()).map(|(_, fence)| fence)
    }

    /// Whether `value` is one of these codes.
    pub fn is_among(&self, value: u64, codes: &[CodeId]) -> bool {
        codes.iter().any(|id| self[*id].values.contains(&value))
    }

    /// Whether `value` is one of these codes, or a generic one that may stand for one of them.
    pub fn fits(&self, value: u64, codes: &[CodeId]) -> bool {
        let family = self.code_of(value).and_then(|code| code.stands_for.as_ref());
        self.is_among(value, codes)
            || family.is_some_and(|family| codes.iter().any(|id| family.contains(self[*id].values.start())))
    }

    /// The narrowest declared code that includes `value`.
    pub fn code_of(&self, value: u64) -> Option<&Code> {
        let matching = self.codes.iter().filter(|code| code.values.contains(&value));
        matching.min_by_key(|code| code.values.end() - code.values.start())
    }
}
