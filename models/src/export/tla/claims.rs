//! A machine's invariants and properties, and the bounds of its variables.

use super::Module;
use super::expr::Printer;
use super::samples::Written;
use crate::export::{comment, indented, joined, reads};
use crate::tree::{Claim, Domain, Expr, Holds, Kind, Type};

impl Module<'_> {
    /// The definitions, and the lines of the configuration that name them.
    pub fn claims(&self) -> (String, String) {
        let (machine, mut names) = (&self.model[self.id], self.names.clone());
        let (mut text, mut checked) = (self.type_ok(), "INVARIANT TypeOK\n".to_owned());
        for claim in &machine.invariants {
            let name = names.camel(&format!("invariant_{}", claim.name));
            text += &format!("{}{name} ==\n{}\n", comment("\\*", &claim.doc), indented(&self.claim(claim, false)));
            checked += &format!("INVARIANT {name}\n");
        }
        for claim in &machine.properties {
            let name = names.camel(&format!("property_{}", claim.name));
            let step = indented(&self.claim(claim, true));
            text += &format!("{}{name} == [][\n{step}    ]_vars\n\n", comment("\\*", &claim.doc));
            checked += &format!("PROPERTY {name}\n");
        }
        (text, checked)
    }

    fn type_ok(&self) -> String {
        let bounds = reads::variables(self.model, self.id).filter_map(|var| {
            let Holds::Value { domain, .. } = self.model[var].holds else { return None };
            let name = &self.variables[var.index];
            Some(match self.is_plain(var) {
                true => format!("/\\ {}\n", self.within(name, domain)?),
                false => {
                    format!("/\\ \\A Key \\in DOMAIN {name} : {}\n", self.within(&format!("{name}[Key]"), domain)?)
                }
            })
        });
        let bounds = joined(bounds, "");
        format!("TypeOK ==\n{}\n", indented(if bounds.is_empty() { "TRUE" } else { &bounds }))
    }

    fn within(&self, value: &str, domain: Domain) -> Option<String> {
        match domain.ty {
            Type::Int => Some(format!("0 <= {value} /\\ {value} <= {}", self.constant(domain.max, Type::Int))),
            Type::Bytes => Some(format!("{value}.len <= {}", domain.max)),
            Type::Bool | Type::Enum(_) => None,
        }
    }

    fn claim(&self, claim: &Claim, primed: bool) -> String {
        let (nodes, mut names) = (reads::nodes([&claim.body]), self.names.clone());
        let (mut parameters, mut quantifiers) = (Vec::new(), String::new());
        for (slot, (name, domain)) in claim.parameters.iter().enumerate() {
            let (local, name) = (Expr::new(Kind::Local(slot), domain.ty), names.snake(name));
            let mut values = self.samples(&local, *domain, &nodes, Written::No).set;
            let stored = self.stored(&local, &nodes, primed);
            if let Some(within) = self.within("Value", *domain).filter(|_| !stored.is_empty()) {
                values += &format!(" \\cup {{Value \\in {} : {within}}}", stored.join(" \\cup "));
            }
            quantifiers += &format!("\\A {name} \\in {values} :\n");
            parameters.push((local, name));
        }
        let body = Printer { module: self, parameters: &parameters, primed }.print(&claim.body);
        if quantifiers.is_empty() { body } else { quantifiers + &indented(&body) }
    }

    /// What the state holds wherever `nodes` look `local` up, since transitions store numbers that are no samples.
    fn stored(&self, local: &Expr, nodes: &[&Expr], primed: bool) -> Vec<String> {
        let mut sets = Vec::new();
        for node in nodes {
            let (var, key, bounds) = match &node.kind {
                Kind::Read(var, key) | Kind::Has(var, key) => (var, &key[..], false),
                Kind::Sum(var, first) => (var, std::slice::from_ref(first), false),
                Kind::Count(var, key, low, high) => (var, &key[..], low == local || high == local),
                _ => continue,
            };
            let name = &self.variables[var.index];
            let states = [Some(name.clone()), primed.then(|| format!("{name}'"))];
            for state in states.into_iter().flatten() {
                let (item, items) = match self.model[*var].holds {
                    Holds::Value { .. } => ("Item", format!("DOMAIN {state}")),
                    Holds::Presence => ("Item", state),
                    Holds::Ranges => ("Item.key", state),
                };
                let parts = (1..).zip(key).filter(|(_, part)| *part == local).map(|(at, _)| format!("{item}[{at}]"));
                let ends = ["Item.low".to_owned(), "Item.high".to_owned()].into_iter().filter(|_| bounds);
                sets.extend(parts.chain(ends).map(|part| format!("{{{part} : Item \\in {items}}}")));
            }
        }
        sets.sort();
        sets.dedup();
        sets
    }
}
