//! A crate of transition functions. The four dialects differ only in the contracts around the same code.
//!
//! A transition takes the states that it reads by reference and returns a new state. So every read sees the state from
//! before the event, a refused event cannot change anything, and no contract needs a verifier's syntax for mutation.

mod claims;
mod connection;
mod dialect;
mod expr;
mod harness;
mod machine;
mod naming;
mod transition;
mod types;

use std::collections::BTreeSet;

use super::{File, comment, joined, reads};
use crate::tree::{EnumId, MachineId, Model, Type, VarId};
pub(super) use dialect::Dialect;
use naming::Naming;

/// All that the parts of one crate share.
struct Crate<'m> {
    model: &'m Model,
    dialect: Dialect,
    machines: BTreeSet<MachineId>,
    names: Naming,
    /// The variables that must know whether they were ever written.
    presence: BTreeSet<VarId>,
}

pub(super) fn files(model: &Model, dialect: Dialect, chosen: &[MachineId]) -> Vec<File> {
    let machines = with_all_that_they_read(model, chosen);
    let presence = machines.iter().flat_map(|id| reads::presence(&reads::in_machine(model, *id))).collect();
    Crate { model, dialect, machines, names: Naming::new(model), presence }.files()
}

fn with_all_that_they_read(model: &Model, chosen: &[MachineId]) -> BTreeSet<MachineId> {
    let (mut machines, mut waiting) = (BTreeSet::new(), chosen.to_vec());
    while let Some(id) = waiting.pop() {
        if machines.insert(id) {
            waiting.extend(reads::other_machines(&reads::in_machine(model, id), id));
        }
    }
    machines
}

impl Crate<'_> {
    fn files(&self) -> Vec<File> {
        // Imported by name, a model's types hide any of the same name in a verifier's prelude.
        let enums = (0..self.model.enums.len()).map(|id| format!("{}, ", self.names.ty(Type::Enum(EnumId(id)))));
        let named = format!("use crate::types::{{{}*}};\n\n", joined(enums, ""));
        let (types, numbers) = ("use crate::types::*;\n\n", "use crate::{numbers::*, types::*};\n\n");
        let weave = |template| self.dialect.weave(template);
        let manifest = weave(include_str!("templates/manifest.in")).replace("PACKAGE", &self.names.package);
        let mut files = vec![
            File { name: "Cargo.toml".into(), text: self.caveat("#") + &manifest },
            self.source("lib", &self.summary(), &weave(include_str!("templates/lib.in"))),
            self.source("connection", "All the machines together.", &self.connection()),
            self.verified(
                "numbers",
                "Arithmetic that cannot wrap.",
                types,
                &weave(include_str!("templates/numbers.in")),
            ),
            self.verified("map", "Maps and sets.", numbers, &weave(include_str!("templates/map.in"))),
            self.verified("ranges", "Sets of numbers.", numbers, &weave(include_str!("templates/ranges.in"))),
            self.verified("types", "The values of fields and variables.", "", &self.types()),
            self.verified("events", "The events that the machines handle.", &named, &self.events()),
        ];
        if self.dialect == Dialect::Kani {
            files.push(self.source("arbitrary", "Arbitrary values for the harnesses.", &self.arbitrary()));
        }
        let modules = self.machines.iter().map(|id| format!("pub mod {};\n", self.names.machine(*id)));
        files.push(self.source("machines/mod", "One module for each machine.", &joined(modules, "")));
        let harness = if self.dialect == Dialect::Kani { "#[cfg(kani)]\nuse crate::arbitrary::*;\n" } else { "" };
        let imports = format!("{harness}use crate::{{events, map::Map, numbers::*, ranges::Ranges}};\n{named}");
        files.extend(self.machines.iter().map(|id| {
            self.verified(
                &format!("machines/{}", self.names.machine(*id)),
                &self.model[*id].doc,
                &imports,
                &self.machine(*id),
            )
        }));
        files
    }

    fn summary(&self) -> String {
        format!("The machines of the model `{}` ({:016x}), exported by margay.", self.model.protocol, self.model.hash)
    }

    fn caveat(&self, marker: &str) -> String {
        self.dialect.format().caveat().map_or(String::new(), |caveat| comment(marker, caveat) + "\n")
    }

    fn source(&self, module: &str, doc: &str, items: &str) -> File {
        let text = format!("{}{}\n{}\n", self.caveat("//"), comment("//!", doc), items.trim_end());
        File { name: format!("src/{module}.rs"), text }
    }

    /// A module that the verifier is to look at.
    fn verified(&self, module: &str, doc: &str, imports: &str, items: &str) -> File {
        let frame = self.dialect.weave(include_str!("templates/module.in"));
        self.source(module, doc, &frame.replace("IMPORTS\n", imports).replace("ITEMS", items.trim_end()))
    }
}
