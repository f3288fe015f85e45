//! The part of a crate that runs all its machines on one event. It has no contracts.

use std::collections::{BTreeMap, BTreeSet};

use super::Crate;
use super::machine::braced;
use super::transition::Step;
use crate::export::{indented, joined, reads};
use crate::tree::{EventId, Holds, Type};

impl Crate<'_> {
    pub fn connection(&self) -> String {
        let mut steps = BTreeMap::<EventId, Vec<Step>>::new();
        for step in self.machines.iter().flat_map(|id| self.steps(*id)) {
            steps.entry(step.event).or_default().push(step);
        }
        let each_machine =
            |line: fn(&str) -> String| joined(self.machines.iter().map(|id| line(self.names.machine(*id))), "");
        let fields = each_machine(|name| format!("pub {name}: machines::{name}::State,\n"));
        let initial = each_machine(|name| format!("{name}: machines::{name}::initial(),\n"));
        let variants = steps.keys().map(|event| format!("{0}(events::{0}),\n", self.names.event(*event)));
        let arms = steps.iter().map(|(event, steps)| self.arm(*event, steps));
        let literals = self.literals().into_iter().map(|handle| {
            let text = self.model.literals.get(handle).escape_ascii();
            format!("(b\"{text}\", {}),\n", self.constant(handle, Type::Bytes))
        });

        let holes = [("FIELDS", 1, fields), ("VARIANTS", 1, joined(variants, "")), ("INITIAL", 3, initial)];
        let holes = holes.into_iter().chain([("ARMS", 3, joined(arms, "")), ("LITERALS", 1, joined(literals, ""))]);
        let holes: Vec<_> = holes.collect();
        let lines = include_str!("templates/connection.in").lines().map(|line| {
            match holes.iter().find(|(name, ..)| *name == line) {
                Some((_, depth, text)) => (0..*depth).fold(text.clone(), |text, _| indented(&text)),
                None => format!("{line}\n"),
            }
        });
        joined(lines, "")
    }

    /// Every machine decides before any moves.
    fn arm(&self, event: EventId, steps: &[Step]) -> String {
        let (mut decisions, mut moves) = (String::new(), String::new());
        for step in steps {
            let name = self.names.machine(step.transition.machine);
            let states = std::iter::once(&step.transition.machine).chain(&step.others);
            let states = joined(states.map(|id| format!("&self.{}, ", self.names.machine(*id))), "");
            let call = format!("machines::{name}::{}({states}from, event)", step.name);
            decisions += &format!("let {name} = Connection::judge({call}, &mut broken)?;\n");
            moves += &format!("Connection::advance(&mut self.{name}, {name});\n");
        }
        braced(&format!("Event::{}(event) =>", self.names.event(event)), &(decisions + &moves)) + "\n"
    }

    /// The byte strings that the machines spell out, and the empty one.
    fn literals(&self) -> BTreeSet<u64> {
        let nodes = self.machines.iter().flat_map(|id| reads::in_machine(self.model, *id));
        let spelled = nodes.filter(|node| node.ty == Type::Bytes).filter_map(|node| node.value());
        let variables = self.machines.iter().flat_map(|id| &self.model[*id].variables);
        let initial = variables.filter_map(|variable| match variable.holds {
            Holds::Value { domain, initial } if domain.ty == Type::Bytes => Some(initial),
            _ => None,
        });
        spelled.chain(initial).chain([0]).collect()
    }
}
