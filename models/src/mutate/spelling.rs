//! An expression as a model file would spell it, with its functions and `let`s written out, and `e` for the event.

use itertools::Itertools;

use crate::Model;
use crate::tree::{EventId, Expr, Kind, Op, Type, VarId};

/// How tightly an operator binds; `None` for one that is written as a call.
fn precedence(op: Op) -> Option<u8> {
    match op {
        Op::Min | Op::Max | Op::SaturatingSub => None,
        Op::Or => Some(1),
        Op::And => Some(2),
        Op::Add | Op::Sub => Some(4),
        Op::Mul | Op::Div | Op::Rem => Some(5),
        _ => Some(3),
    }
}

impl Model {
    pub(super) fn spell_expr(&self, expr: &Expr, event: EventId) -> String {
        let spell = |expr: &Expr| self.spell_expr(expr, event);
        let operand = |inner: &Expr, least: u8| match &inner.kind {
            Kind::Binary(op, ..) if precedence(*op).is_some_and(|own| own < least) => format!("({})", spell(inner)),
            Kind::Has(..) if least > 3 => format!("({})", spell(inner)),
            _ => spell(inner),
        };
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !br#""'\"#.contains(byte);
        let name = |var: &VarId| format!("{}.{}", self[var.machine].name, self[*var].name);
        let place = |var: &VarId, key: &[Expr]| match key {
            [] => name(var),
            _ => format!("{}[{}]", name(var), key.iter().map(spell).join(", ")),
        };
        match &expr.kind {
            Kind::Const(value) if expr.ty == Type::Bytes && self.literals.get(*value).iter().all(is_plain) => {
                format!("b\"{}\"", self.literals.get(*value).escape_ascii())
            }
            Kind::Const(value) => self.spell(*value, expr.ty, &self.literals),
            Kind::From => "from".into(),
            Kind::Field(index) => format!("e.{}", self[event].fields[*index].name),
            Kind::Local(slot) => format!("local{slot}"),
            Kind::Read(var, key) => place(var, key),
            Kind::Has(var, key) if key.len() == 1 => format!("{} in {}", operand(&key[0], 4), name(var)),
            Kind::Has(var, key) => format!("({}) in {}", key.iter().map(spell).join(", "), name(var)),
            Kind::Sum(var, first) => format!("{}.sum({})", name(var), spell(first)),
            Kind::Count(var, key, low, high) => format!("{}.count({}, {})", place(var, key), spell(low), spell(high)),
            Kind::Len(bytes) => format!("{}.len()", spell(bytes)),
            Kind::Not(inner) => format!("!{}", operand(inner, u8::MAX)),
            Kind::Binary(op, a, b) => match precedence(*op) {
                Some(own @ ..=2) => format!("{} {} {}", operand(a, own), op.symbol(), operand(b, own)),
                Some(3) => format!("{} {} {}", operand(a, 4), op.symbol(), operand(b, 4)),
                Some(own) => format!("{} {} {}", operand(a, own), op.symbol(), operand(b, own + 1)),
                None => format!("{}({}, {})", op.symbol(), spell(a), spell(b)),
            },
            Kind::If(condition, a, b) => match &condition.kind {
                Kind::Binary(Op::Eq, side, _) if side.other_side() == *expr => format!("other({})", spell(side)),
                _ => format!("if {} {{ {} }} else {{ {} }}", spell(condition), spell(a), spell(b)),
            },
            Kind::Old(inner) => format!("old({})", spell(inner)),
        }
    }
}
