//! What Kani needs beside contracts: arbitrary values, and a harness for each contract.

use std::collections::BTreeSet;

use super::Crate;
use super::claims::Predicate;
use super::machine::braced;
use super::transition::Step;
use crate::export::{indented, joined, reads};
use crate::tree::{EnumId, Holds, MachineId, Type};

/// How many writes make each collection of an arbitrary state.
const WRITES: usize = 2;

impl Crate<'_> {
    pub fn arbitrary(&self) -> String {
        let mut text = include_str!("templates/arbitrary.in").replace("WRITES", &WRITES.to_string()) + "\n";
        for id in (0..self.model.enums.len()).map(EnumId) {
            let (name, count) = (self.names.ty(Type::Enum(id)), self.model[id].variants.len());
            text += &arbitrary(name, &format!("{}[kani::any::<usize>() % {count}]", self.every(id)));
            text += &format!("impl Store for {name} {{}}\n\n");
        }
        for event in self.handled_events() {
            let fields =
                self.fields(event).map(|(index, _)| format!("{}: kani::any(),\n", self.names.field(event, index)));
            text += &arbitrary(&format!("events::{}", self.names.event(event)), &braced("Self", &joined(fields, "")));
        }
        text
    }

    pub fn harnesses(&self, id: MachineId, steps: &[Step]) -> String {
        let mut items = arbitrary("State", &self.state_literal(id, |_| "kani::any()".into()));
        if self.has_invariant(id) {
            items += &harness("initial", "", self.unwind(id));
        }
        for step in steps {
            let states = "&kani::any(), ".repeat(1 + step.others.len());
            let unwind = step.others.iter().map(|other| self.unwind(*other)).fold(self.unwind(id), usize::max);
            // An update adds at most two links to a list.
            let unwind = unwind.max(2 * (WRITES + step.transition.updates.len() + 1));
            items += &harness(&step.name, &format!("{states}kani::any(), &kani::any()"), unwind);
        }
        format!("#[cfg(kani)]\nmod harnesses {{\n    use super::*;\n\n{}}}\n\n", indented(items.trim_end()))
    }

    /// The invariant as a precondition. Kani cannot take a claim about all numbers for granted, so it is given the
    /// claim at the values that the state holds. That is weaker: it may fail a sound model, but passes no unsound one.
    pub fn valid_where_stored(&self, id: MachineId, invariants: &[Predicate]) -> String {
        let mut body = "let mut stored = Stored::new();\n".to_owned();
        body.extend(self.limits(id).iter().map(|limit| format!("stored.numbers.push({limit:#x});\n")));
        let collections = reads::variables(self.model, id).filter(|var| !self.is_plain(*var));
        body.extend(collections.map(|var| format!("state.{}.store(&mut stored);\n", self.names.variable(var))));
        let claims = invariants.iter().map(|Predicate { name, parameters, .. }| {
            let arguments = joined((0..parameters.len()).map(|slot| format!(", k{slot}")), "");
            let call = format!("holds({name}(state{arguments}))");
            parameters.iter().enumerate().rfold(call, |inner, (slot, (_, ty))| {
                let values = match ty {
                    Type::Bool => "[false, true]".into(),
                    Type::Int => "stored.numbers".into(),
                    Type::Bytes => "stored.strings".into(),
                    Type::Enum(id) => self.every(*id),
                };
                format!("{values}.iter().all(|&k{slot}| {inner})")
            })
        });
        self.dialect.predicate("valid_where_stored", "state: &State", &(body + &joined(claims, "\n    && ")))
    }

    /// The largest numbers of which the invariants speak. A stored run may end beyond them.
    fn limits(&self, id: MachineId) -> BTreeSet<u64> {
        let parameters = self.model[id].invariants.iter().flat_map(|claim| &claim.parameters);
        parameters.filter(|(_, domain)| domain.ty == Type::Int).map(|(_, domain)| domain.max).collect()
    }

    fn every(&self, id: EnumId) -> String {
        let count = self.model[id].variants.len() as u64;
        format!("[{}]", joined((0..count).map(|value| self.constant(value, Type::Enum(id))), ", "))
    }

    /// One more than the longest loop in the machine's `valid_where_stored`.
    fn unwind(&self, id: MachineId) -> usize {
        let machine = &self.model[id];
        let stored = machine.variables.iter().map(|variable| {
            let parts = variable.keys.iter().filter(|domain| matches!(domain.ty, Type::Int | Type::Bytes)).count();
            if variable.holds == Holds::Ranges { 2 * WRITES * (parts + 2) } else { WRITES * parts }
        });
        let keys = machine.variables.iter().flat_map(|variable| &variable.keys);
        let parameters = machine.invariants.iter().flat_map(|claim| &claim.parameters).map(|(_, domain)| domain);
        let variants = keys.chain(parameters).filter(|domain| matches!(domain.ty, Type::Enum(_)));
        let numbers = stored.sum::<usize>() + self.limits(id).len();
        variants.map(|domain| domain.max as usize).fold(numbers.max(2 * WRITES), usize::max) + 2
    }
}

fn arbitrary(ty: &str, value: &str) -> String {
    braced(&format!("impl kani::Arbitrary for {ty}"), &braced("fn any() -> Self", value)) + "\n\n"
}

fn harness(function: &str, arguments: &str, unwind: usize) -> String {
    let body = braced(&format!("fn check_{function}()"), &format!("let _ = {function}({arguments});"));
    format!("#[kani::proof_for_contract({function})]\n#[kani::unwind({unwind})]\n{body}\n\n")
}
