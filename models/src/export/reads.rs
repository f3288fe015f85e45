//! What machines read.

use std::collections::BTreeSet;

use crate::tree::{Check, Domain, EventId, Expr, Holds, Kind, MachineId, Model, Op, Transition, Type, Update, VarId};

/// The transitions in which a machine judges an event or moves. Advice alone makes none.
pub(super) fn transitions(model: &Model, machine: MachineId) -> impl Iterator<Item = (EventId, &Transition)> {
    let all = model.concrete_events().flat_map(|event| model[event].transitions.iter().map(move |t| (event, t)));
    all.filter(move |(_, t)| t.machine == machine && t.checks.len() + t.updates.len() > 0)
}

pub(super) fn variables(model: &Model, machine: MachineId) -> impl Iterator<Item = VarId> + use<> {
    (0..model[machine].variables.len()).map(move |index| VarId { machine, index })
}

pub(super) fn in_checks(transition: &Transition) -> impl Iterator<Item = &Expr> {
    transition.checks.iter().flat_map(Check::operands)
}

pub(super) fn in_updates(transition: &Transition) -> impl Iterator<Item = &Expr> {
    transition.updates.iter().flat_map(Update::operands)
}

/// Every node of the expressions, parents first.
pub(super) fn nodes<'e>(roots: impl IntoIterator<Item = &'e Expr>) -> Vec<&'e Expr> {
    let mut nodes = Vec::new();
    roots.into_iter().for_each(|root| root.visit(&mut |node| nodes.push(node)));
    nodes
}

pub(super) fn in_transition(transition: &Transition) -> Vec<&Expr> {
    nodes(in_checks(transition).chain(in_updates(transition)))
}

/// Every node of a machine's transitions and claims.
pub(super) fn in_machine(model: &Model, machine: MachineId) -> Vec<&Expr> {
    let claims = model[machine].invariants.iter().chain(&model[machine].properties);
    let mut all = nodes(claims.map(|claim| &claim.body));
    all.extend(transitions(model, machine).flat_map(|(_, transition)| in_transition(transition)));
    all
}

/// The machines other than `own` whose state these nodes read.
pub(super) fn other_machines(nodes: &[&Expr], own: MachineId) -> BTreeSet<MachineId> {
    nodes.iter().filter_map(|node| node.kind.variable()).map(|var| var.machine).filter(|id| *id != own).collect()
}

/// The variables in which these nodes tell an absent key from one that holds the initial value.
pub(super) fn presence(nodes: &[&Expr]) -> BTreeSet<VarId> {
    nodes.iter().filter_map(|node| if let Kind::Has(var, _) = node.kind { Some(var) } else { None }).collect()
}

/// Whether a bare value can stand for the variable: it has no key, and `presence` does not include it.
pub(super) fn is_plain(model: &Model, var: VarId, presence: &BTreeSet<VarId>) -> bool {
    model[var].keys.is_empty() && matches!(model[var].holds, Holds::Value { .. }) && !presence.contains(&var)
}

/// The side of which `expr` is the other, if it has that form.
pub(super) fn other_side_of(expr: &Expr) -> Option<&Expr> {
    let Kind::If(condition, ..) = &expr.kind else { return None };
    let Kind::Binary(Op::Eq, side, _) = &condition.kind else { return None };
    (side.ty == Type::SIDE && side.other_side() == *expr).then_some(side)
}

/// That a value lies in a domain. It is the constant `true` where the type leaves no choice.
pub(super) fn within(value: Expr, domain: Domain) -> Expr {
    let measure = match domain.ty {
        Type::Int if domain.max < u64::MAX => value,
        Type::Bytes => Expr::new(Kind::Len(value), Type::Int),
        _ => return Expr::truth(true),
    };
    Expr::binary(Op::Le, measure, Expr::constant(domain.max, Type::Int))
}
