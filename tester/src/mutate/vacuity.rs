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
    for (id, rule) in (0..).map(RuleId).zip(&model.rules) {
        let result = |case: &Scenario| results.case(&case.name);
        let breaking = campaign.suite.cases.iter().filter(|case| case.broken_rule() == Some(id));
        let is_answered = breaking.clone().filter_map(result).any(|result| result.verdict.is_judgement());
        // The run itself has also seen obligations run out, and the ends of traces that were too long to keep.
        let is_exercised = results.exercised.rules.contains(&rule.name);
        if examined.arose.contains(&id) || is_exercised && !is_answered {
            vacuity.arose.push(name(id));
        } else if is_answered {
            vacuity.answered.push(name(id));
        } else if examined.prohibitions.contains(&id) {
            vacuity.prohibitions.push(name(id));
        } else {
            let named = campaign.suite.cases.iter().filter(|case| case.is_named_after(rule));
            let why =
                breaking.chain(named).find_map(result).map(|case| format!("{}: {}", case.verdict.name(), case.reason));
            vacuity
                .vacuous
                .push(Vacuous { rule: name(id), why: why.unwrap_or_else(|| "no case of this run is for it".into()) });
        }
    }
    vacuity
}
