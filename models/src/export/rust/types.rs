//! The model's enumerations and events, as Rust types.

use std::collections::BTreeSet;

use super::expr::Printer;
use super::machine::braced;
use super::{Crate, Dialect};
use crate::export::{joined, reads};
use crate::tree::{EnumId, EventId, Expr, Field, Freedom, Kind, Type};

impl Crate<'_> {
    pub fn types(&self) -> String {
        let weave = |template, ty| self.dialect.weave(template).replace("TYPE", self.names.ty(ty)) + "\n";
        let mut text = self.dialect.weave(include_str!("templates/types.in")) + "\n";
        let enums = (0..self.model.enums.len()).map(EnumId);
        let bytes = "/// A byte string, of which a model sees only the length and whether it equals another.\n";
        text += &format!(
            "{bytes}{}pub struct Bytes {{\n    pub length: u64,\n    pub id: u64,\n}}\n\n",
            self.derives_of_value()
        );
        for id in enums.clone() {
            let variants = joined(self.names.variants(id).iter().map(|variant| format!("{variant},\n")), "");
            let declaration = braced(&format!("pub enum {}", self.names.ty(Type::Enum(id))), &variants);
            text += &format!("{}{declaration}\n\n", self.derives_of_value());
        }
        let own = enums.map(Type::Enum).chain([Type::Bytes]);
        if self.dialect == Dialect::Creusot {
            text.extend(own.clone().map(|ty| weave(include_str!("templates/deep_model.in"), ty)));
        }
        text.extend(own.chain([Type::Bool, Type::Int]).map(|ty| weave(include_str!("templates/key.in"), ty)));
        text
    }

    pub fn events(&self) -> String {
        let events = self.handled_events().into_iter().map(|event| {
            let name = self.names.event(event);
            let fields = self.fields(event).map(|(index, field)| {
                format!("pub {}: {},\n", self.names.field(event, index), self.names.ty(field.domain.ty))
            });
            let declaration = braced(&format!("pub struct {name}"), &joined(fields, ""));
            format!("{}{declaration}\n\n{}", self.derives_of_data(), self.in_bounds(event).unwrap_or_default())
        });
        joined(events, "")
    }

    pub fn handled_events(&self) -> BTreeSet<EventId> {
        self.machines.iter().flat_map(|id| reads::transitions(self.model, *id)).map(|(event, _)| event).collect()
    }

    /// The fields that differ from one event of the type to another.
    pub fn fields(&self, event: EventId) -> impl Iterator<Item = (usize, &Field)> {
        self.model[event].fields.iter().enumerate().filter(|(_, field)| !matches!(field.freedom, Freedom::Constant(_)))
    }

    /// What the declarations of the event's fields promise beyond their Rust types, if anything.
    pub fn fields_in_bounds(&self, event: EventId) -> Option<Expr> {
        let bounds = self.fields(event).map(|(i, f)| reads::within(Expr::new(Kind::Field(i), f.domain.ty), f.domain));
        bounds.reduce(|all, bound| all.and(&bound)).filter(|all| all.value().is_none())
    }

    fn in_bounds(&self, event: EventId) -> Option<String> {
        let bounds = self.fields_in_bounds(event).filter(|_| self.dialect != Dialect::Plain)?;
        let printer = Printer { krate: self, logic: false, own: None, event: Some(event), locals: &[] };
        let body = format!("let event = self;\n{}", printer.for_contract().print(&bounds));
        let predicate = self.dialect.predicate("in_bounds", "&self", &body);
        Some(braced(&format!("impl {}", self.names.event(event)), predicate.trim_end()) + "\n\n")
    }

    pub fn derives_of_data(&self) -> &'static str {
        if self.dialect.has_logic() { "" } else { "#[derive(Debug, Clone)]\n" }
    }

    fn derives_of_value(&self) -> &'static str {
        match self.dialect {
            Dialect::Verus => "#[derive(Debug, Clone, Copy, PartialEq, Eq, Structural)]\n",
            _ => "#[derive(Debug, Clone, Copy, PartialEq, Eq)]\n",
        }
    }
}
