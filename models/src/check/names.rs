//! Name spaces and scopes.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::diagnostic::{Checked, Mistake, Span, suggest};
use crate::syntax::ast::{self, Name};
use crate::tree::{EventId, Expr, MachineId, Type};

/// One name space.
pub(super) struct Table<'a, T> {
    what: &'static str,
    entries: FxHashMap<&'a str, T>,
}

impl<'a, T: Copy> Table<'a, T> {
    pub fn new(what: &'static str) -> Self {
        Table { what, entries: FxHashMap::default() }
    }

    pub fn declare(&mut self, name: &'a Name, value: T) -> Checked<()> {
        match self.entries.entry(&name.text) {
            Entry::Occupied(_) => Err(twice(self.what, name)),
            Entry::Vacant(entry) => {
                entry.insert(value);
                Ok(())
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<T> {
        self.entries.get(name).copied()
    }

    pub fn find(&self, name: &Name) -> Checked<T> {
        self.get(&name.text).ok_or_else(|| unknown(self.what, &name.text, name.span, self.names()))
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.entries.keys().copied()
    }
}

pub(super) fn twice(what: &str, name: &Name) -> Mistake {
    let hint = "rename one of them; to replace a built-in file, give yours the same `module` line";
    name.span.mistake(format!("the {what} `{}` is declared twice", name.text), hint)
}

pub(super) fn unknown<'n>(what: &str, name: &str, span: Span, known: impl IntoIterator<Item = &'n str>) -> Mistake {
    span.mistake(format!("there is no {what} `{name}`"), suggest(name, known))
}

#[derive(Clone, Copy)]
pub(super) enum Global<'a> {
    Literal(u64, Type),
    Const(&'a ast::Function),
    Function(&'a ast::Function),
    Code(&'a ast::Code),
}

pub(super) fn built_in<'a>() -> Table<'a, Global<'a>> {
    let literals =
        [("false", 0, Type::Bool), ("true", 1, Type::Bool), ("client", 0, Type::SIDE), ("server", 1, Type::SIDE)];
    let entries = literals.into_iter().map(|(name, value, ty)| (name, Global::Literal(value, ty))).collect();
    Table { what: "name", entries }
}

#[derive(Clone)]
pub(super) enum Binding {
    Value(Expr),
    Tuple(Vec<Expr>),
    /// An event as its handler declares it, and the concrete type that it has here.
    Event {
        declared: EventId,
        concrete: EventId,
    },
}

/// Which state an expression may read.
#[derive(Clone, Copy, PartialEq, Default)]
pub(super) enum Access {
    #[default]
    Nothing,
    Invariant(MachineId),
    Property(MachineId),
    Everything,
}

#[derive(Clone, Default)]
pub(super) struct Scope<'a> {
    /// The machine whose variables and functions need no prefix.
    pub machine: Option<MachineId>,
    pub access: Access,
    /// Inner names come last.
    pub locals: Vec<(&'a str, Binding)>,
}

impl<'a> Scope<'a> {
    pub fn new(machine: Option<MachineId>, access: Access) -> Self {
        Scope { machine, access, locals: Vec::new() }
    }

    pub fn get(&self, name: &str) -> Option<&Binding> {
        self.locals.iter().rev().find(|(local, _)| *local == name).map(|(_, binding)| binding)
    }

    pub fn bind(&mut self, name: &'a str, value: Expr) {
        self.locals.push((name, Binding::Value(value)));
    }
}
