//! Expressions, as code or in a verifier's logic.

use super::{Crate, Dialect};
use crate::Blobs;
use crate::export::{joined, reads};
use crate::tree::{EventId, Expr, Holds, Kind, MachineId, Op, Type, VarId};

/// Spells the expressions of one function.
#[derive(Clone, Copy)]
pub(super) struct Printer<'a> {
    pub krate: &'a Crate<'a>,
    /// Code, whose numbers are `u64`s that may overflow; or else logic, whose numbers have no bounds.
    pub logic: bool,
    /// The machine whose function it is, and what the function calls its state.
    pub own: Option<(MachineId, &'static str)>,
    pub event: Option<EventId>,
    pub locals: &'a [String],
}

impl<'a> Crate<'a> {
    pub fn code(&'a self, machine: MachineId) -> Printer<'a> {
        Printer { krate: self, logic: false, own: Some((machine, "state")), event: None, locals: &[] }
    }

    pub fn constant(&self, value: u64, ty: Type) -> String {
        match ty {
            Type::Bool => (value != 0).to_string(),
            // Where nothing else fixes the type of a literal, it is `i32`.
            Type::Int if value > i32::MAX as u64 => format!("{value:#x}u64"),
            Type::Int => value.to_string(),
            Type::Bytes => {
                format!("(Bytes {{ length: {}u64, id: {}u64 }})", Blobs::length(value), value % Blobs::LENGTH_UNIT)
            }
            Type::Enum(id) => format!("{}::{}", self.names.ty(ty), self.names.variants(id)[value as usize]),
        }
    }
}

/// Keys nest as pairs, so that one implementation of `Key` and of `sum` serves for every length.
pub(super) fn nested(parts: impl DoubleEndedIterator<Item = String>) -> String {
    parts.rev().reduce(|rest, part| format!("({part}, {rest})")).unwrap_or_else(|| "()".into())
}

impl Printer<'_> {
    /// The printer for what a contract says.
    pub fn for_contract(self) -> Self {
        Printer { logic: self.krate.dialect.has_logic(), ..self }
    }

    pub fn print(&self, expr: &Expr) -> String {
        if let Some(side) = reads::other_side_of(expr) {
            return self.call("other", &[side]);
        }
        if let Some(stored) = self.stored(expr) {
            return match self.krate.dialect {
                Dialect::Verus if self.logic && expr.ty == Type::Int => format!("({stored} as int)"),
                _ if self.logic && expr.ty == Type::Int => format!("{stored}@"),
                _ => stored,
            };
        }
        let fallible = if self.logic { "" } else { "?" };
        match &expr.kind {
            Kind::Const(value) if self.logic && expr.ty == Type::Int => {
                format!("{value}{}", if self.krate.dialect == Dialect::Verus { "int" } else { "" })
            }
            Kind::Const(value) => self.krate.constant(*value, expr.ty),
            Kind::Has(var, key) => self.method(*var, "has", key, []),
            Kind::Sum(var, first) => self.method(*var, "sum", std::slice::from_ref(first), []) + fallible,
            Kind::Count(var, key, low, high) => self.method(*var, "count", key, [self.print(low), self.print(high)]),
            Kind::Not(inner) => format!("!{}", self.operand(inner, None)),
            Kind::Binary(op @ (Op::Min | Op::Max | Op::SaturatingSub), a, b) => self.call(op.symbol(), &[a, b]),
            Kind::Binary(Op::Add, a, b) if !self.logic => self.call("plus", &[a, b]) + fallible,
            Kind::Binary(Op::Sub, a, b) if !self.logic => self.call("minus", &[a, b]) + fallible,
            Kind::Binary(Op::Mul, a, b) if !self.logic => self.call("times", &[a, b]) + fallible,
            Kind::Binary(op, a, b) => {
                format!("{} {} {}", self.operand(a, Some(*op)), op.symbol(), self.operand(b, Some(*op)))
            }
            Kind::If(condition, a, b) => {
                format!("if {} {{ {} }} else {{ {} }}", self.print(condition), self.print(a), self.print(b))
            }
            Kind::Old(inner) => {
                Printer { own: self.own.map(|(machine, _)| (machine, "before")), ..*self }.operand(inner, None)
            }
            Kind::From | Kind::Field(_) | Kind::Local(_) | Kind::Read(..) | Kind::Len(_) => unreachable!("stored"),
        }
    }

    /// An expression that has its Rust type in logic too.
    fn stored(&self, expr: &Expr) -> Option<String> {
        Some(match &expr.kind {
            Kind::From => "from".into(),
            Kind::Field(index) => format!("event.{}", self.krate.names.field(self.event?, *index)),
            Kind::Local(slot) => self.locals[*slot].clone(),
            Kind::Len(bytes) => format!("{}.length", self.operand(bytes, None)),
            Kind::Read(var, _) if self.krate.is_plain(*var) => self.variable(*var),
            Kind::Read(var, key) => {
                let Holds::Value { initial, .. } = self.krate.model[*var].holds else { return None };
                let initial = match expr.ty {
                    Type::Int if self.logic => format!("{initial}u64"),
                    _ => self.krate.constant(initial, expr.ty),
                };
                self.method(*var, "get", key, [initial])
            }
            _ => return None,
        })
    }

    /// An expression below an operator, in brackets unless a reader would leave them out.
    pub fn operand(&self, expr: &Expr, parent: Option<Op>) -> String {
        let bare = match &expr.kind {
            Kind::Binary(Op::Min | Op::Max | Op::SaturatingSub, ..) => true,
            Kind::Binary(Op::Add | Op::Sub | Op::Mul, ..) if !self.logic => true,
            Kind::Binary(op @ (Op::And | Op::Or), ..) => parent == Some(*op),
            Kind::Binary(op, ..) if op.compares() => matches!(parent, Some(Op::And | Op::Or)),
            Kind::Binary(..) => parent.is_some_and(Op::compares),
            Kind::If(..) => reads::other_side_of(expr).is_some(),
            _ => true,
        };
        if bare { self.print(expr) } else { format!("({})", self.print(expr)) }
    }

    pub fn key(&self, parts: &[Expr]) -> String {
        // Creusot's keys are logical numbers, while those of Verus stay `u64`s.
        let cast = self.logic && self.krate.dialect == Dialect::Verus;
        nested(parts.iter().map(|part| match cast && part.ty == Type::Int {
            true => self.stored(part).unwrap_or_else(|| format!("{} as u64", self.operand(part, None))),
            false => self.print(part),
        }))
    }

    fn variable(&self, var: VarId) -> String {
        let owner = match self.own {
            Some((machine, state)) if machine == var.machine => state,
            _ => self.krate.names.machine(var.machine),
        };
        format!("{owner}.{}", self.krate.names.variable(var))
    }

    fn method<const N: usize>(&self, var: VarId, name: &str, key: &[Expr], rest: [String; N]) -> String {
        let arguments = joined(std::iter::once(self.key(key)).chain(rest), ", ");
        format!("{}.{}{name}({arguments})", self.variable(var), self.prefix())
    }

    fn call(&self, name: &str, arguments: &[&Expr]) -> String {
        format!("{}{name}({})", self.prefix(), joined(arguments.iter().map(|argument| self.print(argument)), ", "))
    }

    fn prefix(&self) -> &'static str {
        if self.logic { "spec_" } else { "" }
    }
}
