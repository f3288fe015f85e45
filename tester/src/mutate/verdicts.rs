//! The campaigns' outcomes as cases and findings, so that every report and the exit status have them.

use super::results::{Mutation, Tolerance};
use crate::report::counted;
use crate::report::mutation::{coverage_line, series_line, spell_faults, tolerated_line, vacuity_line};
use crate::results::{CaseResult, Finding, Results, Verdict};

/// Replaces the cases and findings of the run that the campaigns built on, which `margay test` reports.
pub fn conclude(recorded: Results, mutation: Mutation) -> Results {
    let mut results = Results { cases: Vec::new(), findings: Vec::new(), attachments: Vec::new(), ..recorded.clone() };
    let (findings, doubts) = (recorded.findings.len(), recorded.count(Verdict::Inconclusive));
    if findings + doubts > 0 {
        let (findings, doubts) = (counted(findings, "finding"), counted(doubts, "inconclusive case"));
        results.notes.push(format!("With no mutation the run had {findings} and {doubts}; `margay test` shows them."));
    }
    if let Some(coverage) = &mutation.coverage {
        let verdict = match (coverage.all.share_caught(), coverage.all.survived + coverage.all.disputed) {
            (None, _) => Verdict::Inconclusive,
            (_, 0) => Verdict::Pass,
            _ => Verdict::Warn,
        };
        let statement = "The model catches each mutant that is not legal behaviour, and no other.";
        add(&mut results, "coverage", verdict, coverage_line(coverage), [statement, "no survivor, and none disputed"]);
    }
    if let Some(vacuity) = &mutation.vacuity {
        let verdict = match () {
            () if !recorded.tested_anything() => Verdict::Inconclusive,
            () if vacuity.vacuous.is_empty() => Verdict::Pass,
            () => Verdict::Warn,
        };
        let statement = "The run puts each rule to the test.";
        add(&mut results, "vacuity", verdict, vacuity_line(vacuity), [statement, "no vacuous rule"]);
    }
    if let Some(tolerance) = &mutation.tolerance {
        add_tolerance(&mut results, tolerance);
    }
    Results { mutation: Some(mutation), ..results }
}

fn add_tolerance(results: &mut Results, tolerance: &Tolerance) {
    if !tolerance.control.is_tolerated() {
        let reason = format!("even with no fault, {}", series_line(&tolerance.control));
        add(results, "tolerance", Verdict::Inconclusive, reason, [""; 2]);
    }
    for certificate in &tolerance.certificates {
        let verdict = match (&certificate.tolerated, &certificate.refuted) {
            (Some(_), _) => Verdict::Pass,
            (None, Some(_)) => Verdict::Warn,
            (None, None) => Verdict::Inconclusive,
        };
        let words = ["The mildest fault of a family does not stop a transfer.", "every try finishes"];
        add(results, &format!("tolerance.{}", certificate.family.name()), verdict, tolerated_line(certificate), words);
    }
    for claim in &tolerance.claims {
        let verdict = match (claim.is_tolerated(), claim.failures.is_empty()) {
            (true, _) => Verdict::Pass,
            (false, true) => Verdict::Inconclusive,
            (false, false) => Verdict::Fail,
        };
        let (families, statement) =
            (claim.faults.keys(), format!("It is claimed to tolerate {}.", spell_faults(claim)));
        let name = format!("claim.{}", String::from_iter(families.map(|family| family.name())));
        add(results, &name, verdict, series_line(claim), [&statement, "every try finishes, and breaks no rule"]);
    }
}

/// The words are a finding's statement, and what it expected.
fn add(results: &mut Results, name: &str, verdict: Verdict, reason: String, [statement, expected]: [&str; 2]) {
    let id = format!("mutate.{name}");
    results.findings.extend(verdict.is_fault().then(|| Finding {
        rule: id.clone(),
        verdict,
        known: false,
        died: false,
        side: results.side,
        level: String::new(),
        cites: Vec::new(),
        statement: statement.into(),
        expected: expected.into(),
        observed: reason.clone(),
        cases: vec![id.clone()],
        trace: Vec::new(),
        close_reason: None,
        evidence: Default::default(),
        counterexample: None,
        scenario: None,
    }));
    results.cases.push(CaseResult::new(id, verdict, reason, 1));
}
