//! A TLA+ module and a configuration for each machine.
//!
//! What a machine reads of another machine is an input, like a field of the event: the checker tries each of a few
//! values for it. So a machine is checked whatever the others do, and their states do not multiply its own.

mod action;
mod claims;
mod expr;
mod samples;

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::names::Names;
use super::{File, comment, indented, joined, reads};
use crate::tree::{Holds, MachineId, Model, VarId};
use samples::Pool;

/// How many events a behaviour has at most, and how many if an action has so many forms that three would take minutes.
const EVENTS: usize = 3;
const EVENTS_IF_WIDE: usize = 2;
const WIDE: u64 = 500;

/// A model's names are put in lower case, and those of TLA+ and of this export have capitals, but for these.
const LOWER_CASE: &str = "events from vars";
/// Where case does not count, files of these names would hide modules that the export needs.
const MODULES: &str = "bags finitesets integers margay naturals sequences tlc";

/// All that the parts of one module share.
struct Module<'m> {
    model: &'m Model,
    id: MachineId,
    variables: Vec<String>,
    /// What the name of a parameter must avoid, since TLA+ has no shadowing.
    names: Names,
    /// The variables that must know whether a key was ever written.
    presence: BTreeSet<VarId>,
    /// The pools, and the large numbers, that the text so far mentions.
    pools: RefCell<BTreeSet<Pool>>,
    large: RefCell<BTreeSet<u64>>,
}

pub(super) fn files(model: &Model, chosen: &[MachineId]) -> Vec<File> {
    let mut names = Names::avoiding(&[MODULES]);
    let mut files = vec![File { name: "Margay.tla".into(), text: include_str!("Margay.tla").into() }];
    for id in chosen {
        let (name, module) = (names.snake(&model[*id].name), Module::new(model, *id));
        let (text, checked) = module.text(&name);
        files.push(File { name: format!("{name}.tla"), text });
        files.push(File { name: format!("{name}.cfg"), text: module.configuration(&checked) });
    }
    files
}

impl<'m> Module<'m> {
    fn new(model: &'m Model, id: MachineId) -> Self {
        let mut names = Names::avoiding(&[LOWER_CASE]);
        let mut variables: Vec<_> = model[id].variables.iter().map(|variable| names.snake(&variable.name)).collect();
        // A checker wants a variable, even for a machine that only has rules.
        if variables.is_empty() {
            variables.push(names.snake("stateless"));
        }
        let presence = reads::presence(&reads::in_machine(model, id));
        Module { model, id, variables, names, presence, pools: RefCell::default(), large: RefCell::default() }
    }

    /// The module, and the lines of the configuration that name its claims.
    fn text(&self, name: &str) -> (String, String) {
        let (claims, checked) = self.claims();
        let body = self.init() + &self.actions() + &claims;
        let pools = self.pools.borrow();
        let constants = joined(std::iter::once("Events".into()).chain(pools.iter().map(|pool| pool.name())), ", ");
        let variables = self.variables.join(", ");
        let parts = [
            format!("---- MODULE {name} ----\n{}", comment("\\*", &self.model[self.id].doc)),
            format!("EXTENDS Integers, TLC, Margay\n\nCONSTANTS {constants}\n"),
            format!("VARIABLES {variables}, events\n\nvars == <<{variables}>>\n\n"),
            self.large_numbers(),
            body,
            "Spec == Init /\\ [][Next]_<<vars, events>>\n====\n".into(),
        ];
        (parts.concat(), checked)
    }

    fn configuration(&self, checked: &str) -> String {
        let events = if self.widest_action() > WIDE { EVENTS_IF_WIDE } else { EVENTS };
        let pools = self.pools.borrow();
        let sets = pools.iter().map(|pool| format!("{} = {}\n", pool.name(), pool.members()));
        let constants = indented(&format!("Events = {events}\n{}", joined(sets, "")));
        // The view leaves out the count of events, so that a state is explored once however it is reached.
        format!("SPECIFICATION Spec\nCONSTANTS\n{constants}VIEW vars\nCHECK_DEADLOCK FALSE\n{checked}")
    }

    fn init(&self) -> String {
        let mut values: Vec<_> = reads::variables(self.model, self.id).map(|var| self.empty(var)).collect();
        values.resize(self.variables.len(), "TRUE".into());
        let lines = self.variables.iter().zip(values).map(|(name, value)| format!("/\\ {name} = {value}\n"));
        format!("Init ==\n{}\n", indented(&(joined(lines, "") + "/\\ events = 0")))
    }

    /// Whether the variable is a bare value, and not a collection.
    fn is_plain(&self, var: VarId) -> bool {
        reads::is_plain(self.model, var, &self.presence)
    }

    fn empty(&self, var: VarId) -> String {
        match self.model[var].holds {
            Holds::Value { domain, initial } if self.is_plain(var) => self.constant(initial, domain.ty),
            Holds::Value { .. } => "<<>>".into(),
            Holds::Presence | Holds::Ranges => "{}".into(),
        }
    }
}
