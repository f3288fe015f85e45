//! The Rust name of everything in a model.

use crate::export::names::Names;
use crate::tree::{EnumId, EventId, MachineId, Model, Type, VarId};

const RUST: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final \
    fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield";
/// Every dialect avoids these, so that all have the same names.
const VERIFIERS: &str = "assert assume axiom broadcast by checked choose closed dead decreases ensures exec exists \
    forall ghost global has hide implies int invariant is matches nat no_unwind old open opens_invariants proof \
    recommends requires result returns reveal spec tracked uninterp via when with";
/// Parameters and functions that a machine's module uses.
const OWN: &str = "before broken copy event follows from holds initial max min minus next other plus rules \
    saturating_sub spec_max spec_min spec_other spec_saturating_sub state stored times valid valid_where_stored \
    within within_length";
const TYPES: &str = "Box Bytes Clone Connection Copy Debug DeepModel Default Eq Err Error Event FnSpec From Ghost \
    HashMap Int Into Invariant Iterator K Key Map Mapping None Ok Option Ord PartialEq Ranges Result Self Send Seq Set \
    Sized Snapshot Some State Store Stored Strings Structural Sync Tracked V Vec View";

pub(super) struct Naming {
    pub package: String,
    /// What a name in a machine's module must avoid. Machines lend their names to parameters.
    pub in_module: Names,
    machines: Vec<(String, Vec<String>)>,
    enums: Vec<(String, Vec<String>)>,
    events: Vec<(String, Vec<String>)>,
}

impl Naming {
    pub fn new(model: &Model) -> Naming {
        let mut in_module = Names::avoiding(&[RUST, VERIFIERS, OWN]);
        let machines =
            model.machines.iter().map(|m| (in_module.snake(&m.name), fields(m.variables.iter().map(|v| &v.name))));
        let machines = machines.collect();

        let mut types = Names::avoiding(&[TYPES]);
        let enums = model.enums.iter().map(|declared| {
            let mut variants = Names::avoiding(&["Self"]);
            (types.camel(&declared.name), declared.variants.iter().map(|name| variants.camel(name)).collect())
        });
        let enums = enums.collect();
        let events = model.events.iter().map(|e| (types.camel(&e.name), fields(e.fields.iter().map(|f| &f.name))));

        let package = Names::avoiding(&[]).snake(&format!("{}_model", model.protocol));
        Naming { package, in_module, machines, enums, events: events.collect() }
    }

    pub fn machine(&self, id: MachineId) -> &str {
        &self.machines[id.0].0
    }

    pub fn variable(&self, var: VarId) -> &str {
        &self.machines[var.machine.0].1[var.index]
    }

    pub fn event(&self, id: EventId) -> &str {
        &self.events[id.0].0
    }

    pub fn field(&self, event: EventId, index: usize) -> &str {
        &self.events[event.0].1[index]
    }

    pub fn variants(&self, id: EnumId) -> &[String] {
        &self.enums[id.0].1
    }

    pub fn ty(&self, ty: Type) -> &str {
        match ty {
            Type::Bool => "bool",
            Type::Int => "u64",
            Type::Bytes => "Bytes",
            Type::Enum(id) => &self.enums[id.0].0,
        }
    }
}

fn fields<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut taken = Names::avoiding(&[RUST, VERIFIERS]);
    names.map(|name| taken.snake(name)).collect()
}
