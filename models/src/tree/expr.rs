//! Typed expressions. Every value is a `u64`: a number, 0 or 1, the position of a variant, or a handle to bytes.

use std::sync::{Arc, OnceLock};

use super::{EnumId, VarId};
use crate::Blobs;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Int,
    Bytes,
    Enum(EnumId),
}

impl Type {
    /// The built-in `enum Side { client, server }`.
    pub const SIDE: Type = Type::Enum(EnumId(0));
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    SaturatingSub,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// Does not evaluate its right side when the left is false.
    And,
    /// Does not evaluate its right side when the left is true.
    Or,
}

const SYMBOLS: [(Op, &str); 16] = [
    (Op::Add, "+"),
    (Op::Sub, "-"),
    (Op::Mul, "*"),
    (Op::Div, "/"),
    (Op::Rem, "%"),
    (Op::Min, "min"),
    (Op::Max, "max"),
    (Op::SaturatingSub, "saturating_sub"),
    (Op::Eq, "=="),
    (Op::Ne, "!="),
    (Op::Lt, "<"),
    (Op::Le, "<="),
    (Op::Gt, ">"),
    (Op::Ge, ">="),
    (Op::And, "&&"),
    (Op::Or, "||"),
];

impl Op {
    pub fn from_symbol(symbol: &str) -> Option<Op> {
        SYMBOLS.iter().find(|(_, text)| *text == symbol).map(|(op, _)| *op)
    }

    pub fn symbol(self) -> &'static str {
        SYMBOLS[self as usize].1
    }

    pub fn compares(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge)
    }

    /// `None` where the result is not a `u64`.
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64) -> Option<u64> {
        Some(match self {
            Op::Add => a.checked_add(b)?,
            Op::Sub => a.checked_sub(b)?,
            Op::Mul => a.checked_mul(b)?,
            Op::Div => a.checked_div(b)?,
            Op::Rem => a.checked_rem(b)?,
            Op::Min | Op::And => a.min(b),
            Op::Max | Op::Or => a.max(b),
            Op::SaturatingSub => a.saturating_sub(b),
            Op::Eq => u64::from(a == b),
            Op::Ne => u64::from(a != b),
            Op::Lt => u64::from(a < b),
            Op::Le => u64::from(a <= b),
            Op::Gt => u64::from(a > b),
            Op::Ge => u64::from(a >= b),
        })
    }
}

/// A plain tag is quicker to branch on than the one that Rust would hide in a field.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Const(u64),
    /// The sender of the event; in a scenario, the tester.
    From,
    Field(usize),
    /// A parameter of an invariant or property, or a scenario's `let`.
    Local(usize),
    /// The value at a key, or the variable's initial value where the key is absent.
    Read(VarId, Vec<Expr>),
    Has(VarId, Vec<Expr>),
    /// The sum of a map's values over the keys that start with the given part.
    Sum(VarId, Expr),
    /// How many numbers from the first bound to the second, inclusive, the ranges at a key hold.
    Count(VarId, Vec<Expr>, Expr, Expr),
    Len(Expr),
    Not(Expr),
    Binary(Op, Expr, Expr),
    If(Expr, Expr, Expr),
    /// In a property: the value before the transition.
    Old(Expr),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: Kind,
    pub ty: Type,
    /// Bit `i` is set if the value depends on field `i` of the event.
    pub fields: u64,
    pub(crate) size: u32,
    pub(crate) depth: u32,
}

/// A shared, immutable expression. Constants are folded as it is built.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Expr(Arc<Node>);

impl std::ops::Deref for Expr {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Kind {
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let (key, rest): (&[Expr], [Option<&Expr>; 3]) = match self {
            Kind::Const(_) | Kind::From | Kind::Field(_) | Kind::Local(_) => (&[], [None; 3]),
            Kind::Read(_, key) | Kind::Has(_, key) => (key, [None; 3]),
            Kind::Count(_, key, low, high) => (key, [Some(low), Some(high), None]),
            Kind::Sum(_, a) | Kind::Len(a) | Kind::Not(a) | Kind::Old(a) => (&[], [Some(a), None, None]),
            Kind::Binary(_, a, b) => (&[], [Some(a), Some(b), None]),
            Kind::If(a, b, c) => (&[], [Some(a), Some(b), Some(c)]),
        };
        key.iter().chain(rest.into_iter().flatten())
    }

    /// The same node, with other children.
    pub(crate) fn map(&self, mut one: impl FnMut(&Expr) -> Expr) -> Kind {
        match self {
            Kind::Const(_) | Kind::From | Kind::Field(_) | Kind::Local(_) => self.clone(),
            Kind::Read(var, key) => Kind::Read(*var, key.iter().map(one).collect()),
            Kind::Has(var, key) => Kind::Has(*var, key.iter().map(one).collect()),
            Kind::Sum(var, part) => Kind::Sum(*var, one(part)),
            Kind::Count(var, key, low, high) => {
                Kind::Count(*var, key.iter().map(&mut one).collect(), one(low), one(high))
            }
            Kind::Len(a) => Kind::Len(one(a)),
            Kind::Not(a) => Kind::Not(one(a)),
            Kind::Old(a) => Kind::Old(one(a)),
            Kind::Binary(op, a, b) => Kind::Binary(*op, one(a), one(b)),
            Kind::If(a, b, c) => Kind::If(one(a), one(b), one(c)),
        }
    }

