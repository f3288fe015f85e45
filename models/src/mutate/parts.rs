//! The parts of a rule, and the most demanding rule that each can be turned into.

use super::{Operator, Stuck};
use crate::tree::{Check, Expr, Kind, Op, Type};

pub(super) struct Part {
    pub expr: Expr,
    /// What makes the rule most demanding: false where the part helps it hold, true where it hinders, and else any value.
    pub operator: Operator,
    /// The whole rule for each value that the operator gives the part.
    pub mutants: Vec<Expr>,
    /// How many of the parts that follow lie within this one. Their mutants are milder.
    pub within: usize,
}

/// The check as one condition that is true unless the rule is broken.
pub(super) fn formula(check: &Check) -> Expr {
    Expr::binary(Op::Or, check.when.negated(), check.guard.clone())
}

/// Each condition in the check's formula, before those within it.
pub(super) fn parts(check: &Check) -> Vec<Part> {
    let mut parts = Vec::new();
    // With no condition, the formula is the guard, which is a part itself.
    let start = if check.when.value().is_some() { add } else { descend };
    start(&formula(check), Operator::StuckAt(Stuck::Least), &|whole| whole, &mut parts);
    parts
}

/// `rebuild` gives the whole formula with something else in the place of `expr`.
fn add(expr: &Expr, operator: Operator, rebuild: &dyn Fn(Expr) -> Expr, parts: &mut Vec<Part>) {
    // A negation has the same mutant as what it negates, and a constant has none.
    if let Kind::Not(_) | Kind::Const(_) = expr.kind {
        return descend(expr, operator, rebuild, parts);
    }
    let values = if operator == Operator::Free { vec![0, 1] } else { vec![operator.on_number(0, 1)] };
    let mutants = values.into_iter().map(|value| rebuild(Expr::constant(value, Type::Bool))).collect();
    let own = parts.len();
    parts.push(Part { expr: expr.clone(), operator, mutants, within: 0 });
    descend(expr, operator, rebuild, parts);
    parts[own].within = parts.len() - own - 1;
}

fn descend(expr: &Expr, operator: Operator, rebuild: &dyn Fn(Expr) -> Expr, parts: &mut Vec<Part>) {
    let opposite = match operator {
        Operator::StuckAt(Stuck::Least) => Operator::StuckAt(Stuck::Most),
        Operator::StuckAt(_) => Operator::StuckAt(Stuck::Least),
        free => free,
    };
    for (position, child) in expr.kind.children().enumerate().filter(|(_, child)| child.ty == Type::Bool) {
        let operator = match expr.kind {
            Kind::Not(_) => opposite,
            Kind::Binary(Op::And | Op::Or, ..) => operator,
            Kind::If(..) if position > 0 => operator,
            _ => Operator::Free,
        };
        let rebuild = |other: Expr| {
            let mut positions = 0..;
            let pick = |old: &Expr| if positions.next() == Some(position) { other.clone() } else { old.clone() };
            rebuild(Expr::new(expr.kind.map(pick), expr.ty))
        };
        add(child, operator, &rebuild, parts);
    }
}
