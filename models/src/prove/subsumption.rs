//! Rules that can be broken only together with one other rule.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::goal::{Goal, passes};
use super::search::may_reach;
use super::z3::{Stall, Z3};
use crate::tree::{Kind, Model, RuleId, VarId};

/// The other rules that are broken whenever `rule` is. A rule that cannot be broken has none.
pub fn subsumers(z3: &mut Z3, model: &Model, rule: RuleId) -> Result<Vec<RuleId>, Stall> {
    let events: Vec<_> = model.checks_of(rule).map(|(event, _)| event).collect();
    let Some(first) = events.first() else { return Ok(Vec::new()) };
    let everywhere = |other: &RuleId| events.iter().all(|id| model[*id].checks().any(|check| check.rule == *other));
    let others = model[*first].checks().map(|check| check.rule).filter(|other| *other != rule);
    let own = subjects(model, rule);
    let related =
        |other: &RuleId| model[*other].machine == model[rule].machine || !subjects(model, *other).is_disjoint(&own);
    let others: Vec<RuleId> = others.unique().filter(everywhere).filter(related).collect();

    // Most rules can be broken alone, which settles the matter in one query.
    let mut found = Vec::new();
    if !others.is_empty() && !breaks(z3, model, rule, &others)? && breaks(z3, model, rule, &[])? {
        for other in others {
            if !breaks(z3, model, rule, &[other])? {
                found.push(other);
            }
        }
    }
    Ok(found)
}

/// The fields and variables that a rule's requirement reads. Rules with none in common hardly bear on each other.
fn subjects(model: &Model, rule: RuleId) -> BTreeSet<Result<usize, VarId>> {
    let mut read = BTreeSet::new();
    for (_, check) in model.checks_of(rule) {
        check.guard.visit(&mut |node| match node.kind {
            Kind::Field(index) => read.extend([Ok(index)]),
            _ => read.extend(node.kind.variable().map(Err)),
        });
    }
    read
}

/// Whether some event may break `rule` but none of `kept`.
fn breaks(z3: &mut Z3, model: &Model, rule: RuleId, kept: &[RuleId]) -> Result<bool, Stall> {
    for (event, check) in model.checks_of(rule) {
        let kept = model[event].checks().filter(|other| kept.contains(&other.rule)).map(passes);
        let goal = Goal::on(event).and(kept.chain([passes(check).negated()]));
        if may_reach(z3, model, &goal)? {
            return Ok(true);
        }
    }
    Ok(false)
}
