//! Gathers the faults of all cases into findings: one for each thing that is wrong.

use std::collections::BTreeMap;
use std::fmt::Write;

use futures_util::future::join_all;
use margay_models::Model;
use margay_models::tree::{Citation, Scenario, StepKind, Strength};

use super::context::Context;
use super::fault::{Fault, Subject};
use super::shrink::shrink;
use super::tries::Tried;
use crate::protocol::TESTER;
use crate::report::printable;
use crate::results::{Counterexample, Finding, Verdict};

/// The faults that are one finding.
struct Group {
    /// The worst of them, and of those the shortest.
    fault: Fault,
    cases: Vec<String>,
}

/// Gives the verdicts of sighted faults to the cases that they belong to, and returns the findings.
///
/// A sighted fault belongs to the cases named after its rule. If none of those saw it, it belongs to the probe if that
/// did, since every case would; else to each positive case that saw it.
pub(super) async fn gather(
    context: &Context,
    cases: &mut [(&Scenario, Tried)],
    probe: &Tried,
    may_shrink: bool,
) -> Vec<Finding> {
    let model = &*context.model;
    let mut groups: BTreeMap<(Subject, String), Group> = BTreeMap::new();
    let mut add = |fault: &Fault, case: Option<&str>| {
        // Refusals of different traffic are different faults, unless any traffic at all is refused.
        let alone = fault.subject.rule().is_none() && !probe.faults().any(|other| other.is_like(fault));
        let key = (fault.subject, if alone { fault.scenario.name.clone() } else { String::new() });
        let group = groups.entry(key).or_insert_with(|| Group { fault: fault.clone(), cases: Vec::new() });
        let rank = |fault: &Fault| {
            (std::cmp::Reverse(fault.verdict), fault.scenario.broken_rule().is_some(), fault.scenario.steps.len())
        };
        if rank(fault) < rank(&group.fault) {
            group.fault = fault.clone();
        }
        group.cases.extend(case.map(String::from));
    };
    probe.faults().for_each(|fault| add(fault, None));
    cases.iter().for_each(|(case, tried)| tried.faults().for_each(|fault| add(fault, Some(&case.name))));

    let claimed: Vec<Subject> = Vec::from_iter(cases.iter().flat_map(|(case, tried)| {
        let subjects = tried.sightings.iter().map(|fault| fault.subject);
        subjects.filter(|subject| subject.rule().is_some_and(|rule| case.is_named_after(&model[rule])))
    }));
    for (case, tried) in cases.iter_mut() {
        for fault in &tried.sightings {
            let Some(rule) = fault.subject.rule() else { continue };
            let belongs = match claimed.contains(&fault.subject) {
                true => case.is_named_after(&model[rule]),
                false if probe.faults().any(|other| other.is_like(fault)) => case.name == probe.result.id,
                false => case.broken_rule().is_none(),
            };
            if belongs && fault.verdict > tried.result.verdict {
                (tried.result.verdict, tried.result.reason) =
                    (fault.verdict, format!("{}: {}", model[rule].name, fault.observed));
            }
        }
    }

    let shrunk = groups.into_values().map(async |group| match may_shrink && group.fault.subject != Subject::Death {
        true => Group { fault: shrink(context, group.fault).await, ..group },
        false => group,
    });
    let mut findings: Vec<Finding> =
        merge_twins(join_all(shrunk).await).into_iter().map(|group| finding(model, group)).collect();
    findings.sort_by(|a, b| (b.verdict, &a.rule).cmp(&(a.verdict, &b.rule)));
    findings
}

/// Refusals that shrink to the same kinds of steps are one fault after all.
fn merge_twins(groups: Vec<Group>) -> Vec<Group> {
    let shape = |fault: &Fault| {
        let steps = fault.scenario.steps.iter().map(|step| match &step.kind {
            StepKind::Send(pattern) => format!("{:?}", pattern.event),
            _ => step.text.clone(),
        });
        (fault.subject, steps.collect::<Vec<_>>())
    };
    let mut merged: Vec<Group> = Vec::new();
    for group in groups {
        match merged.iter_mut().find(|known| shape(&known.fault) == shape(&group.fault)) {
            Some(known) => known.cases.extend(group.cases),
            None => merged.push(group),
        }
    }
    merged
}

fn finding(model: &Model, Group { mut fault, cases }: Group) -> Finding {
    let rule = fault.subject.rule().map(|id| &model[id]);
    let duty = rule.and_then(|rule| rule.duty.as_ref()).filter(|_| matches!(fault.subject, Subject::Duty(_)));
    let (strength, cites) = match (rule, duty, fault.scenario.broken_rule()) {
        (Some(rule), Some(duty), _) => (duty.strength, [&duty.answers.cites[..], &rule.cites].concat()),
        (Some(rule), None, _) => (rule.strength, rule.cites.clone()),
        _ => (Strength::Must, fault.scenario.cites.clone()),
    };
    let statement = match (rule, fault.subject) {
        (Some(rule), _) => &rule.doc,
        (_, Subject::Death) => "A server survives whatever one client sends.",
        _ => "Legal traffic is not treated as an error.",
    };
    // Named after the rule, so that in a replay the fault belongs to it.
    if let (Some(rule), None) = (rule, duty) {
        fault.scenario.name = format!("{}.seen", rule.name);
    }
    let mut finding = Finding {
        rule: rule.map_or(&fault.scenario.name, |rule| &rule.name).clone(),
        verdict: fault.verdict,
        side: TESTER.other(),
        // A close with the wrong code is still a close.
        level: if fault.verdict == Verdict::Warn { Strength::Should } else { strength }.to_string(),
        cites: cites.iter().map(Citation::to_string).collect(),
        statement: statement.into(),
        expected: fault.expected.clone(),
        observed: fault.observed.clone(),
        cases,
        trace: fault.trace.clone(),
        counterexample: None,
        scenario: None,
    };
    finding.scenario = (!fault.scenario.steps.is_empty()).then(|| counterexample(&finding, &fault));
    finding
}

fn counterexample(finding: &Finding, fault: &Fault) -> Counterexample {
    let Scenario { name, cites, steps, .. } = &fault.scenario;
    let mut text = String::new();
    let heading = format!("{} {}: {}", finding.verdict.name(), finding.rule, finding.statement);
    for line in [heading, format!("expected: {}", finding.expected), format!("observed: {}", finding.observed)] {
        let _ = writeln!(text, "// {}", printable(&line));
    }
    let cites: Vec<String> = cites.iter().map(|cite| format!("\"{cite}\"")).collect();
    let cites = if cites.is_empty() { String::new() } else { format!(" cites {}", cites.join(", ")) };
    let _ = writeln!(text, "scenario {name}{cites} {{");
    for step in steps {
        if let (StepKind::Break { .. }, Some(chosen)) = (&step.kind, &fault.chosen) {
            let _ = writeln!(text, "    // On this server that came to: {chosen}");
        }
        let _ = writeln!(text, "    {}", step.text);
    }
    Counterexample { name: name.clone(), text: text + "}\n" }
}
