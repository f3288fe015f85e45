//! Sorts the rules by what a run showed of them.

use margay_models::mutate::vacuity::examine;
use margay_models::tree::{RuleId, Scenario};

use super::Campaign;
use super::results::{IdlePart, Suggestion, Vacuity, Vacuous};
use crate::results::Results;
use crate::run::Recorded;

/// `results` are those of the run that was recorded.
pub fn vacuity(campaign: &Campaign<'_>, results: &Results, archive: &[Recorded]) -> Vacuity {
    let (model, traces) = (&campaign.suite.model, Vec::from_iter(archive.iter().map(|recorded| &recorded.trace)));
    let (examined, name) = (examine(&campaign.judge(), &traces, true), |rule: RuleId| model[rule].name.clone());
    let idle = examined.idle.into_iter().map(|idle| IdlePart {
        rule: name(idle.rule),
        part: idle.part,
        replacement: idle.replacement.into(),
        by_duality: idle.by_duality,
    });
    let suggestions = examined.suggestions.into_iter().map(|found| Suggestion {
        rule: name(found.rule),
        part: found.part,
        tighter: found.tighter,
        sightings: found.sightings,
    });
    let mut vacuity = Vacuity {
        traces: traces.len(),
        parts: examined.parts,
        by_order: examined.by_order,
        by_duality: examined.by_duality,
        idle_parts: idle.collect(),
        suggestions: suggestions.collect(),
        ..Vacuity::default()
    };
    let peer = campaign.judge().peer;
    let for_others = model.cases(peer);
    for (id, rule) in (0..).map(RuleId).zip(&model.rules) {
        let result = |case: &Scenario| results.case(&case.name);
        let breaking = campaign.suite.cases.iter().filter(|case| case.broken_rule() == Some(id));
        let is_answered = breaking.filter_map(result).any(|result| result.verdict.is_judgement());
        // Only the run itself can see an obligation run out.
        let is_obligation = model[rule.machine].variables.iter().any(|variable| variable.obligation == Some(id));
        if examined.arose.contains(&id) || is_obligation && results.exercised.rules.contains(&rule.name) {
            vacuity.arose.push(name(id));
        } else if is_answered {
            vacuity.answered.push(name(id));
        } else if examined.prohibitions.contains(&id) {
            vacuity.prohibitions.push(name(id));
        } else {
            let is_for_it = |case: &&Scenario| case.broken_rule() == Some(id) || case.is_named_after(rule);
            let why = match campaign.suite.cases.iter().filter(is_for_it).find_map(result) {
                Some(case) => format!("{}: {}", case.verdict.name(), case.reason),
                None if for_others.iter().any(|case| is_for_it(&case)) => {
                    format!("it has cases for a {}", peer.other())
                }
                None => "none in this run".into(),
            };
            vacuity.vacuous.push(Vacuous { rule: name(id), why });
        }
    }
    vacuity
}
