//! What rules depend on: a model cut down to some of its rules, and the events that bear on one of them.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Side;
use crate::tree::{EventId, Expr, Kind, Model, Rule, RuleId, Type, Update, VarId};

/// Types of event, each with a sender.
pub type Basis = BTreeSet<(EventId, Side)>;

impl Model {
    /// A model that judges the wanted rules as this one does, and keeps only the state that they need.
    ///
    /// It is for monitoring alone. Other rules stay where they guard a write that stays, and no rule has a duty.
    pub fn sliced(mut self, wanted: impl Fn(&Rule) -> bool) -> Model {
        let wanted = Vec::from_iter(self.rules.iter().map(wanted));
        let needed = self.needed_by(&wanted);
        for event in &mut self.events {
            event.by_sender = Default::default();
            event.transitions.retain_mut(|transition| {
                transition.notes.clear();
                transition.updates.retain(|update| needed.contains(&update.var));
                transition.checks.retain(|check| wanted[check.rule.0] || !transition.updates.is_empty());
                !transition.is_empty()
            });
        }
        for (id, machine) in self.machines.iter_mut().enumerate() {
            let last = needed.iter().filter(|var| var.machine.0 == id).map(|var| var.index + 1).max();
            machine.variables.truncate(last.unwrap_or(0));
            machine.invariants.retain(|claim| claim.body.reads().all(|var| needed.contains(&var)));
            machine.properties.clear();
        }
        self.rules.iter_mut().for_each(|rule| rule.duty = None);
        self.link_readers();
        self
    }

    fn needed_by(&self, wanted: &[bool]) -> FxHashSet<VarId> {
        let (mut writers, mut queue) = (FxHashMap::<VarId, Vec<_>>::default(), Vec::new());
        for transition in self.events.iter().flat_map(|event| &event.transitions) {
            transition
                .updates
                .iter()
                .for_each(|update| writers.entry(update.var).or_default().push((transition, update)));
            queue.extend(transition.checks.iter().filter(|check| wanted[check.rule.0]).flat_map(|c| c.operands()));
        }
        let mut needed = FxHashSet::default();
        while let Some(expr) = queue.pop() {
            for var in expr.reads().filter(|var| needed.insert(*var)) {
                for (transition, update) in writers.get(&var).into_iter().flatten() {
                    queue.extend(update.operands().chain(transition.checks.iter().flat_map(|check| check.operands())));
                }
            }
        }
        needed
    }

    /// The events that can decide whether a later one of this type from `from` breaks the rule.
    pub fn basis(&self, rule: RuleId, event: EventId, from: Side) -> Basis {
        let mut writers = FxHashMap::<_, Vec<(EventId, Side, &Update)>>::default();
        for (kind, sender) in self.concrete_events().flat_map(|kind| Side::BOTH.map(|sender| (kind, sender))) {
            for update in self[kind].transitions_from(sender).iter().flat_map(|transition| &transition.updates) {
                for part in self.parts(update.var, update.key.first()) {
                    writers.entry(part).or_default().push((kind, sender, update));
                }
            }
        }
        let checks = self[event].transitions_from(from).iter().flat_map(|transition| &transition.checks);
        let mut queue = Vec::from_iter(checks.filter(|check| check.rule == rule).flat_map(|check| check.operands()));
        let (mut basis, mut visited) = (BTreeSet::new(), FxHashSet::default());
        while let Some(expr) = queue.pop() {
            expr.visit(&mut |node| {
                let (var, first) = match &node.kind {
                    Kind::Read(var, key) | Kind::Has(var, key) | Kind::Count(var, key, ..) => (*var, key.first()),
                    Kind::Sum(var, first) => (*var, Some(first)),
                    _ => return,
                };
                let parts = self.parts(var, first).filter(|part| visited.insert(*part));
                for (kind, sender, update) in parts.filter_map(|part| writers.get(&part)).flatten() {
                    basis.insert((*kind, *sender));
                    queue.extend(update.operands());
                }
            });
        }
        basis
    }

    /// The halves of a variable that a key can reach. They are apart only if the key starts with a side.
    fn parts(&self, var: VarId, first: Option<&Expr>) -> impl Iterator<Item = (VarId, Side)> + use<> {
        let named = first.filter(|first| first.ty == Type::SIDE).and_then(Expr::value);
        Side::BOTH.into_iter().filter(move |side| named.is_none_or(|n| n == *side as u64)).map(move |side| (var, side))
    }

    pub(crate) fn link_readers(&mut self) {
        self.machines.iter_mut().for_each(|machine| machine.readers.clear());
        for transition in self.events.iter().flat_map(|event| &event.transitions) {
            for var in transition.operands().flat_map(Expr::reads).filter(|var| var.machine != transition.machine) {
                let readers = &mut self.machines[var.machine.0].readers;
                if !readers.contains(&transition.machine) {
                    readers.push(transition.machine);
                }
            }
        }
    }
}