    /// The state variable that this node itself reads.
    pub fn variable(&self) -> Option<VarId> {
        match self {
            Kind::Read(var, _) | Kind::Has(var, _) | Kind::Sum(var, _) | Kind::Count(var, ..) => Some(*var),
            _ => None,
        }
    }

    /// Half of all nodes are a few leaves over and over. One copy of each stays in the processor's cache.
    fn shared_leaf(&self, ty: Type) -> Option<&'static OnceLock<Expr>> {
        const EACH: usize = 32;
        static LEAVES: [[OnceLock<Expr>; 2 * EACH + 1]; 8] = [const { [const { OnceLock::new() }; 2 * EACH + 1] }; 8];
        let row = match ty {
            Type::Bool => 0,
            Type::Int => 1,
            Type::Bytes => 2,
            Type::Enum(id) => 3 + id.0,
        };
        LEAVES.get(row)?.get(match *self {
            Kind::Const(value) if value < EACH as u64 => value as usize,
            Kind::Field(index) if index < EACH => EACH + index,
            Kind::From => 2 * EACH,
            _ => return None,
        })
    }

    fn folded(&self, ty: Type) -> Option<Expr> {
        let constant = |value| Some(Expr::constant(value, ty));
        match self {
            Kind::Not(a) => match &a.kind {
                Kind::Not(inner) => Some(inner.clone()),
                _ => constant(1 - a.value()?),
            },
            Kind::Len(a) => constant(Blobs::length(a.value()?)),
            Kind::If(condition, a, b) => Some(if condition.value()? == 1 { a.clone() } else { b.clone() }),
            Kind::Binary(op, a, b) => match (op, a.value(), b.value()) {
                (_, Some(a), Some(b)) => constant(op.apply(a, b)?),
                (Op::And, Some(1), _) | (Op::Or, Some(0), _) => Some(b.clone()),
                (Op::And, _, Some(1)) | (Op::Or, _, Some(0)) => Some(a.clone()),
                (Op::And | Op::Or, Some(decisive), _) | (Op::And | Op::Or, _, Some(decisive)) => constant(decisive),
                _ => None,
            },
            _ => None,
        }
    }
}

impl Expr {
    pub fn new(kind: Kind, ty: Type) -> Expr {
        match kind.shared_leaf(ty) {
            Some(leaf) => leaf.get_or_init(|| Expr::allocate(kind, ty)).clone(),
            None => kind.folded(ty).unwrap_or_else(|| Expr::allocate(kind, ty)),
        }
    }

    fn allocate(kind: Kind, ty: Type) -> Expr {
        let own = if let Kind::Field(index) = kind { 1 << index } else { 0 };
        let (fields, size, depth) = kind.children().fold((own, 1u32, 1), |(fields, size, depth), child| {
            (fields | child.fields, size.saturating_add(child.size), depth.max(child.depth + 1))
        });
        Expr(Arc::new(Node { kind, ty, fields, size, depth }))
    }

    pub fn constant(value: u64, ty: Type) -> Expr {
        Expr::new(Kind::Const(value), ty)
    }

    pub fn truth(value: bool) -> Expr {
        Expr::constant(value.into(), Type::Bool)
    }

    pub fn binary(op: Op, a: Expr, b: Expr) -> Expr {
        let ty = if op.compares() { Type::Bool } else { a.ty };
        Expr::new(Kind::Binary(op, a, b), ty)
    }

    pub fn and(&self, other: &Expr) -> Expr {
        Expr::binary(Op::And, self.clone(), other.clone())
    }

    pub fn negated(&self) -> Expr {
        Expr::new(Kind::Not(self.clone()), Type::Bool)
    }

    pub fn other_side(&self) -> Expr {
        let [client, server] = [0, 1].map(|value| Expr::constant(value, Type::SIDE));
        Expr::new(Kind::If(Expr::binary(Op::Eq, self.clone(), client.clone()), server, client), Type::SIDE)
    }

    /// Whether the two are one shared expression, and not merely equal.
    pub fn is_same(&self, other: &Expr) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The value, if it is a constant.
    pub fn value(&self) -> Option<u64> {
        if let Kind::Const(value) = self.kind { Some(value) } else { None }
    }

    /// Visits this node and all below it, parents first.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Expr)) {
        visitor(self);
        self.kind.children().for_each(|child| child.visit(visitor));
    }

    /// The variables that it reads, some perhaps more than once.
    pub fn reads(&self) -> impl Iterator<Item = VarId> + use<> {
        let mut reads = smallvec::SmallVec::<[VarId; 16]>::new();
        self.visit(&mut |node| reads.extend(node.kind.variable()));
        reads.into_iter()
    }

    /// Rebuilds the expression with each node for which `replace` has an answer replaced by it.
    pub fn substitute(&self, replace: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
        replace(self).unwrap_or_else(|| match self.kind {
            Kind::Const(_) | Kind::From | Kind::Field(_) | Kind::Local(_) => self.clone(),
            _ => Expr::new(self.kind.map(|child| child.substitute(replace)), self.ty),
        })
    }
}
