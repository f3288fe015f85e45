//! A witness in the model's own words.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::goal::Goal;
use super::witness::Witness;
use crate::Blobs;
use crate::run::{Entry, Key, State};
use crate::tree::{Holds, MachineId, Model, Type, VarId};

/// A state and an event that a proof fails on. The state has the invariants, but no run need lead to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counterexample {
    /// The entries of the state. All others are as in the initial state.
    pub before: Vec<String>,
    /// `None` if the initial state is at fault.
    pub event: Option<String>,
    /// The entries that the event changes.
    pub after: Vec<String>,
    /// The parameters at which the claim is false.
    pub parameters: Vec<String>,
    /// Whether the evaluator has been seen to fail on it too.
    pub confirmed: bool,
}

impl Counterexample {
    pub(super) fn new(model: &Model, machine: MachineId, goal: &Goal, witness: &Witness) -> Counterexample {
        let mut speller = Speller { model, machine, strings: Vec::new() };
        let old = entries(&witness.states);
        let before = old.iter().map(|(place, entry)| speller.entry(*place, Some(entry))).collect();
        let event = witness.event.as_ref().map(|event| {
            let declared = &model[event.kind];
            let fields = witness.fields.iter().map(|index| (&declared.fields[*index], event.fields[*index]));
            let fields =
                fields.map(|(f, value)| format!("{}: {}", f.name, speller.value(value, f.domain.ty))).join(", ");
            let fields = if fields.is_empty() { fields } else { format!(" {{ {fields} }}") };
            format!("{} sends {}{fields}", event.from, declared.name)
        });
        let new = goal.transition().and_then(|transition| witness.after(model, transition));
        let new = new.map_or_else(|| old.clone(), |states| entries(&states));
        let changed = old.keys().merge(new.keys()).dedup().filter(|place| old.get(place) != new.get(place));
        let after = changed.map(|place| speller.entry(*place, new.get(place))).collect();
        let parameters = goal
            .claim()
            .iter()
            .flat_map(|claim| &claim.parameters)
            .zip(&witness.parameters)
            .map(|((name, domain), value)| format!("{name} = {}", speller.value(*value, domain.ty)))
            .collect();
        Counterexample { before, event, after, parameters, confirmed: witness.confirmed }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = |label: &str, lines: &[String]| {
            let labels = std::iter::once(label).chain(std::iter::repeat(""));
            labels.zip(lines).try_for_each(|(label, line)| writeln!(f, "    {label:<8}{line}"))
        };
        let initial = ["the initial state".to_owned()];
        rows("state", if self.before.is_empty() { &initial } else { &self.before })?;
        rows("event", self.event.as_slice())?;
        rows("after", &self.after)?;
        if !self.parameters.is_empty() {
            rows("where", &[self.parameters.join(", ")])?;
        }
        if !self.confirmed {
            writeln!(f, "  The evaluator did not confirm this: the claim may be true, but beyond the prover.")?;
        }
        Ok(())
    }
}

fn entries(states: &[State]) -> BTreeMap<(VarId, Key), Entry> {
    let mut entries = BTreeMap::new();
    for (machine, state) in states.iter().enumerate() {
        for var in (0..state.variables()).map(|index| VarId { machine: MachineId(machine), index }) {
            entries.extend(state.entries(var.index).into_iter().map(|(key, entry)| ((var, key), entry)));
        }
    }
    entries
}

struct Speller<'m> {
    model: &'m Model,
    /// The machine whose variables need no prefix.
    machine: MachineId,
    /// The handles that the solver made up, in the order in which they were met.
    strings: Vec<u64>,
}

impl Speller<'_> {
    fn entry(&mut self, (var, key): (VarId, Key), entry: Option<&Entry>) -> String {
        let (model, variable) = (self.model, &self.model[var]);
        let owner = if var.machine == self.machine { String::new() } else { format!("{}.", model[var.machine].name) };
        let name = owner + &variable.name;
        let parts = variable.keys.iter().zip(key).map(|(domain, part)| self.value(part, domain.ty)).join(", ");
        let place = if parts.is_empty() { name.clone() } else { format!("{name}[{parts}]") };
        let member = if variable.keys.len() == 1 { parts } else { format!("({parts})") };
        match (entry, variable.holds) {
            (Some(Entry::Value(value)), Holds::Value { domain, .. }) => {
                format!("{place} = {}", self.value(*value, domain.ty))
            }
            (Some(Entry::Value(_)), _) => format!("{member} in {name}"),
            (Some(Entry::Ranges(ranges)), _) => {
                let mut ranges = ranges.iter().map(|range| [range.start, range.end - 1].iter().dedup().join("..="));
                format!("{place} = {{{}}}", ranges.join(", "))
            }
            (None, Holds::Ranges) => format!("{place} = {{}}"),
            (None, _) => format!("{member} not in {name}"),
        }
    }

    /// A made-up string has only a length and an identity.
    fn value(&mut self, value: u64, ty: Type) -> String {
        let length = Blobs::length(value);
        if ty != Type::Bytes || self.model.literals.get(value).len() as u64 == length {
            return self.model.spell(value, ty, &self.model.literals);
        }
        let known = self.strings.iter().position(|other| *other == value).unwrap_or_else(|| {
            self.strings.push(value);
            self.strings.len() - 1
        });
        format!("<{length}-byte string #{}>", known + 1)
    }
}
