//! Expressions in TLA+.

use super::Module;
use crate::Blobs;
use crate::export::{joined, reads};
use crate::tree::{Expr, Holds, Kind, Op, Type, VarId};

/// Checkers count in 32 bits. Numbers above this are renumbered, in order, with room left to add a few of them.
const LARGE: u64 = 100_000_000;
/// Two large numbers that are further apart than this are put this far apart.
const WIDEST_GAP: u64 = 10_000;

/// Spells the expressions of one definition.
#[derive(Clone, Copy)]
pub(super) struct Printer<'a> {
    pub module: &'a Module<'a>,
    /// The expressions that are parameters of the definition, each with its name.
    pub parameters: &'a [(Expr, String)],
    /// Whether variables stand for their values after the transition.
    pub primed: bool,
}

impl Module<'_> {
    pub fn constant(&self, value: u64, ty: Type) -> String {
        match ty {
            Type::Bool => if value == 0 { "FALSE" } else { "TRUE" }.into(),
            Type::Int if value > LARGE => {
                self.large.borrow_mut().insert(value);
                format!("Large{value}")
            }
            Type::Int => value.to_string(),
            Type::Bytes => format!("[len |-> {}, tag |-> {}]", Blobs::length(value), value % Blobs::LENGTH_UNIT),
            Type::Enum(id) => format!("\"{}\"", self.model[id].variants[value as usize]),
        }
    }

    pub fn large_numbers(&self) -> String {
        let (mut previous, mut stand_in, mut text) = (LARGE, LARGE, String::new());
        for value in self.large.borrow().iter().copied() {
            stand_in += (value - previous).min(WIDEST_GAP);
            previous = value;
            text += &format!("Large{value} == {stand_in}\n");
        }
        if text.is_empty() {
            text
        } else {
            format!("\\* Smaller numbers, in the same order, for those too large to check.\n{text}\n")
        }
    }
}

impl Printer<'_> {
    pub fn print(&self, expr: &Expr) -> String {
        if let Some((_, name)) = self.parameters.iter().find(|(parameter, _)| parameter == expr) {
            return name.clone();
        }
        if let Some(side) = reads::other_side_of(expr) {
            return format!("Other({})", self.print(side));
        }
        let holds = |var: &VarId| self.module.model[*var].holds;
        match &expr.kind {
            Kind::Const(value) => self.module.constant(*value, expr.ty),
            Kind::Read(var, _) if self.module.is_plain(*var) => self.variable(*var),
            Kind::Read(var, key) => format!("Get({}, {}, {})", self.variable(*var), self.key(key), self.absent(*var)),
            Kind::Has(var, key) if holds(var) == Holds::Presence => {
                format!("{} \\in {}", self.key(key), self.variable(*var))
            }
            Kind::Has(var, key) => format!("{} \\in DOMAIN {}", self.key(key), self.variable(*var)),
            Kind::Sum(var, first) => format!("Sum({}, {})", self.variable(*var), self.print(first)),
            Kind::Count(var, key, low, high) => {
                format!("Count({}, {}, {}, {})", self.variable(*var), self.key(key), self.print(low), self.print(high))
            }
            Kind::Len(bytes) => format!("{}.len", self.operand(bytes, None)),
            Kind::Not(inner) => format!("~{}", self.operand(inner, None)),
            Kind::Binary(op, a, b) => match function(*op) {
                Some(name) => format!("{name}({}, {})", self.print(a), self.print(b)),
                None => format!("{} {} {}", self.operand(a, Some(*op)), infix(*op), self.operand(b, Some(*op))),
            },
            Kind::If(condition, a, b) => {
                format!("IF {} THEN {} ELSE {}", self.print(condition), self.operand(a, None), self.operand(b, None))
            }
            Kind::Old(inner) => Printer { primed: false, ..*self }.operand(inner, None),
            Kind::From | Kind::Field(_) | Kind::Local(_) => unreachable!("these are always parameters"),
        }
    }

    /// An expression below an operator, in brackets unless a reader would leave them out.
    pub fn operand(&self, expr: &Expr, parent: Option<Op>) -> String {
        let logical = matches!(parent, Some(Op::And | Op::Or));
        let bare = match &expr.kind {
            Kind::Binary(op @ (Op::And | Op::Or), ..) => parent == Some(*op),
            Kind::Binary(op, ..) => function(*op).is_some() || logical,
            Kind::Has(..) | Kind::Not(_) => logical,
            Kind::If(..) => reads::other_side_of(expr).is_some(),
            _ => true,
        };
        if bare { self.print(expr) } else { format!("({})", self.print(expr)) }
    }

    pub fn key(&self, parts: &[Expr]) -> String {
        // A comparison would run into the closing `>>`.
        format!("<<{}>>", joined(parts.iter().map(|part| self.operand(part, None)), ", "))
    }

    /// The value of an absent key.
    pub fn absent(&self, var: VarId) -> String {
        match self.module.model[var].holds {
            Holds::Value { domain, initial } => self.module.constant(initial, domain.ty),
            Holds::Presence | Holds::Ranges => self.module.constant(0, Type::Bool),
        }
    }

    pub fn variable(&self, var: VarId) -> String {
        format!("{}{}", self.module.variables[var.index], if self.primed { "'" } else { "" })
    }
}

fn function(op: Op) -> Option<&'static str> {
    match op {
        Op::Min => Some("Least"),
        Op::Max => Some("Greatest"),
        Op::SaturatingSub => Some("SaturatingSub"),
        _ => None,
    }
}

fn infix(op: Op) -> &'static str {
    match op {
        Op::Div => "\\div",
        Op::Eq => "=",
        Op::Ne => "#",
        Op::And => "/\\",
        Op::Or => "\\/",
        _ => op.symbol(),
    }
}
