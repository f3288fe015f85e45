//! A confirmed fault in the words of a report, and as a scenario file.

use std::fmt::Write;

use margay_models::tree::{Citation, Scenario, StepKind, Strength};
use margay_models::{Model, Side};

use super::fault::{Fault, Subject};
use crate::report::printable;
use crate::results::{Counterexample, Evidence, Finding};

pub(super) fn finding(model: &Model, side: Side, mut fault: Fault, cases: Vec<String>) -> Finding {
    let rule = fault.subject.rule().map(|id| &model[id]);
    let duty = rule.and_then(|rule| rule.duty.as_ref()).filter(|_| matches!(fault.subject, Subject::Duty(_)));
    let (strength, cites) = match (rule, duty) {
        (Some(rule), Some(duty)) => (duty.strength, [&duty.answers.cites[..], &rule.cites].concat()),
        (Some(rule), None) => (rule.strength, rule.cites.clone()),
        _ => (Strength::Must, fault.scenario.cites.clone()),
    };
    let statement = match (rule, fault.subject) {
        (Some(rule), _) => &rule.doc,
        (_, Subject::Death) if side == Side::Client => "A client survives whatever a server sends.",
        (_, Subject::Death) => "A server survives whatever one client sends.",
        _ => "Legal traffic is not treated as an error.",
    };
    // Named after the rule, so that in a replay the fault belongs to it.
    if let (Some(rule), None) = (rule, duty) {
        fault.scenario.name = format!("{}.seen", rule.name);
    } else if let Some(rule) = rule.filter(|rule| !fault.scenario.is_named_after(rule)) {
        fault.scenario.name = format!("{}.broken", rule.name);
    }
    let mut finding = Finding {
        rule: rule.map_or(&fault.scenario.name, |rule| &rule.name).clone(),
        verdict: fault.verdict,
        known: false,
        died: fault.subject == Subject::Death,
        side,
        level: strength.to_string(),
        cites: cites.iter().map(Citation::to_string).collect(),
        statement: statement.into(),
        expected: fault.expected.clone(),
        observed: fault.observed.clone(),
        cases,
        trace: fault.trace.clone(),
        close_reason: None,
        evidence: Evidence::default(),
        counterexample: None,
        scenario: None,
    };
    finding.scenario = (!fault.scenario.steps.is_empty()).then(|| counterexample(&model.protocol, &finding, &fault));
    finding
}

fn counterexample(protocol: &str, finding: &Finding, fault: &Fault) -> Counterexample {
    let Scenario { name, cites, steps, perilous, .. } = &fault.scenario;
    let mut text = String::new();
    let heading = format!("{} {}: {}", finding.verdict.name(), finding.rule, finding.statement);
    for line in [heading, format!("expected: {}", finding.expected), format!("observed: {}", finding.observed)] {
        let _ = writeln!(text, "// {}", printable(&line));
    }
    let cites: Vec<String> = cites.iter().map(|cite| format!("\"{cite}\"")).collect();
    let cites = if cites.is_empty() { String::new() } else { format!(" cites {}", cites.join(", ")) };
    let perilous = if *perilous { " perilous" } else { "" };
    let against = if finding.side == Side::Client { " against client" } else { "" };
    let _ = writeln!(text, "module {protocol};\n\nscenario {name}{perilous}{against}{cites} {{");
    for step in steps {
        if let (StepKind::Break { .. }, Some(chosen)) = (&step.kind, &fault.chosen) {
            let _ = writeln!(text, "    // On this {} that came to: {chosen}", finding.side);
        }
        let _ = writeln!(text, "    {}", step.text);
    }
    Counterexample { name: name.clone(), text: text + "}\n" }
}
