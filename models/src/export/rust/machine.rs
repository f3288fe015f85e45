//! A machine's module: its state, its transitions and its claims.

use super::expr::nested;
use super::{Crate, Dialect};
use crate::export::{comment, indented, joined, reads};
use crate::tree::{Holds, MachineId, VarId};

impl Crate<'_> {
    pub fn machine(&self, id: MachineId) -> String {
        let steps = self.steps(id);
        let mut text = self.state(id) + &self.initial(id);
        text.extend(steps.iter().map(|step| self.transition(step)));
        text += &self.claims(id, &steps);
        if self.dialect == Dialect::Kani {
            text += &self.harnesses(id, &steps);
        }
        text + &self.copy(id)
    }

    /// Whether the variable is a bare value, and not a collection.
    pub fn is_plain(&self, var: VarId) -> bool {
        reads::is_plain(self.model, var, &self.presence)
    }

    /// What the variable holds before any event.
    pub fn empty(&self, var: VarId) -> String {
        match self.model[var].holds {
            Holds::Value { domain, initial } if self.is_plain(var) => self.constant(initial, domain.ty),
            Holds::Value { .. } | Holds::Presence => "Map::Empty".into(),
            Holds::Ranges => "Ranges::Empty".into(),
        }
    }

    /// A `State` with the given value for each variable.
    pub fn state_literal(&self, id: MachineId, value: impl Fn(VarId) -> String) -> String {
        let fields =
            reads::variables(self.model, id).map(|var| format!("{}: {},\n", self.names.variable(var), value(var)));
        braced("State", &joined(fields, ""))
    }

    fn state(&self, id: MachineId) -> String {
        let fields = reads::variables(self.model, id).map(|var| {
            let variable = &self.model[var];
            let key = nested(variable.keys.iter().map(|domain| self.names.ty(domain.ty).to_owned()));
            let ty = match variable.holds {
                Holds::Value { domain, .. } if self.is_plain(var) => self.names.ty(domain.ty).to_owned(),
                Holds::Value { domain, .. } => format!("Map<{key}, {}>", self.names.ty(domain.ty)),
                Holds::Presence => format!("Map<{key}, bool>"),
                Holds::Ranges => format!("Ranges<{key}>"),
            };
            let doc = variable.obligation.map(|rule| format!("Who still owes this: {}", self.model[rule].doc));
            format!("{}pub {}: {ty},\n", comment("///", &doc.unwrap_or_default()), self.names.variable(var))
        });
        format!("{}{}\n\n", self.derives_of_data(), braced("pub struct State", &joined(fields, "")))
    }

    fn initial(&self, id: MachineId) -> String {
        let valid = if self.dialect.has_logic() { "valid(&result)" } else { "valid(result)" };
        let contract = self.has_invariant(id).then(|| ("ensures", valid.to_owned())).into_iter().collect();
        self.dialect.function("pub fn initial() -> State", &contract, &self.state_literal(id, |var| self.empty(var)))
    }

    /// Stands in for `Clone`, whose derived form promises a verifier nothing.
    fn copy(&self, id: MachineId) -> String {
        let contract = self.dialect.has_logic().then(|| ("ensures", "result == *state".to_owned()));
        let body = self.state_literal(id, |var| {
            format!("state.{}{}", self.names.variable(var), if self.is_plain(var) { "" } else { ".copy()" })
        });
        self.dialect.function("fn copy(state: &State) -> State", &contract.into_iter().collect(), &body)
    }
}

pub(super) fn braced(head: &str, lines: &str) -> String {
    if lines.is_empty() { format!("{head} {{}}") } else { format!("{head} {{\n{}}}", indented(lines)) }
}
