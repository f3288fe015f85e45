//! The whole suite on real servers and clients. `expected/` lists each case that fails or warns, and each finding; all were checked
//! against the RFC and the packets. A line that starts with `?` is a true fault that shows only in some runs.
//!
//! Crashes, amplification faults and fields that may hold stray memory are for a stack's makers to hear first, so they
//! are neither listed nor compared.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use margay::results::{Finding, Results, Verdict};
use margay_models::{Model, Side};

use crate::command::{Embedded, Outcome, ROOT, Workspace};

/// A suite keeps two cores busy.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn is_withheld(model: &Model, name: &str) -> bool {
    name == "server.died"
        || name.contains("amplification")
        || name.contains("blamed_frame")
        || model.scenarios.iter().any(|case| case.perilous && case.name == name)
}

fn findings(outcome: &Outcome, model: &Model) -> Vec<Finding> {
    Vec::from_iter(outcome.results().findings.iter().filter(|found| !is_withheld(model, &found.rule)).cloned())
}

/// The accusations that are not on the list, and the faults on it that were missed.
fn surprises(outcome: &Outcome, model: &Model, expected: &str) -> BTreeSet<String> {
    let cases =
        outcome.results().cases.iter().filter(|case| case.verdict >= Verdict::Warn && !is_withheld(model, &case.id));
    // A fault that its own case misses on a busy machine fails whichever others happen to see it.
    let optional = |(rule, _): (&str, &str)| expected.lines().any(|line| line == format!("? fail finding {rule}"));
    let cases = cases.filter(|case| !case.reason.split_once(": ").is_some_and(optional) || expected.contains(&case.id));
    let cases = cases.filter(|case| !case.reason.split_once(": ").is_some_and(|(rule, _)| is_withheld(model, rule)));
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
    let (cases, judged) = (results.cases.len(), results.cases.len() - results.count(Verdict::Skipped));
    // Some clients exit on an error without a close.
    let (least, doubtful) = if results.side == Side::Server { (400, 2) } else { (150, 10) };
    assert!(judged >= least && results.count(Verdict::Inconclusive) * 100 < cases * doubtful);
    assert_eq!(outcome.status, 1);
    let findings = findings(&outcome, &model);
    (outcome, findings)
}

#[test]
fn the_embedded_server_is_the_default_and_its_counterexamples_replay() {
    check_and_replay("", &["quinn", "quinn-h3"]);
}

#[test]
fn the_embedded_client_is_the_default_and_its_counterexamples_replay() {
    check_and_replay("--client", &["clients/quinn"]);
}

fn check_and_replay(options: &str, lists: &[&str]) {
    let workspace = Workspace::new();
    for finding in check(&workspace, options, lists).1 {
        // What the peer sent is in the run's own capture, for `check` to find too.
        if finding.expected == Finding::ONLY_ALLOWED && !finding.observed.ends_with(" tries)") {
            let capture = workspace.path("margay-out").join(finding.evidence.pcapng.as_ref().unwrap());
            let checked = Workspace::new().run(&format!("check '{}'", capture.display()));
            assert_eq!(checked.verdicts()[&*format!("{}.{}", finding.rule, finding.side)], finding.verdict);
        }
        // Shrinking can end on steps that win one of the peer's races three times and then lose it. So here too a
        // surprise counts if the next run has it as well.
        let afresh = || {
            let workspace = Workspace::new();
            let filters = String::from_iter(finding.cases.iter().map(|case| format!(" --filter {case}")));
            let outcome = workspace.run(&format!("test {options}{filters}"));
            let mut found = outcome.results().findings.iter().filter(|found| found.rule == finding.rule);
            found.any(|found| replays(&workspace, found, options))
        };
        assert!(replays(&workspace, &finding, options) || afresh(), "{}", finding.rule);
    }
}

fn replays(workspace: &Workspace, finding: &Finding, options: &str) -> bool {
    let file = workspace.path("margay-out").join(finding.counterexample.as_ref().unwrap());
    println!("{}", std::fs::read_to_string(&file).unwrap());
    let replayed = Workspace::new().run(&format!("replay '{}' {options}", file.display()));
    let Results { findings, cases, .. } = replayed.results();
    findings.iter().any(|again| (&again.rule, again.verdict) == (&finding.rule, finding.verdict))
        && cases[0].verdict >= finding.verdict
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

/// It loses them only if it is scheduled within a millisecond before one of its timers fires.
#[test]
#[ignore = "needs curl 8.14.1"]
fn a_slow_handshake_makes_curl_lose_its_settings() {
    let _alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let run = || Workspace::new().run("test --client --iut curl --filter debt.no_settings.after_a_slow_handshake");
    assert!((0..10).any(|_| run().results().cases[0].verdict == Verdict::Fail));
}

macro_rules! known_faults {
    ($($test:ident: $options:literal, $list:literal, $needs:literal;)*) => {$(
        #[test]
        #[ignore = $needs]
        fn $test() {
            check(&Workspace::new(), $options, &[$list]);
        }
    )*};
}

known_faults! {
    aioquic_has_its_known_faults: "--iut aioquic", "aioquic", "needs aioquic 1.11.0";
    haproxy_has_its_known_faults: "--iut haproxy", "haproxy", "needs HAProxy 3.0.11";
    nginx_has_its_known_faults: "--iut nginx", "nginx", "needs nginx 1.26.3";
    ngtcp2_0_12_has_its_known_faults: "--iut ngtcp2", "ngtcp2", "needs gtlsserver from ngtcp2 0.12.1";
    ngtcp2_1_11_has_its_known_faults: "--iut ngtcp2-1.11", "ngtcp2-1.11", "needs gtlsserver from ngtcp2 1.11.0";
    picoquic_has_its_known_faults: "--iut picoquic", "picoquic", "needs aiopquic 0.6.1";
    quic_go_has_its_known_faults: "--iut quic-go", "quic-go", "needs caddy 2.11.2";
    curl_has_its_known_faults: "--client --iut curl", "clients/curl", "needs curl 8.14.1";
    ngtcp2_0_12s_client_has_its_known_faults: "--client --iut ngtcp2", "clients/ngtcp2", "needs gtlsclient 0.12.1";
    ngtcp2_1_11s_client_has_its_known_faults: "--client --iut ngtcp2-1.11", "clients/ngtcp2-1.11", "needs gtlsclient 1.11.0";
    openssl_has_its_known_faults: "--client --iut openssl", "clients/openssl", "needs OpenSSL 3.6";
}

/// To build, or to start so many times.
mod slow {
    use super::*;

    known_faults! {
        quiche_has_its_known_faults: "--iut quiche", "quiche", "needs quiche 0.30.0";
        s2n_quic_has_its_known_faults: "--iut s2n-quic", "s2n-quic", "needs s2n-quic 1.91.0";
        aioquics_client_has_its_known_faults: "--client --iut aioquic", "clients/aioquic", "needs aioquic 1.11.0";
        chromium_has_its_known_faults: "--client --iut chromium", "clients/chromium", "needs Chromium";
    }
}
