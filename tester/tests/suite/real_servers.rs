//! The whole suite on real stacks. `expected/` lists each case that fails or warns, and each finding; all were checked
//! against the RFC and the packets. A line that starts with `?` is a true fault that shows only in some runs.
//!
//! Crashes and amplification faults are for a stack's makers to hear first, so they are neither listed nor compared.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use margay::results::{Finding, Verdict};
use margay_models::Model;

use crate::command::{Embedded, Outcome, ROOT, Workspace};

/// A suite keeps two cores busy.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn is_withheld(model: &Model, name: &str) -> bool {
    name == "server.died"
        || name.contains("amplification")
        || model.scenarios.iter().any(|case| case.perilous && case.name == name)
}

fn findings(outcome: &Outcome, model: &Model) -> Vec<Finding> {
    Vec::from_iter(outcome.results().findings.iter().filter(|found| !is_withheld(model, &found.rule)).cloned())
}

/// The accusations that are not on the list, and the faults on it that were missed.
fn surprises(outcome: &Outcome, model: &Model, expected: &str) -> BTreeSet<String> {
    let cases =
        outcome.results().cases.iter().filter(|case| case.verdict >= Verdict::Warn && !is_withheld(model, &case.id));
    let cases = cases.map(|case| format!("{} case {}", case.verdict.name(), case.id));
    let findings =
        findings(outcome, model).into_iter().map(|found| format!("{} finding {}", found.verdict.name(), found.rule));
    let found = BTreeSet::from_iter(cases.chain(findings));

    let new = found.iter().filter(|line| !expected.lines().any(|listed| listed.trim_start_matches("? ") == *line));
    let missed = expected.lines().filter(|line| !line.starts_with('?') && !found.contains(*line));
    new.map(|line| format!("new: {line}")).chain(missed.map(|line| format!("missed: {line}"))).collect()
}

/// Runs the suite and compares it with the lists. A server's own races can show a true fault once, or hide one, so a
/// surprise counts if the next run has it too.
fn check(workspace: &Workspace, options: &str, lists: &[&str]) -> (Outcome, Vec<Finding>) {
    let _alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let read = |name| std::fs::read_to_string(format!("{ROOT}/tester/tests/suite/expected/{name}.txt")).unwrap();
    let (model, expected) = (Model::load(Vec::new()).unwrap(), String::from_iter(lists.iter().map(read)));
    let mut outcome = workspace.run(&format!("test {options}"));
    let first = surprises(&outcome, &model, &expected);
    if !first.is_empty() {
        outcome = workspace.run(&format!("test {options}"));
        assert_eq!(&first & &surprises(&outcome, &model, &expected), BTreeSet::new());
    }
    let results = outcome.results();
    let share = |verdict| results.count(verdict) * 100 / results.cases.len();
    assert!(results.cases.len() >= 500 && share(Verdict::Inconclusive) < 2 && share(Verdict::Skipped) < 30);
    assert_eq!(outcome.status, 1);
    let findings = findings(&outcome, &model);
    (outcome, findings)
}

#[test]
fn the_embedded_server_is_the_default_and_its_counterexamples_replay() {
    let workspace = Workspace::new();
    for finding in check(&workspace, "", &["quinn", "quinn-h3"]).1 {
        let file = workspace.path("margay-out").join(finding.counterexample.as_ref().unwrap());
        let replayed = Workspace::new().run(&format!("replay '{}'", file.display()));
        let mut again = replayed.results().findings.iter();
        assert!(
            again.any(|again| (&again.rule, again.verdict) == (&finding.rule, finding.verdict)),
            "{}",
            finding.rule
        );
        assert!(replayed.results().cases[0].verdict >= finding.verdict);
    }
}

#[test]
fn quinn_has_its_known_faults_over_hq_interop() {
    check(&Workspace::new(), "--alpn hq-interop", &["quinn", "quinn-hq"]);
}

#[test]
fn a_retry_and_ipv6_change_no_verdict() {
    let server = Embedded::start("quinn [::1]:0 --retry");
    let (outcome, _) = check(&Workspace::new(), &server.address, &["quinn", "quinn-h3"]);
    assert_eq!(outcome.results().negotiated["retry"], "true");
}

macro_rules! known_faults {
    ($($test:ident: $name:literal, $needs:literal;)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $test() {
            check(&Workspace::new(), concat!("--iut ", $name), &[$name]);
        }
    )*};
}

known_faults! {
    aioquic_has_its_known_faults: "aioquic", "needs aioquic 1.11.0";
    haproxy_has_its_known_faults: "haproxy", "needs HAProxy 3.0.11";
    nginx_has_its_known_faults: "nginx", "needs nginx 1.26.3";
    ngtcp2_0_12_has_its_known_faults: "ngtcp2", "needs gtlsserver from ngtcp2 0.12.1";
    ngtcp2_1_11_has_its_known_faults: "ngtcp2-1.11", "needs gtlsserver from ngtcp2 1.11.0";
    picoquic_has_its_known_faults: "picoquic", "needs aiopquic 0.6.1";
    quic_go_has_its_known_faults: "quic-go", "needs caddy 2.11.2";
}

mod slow_to_build {
    use super::*;

    known_faults! {
        quiche_has_its_known_faults: "quiche", "needs quiche 0.30.0";
        s2n_quic_has_its_known_faults: "s2n-quic", "needs s2n-quic 1.91.0";
    }
}
