//! The whole suite on real stacks. `expected/` lists every verdict that is not a pass; each failure there was checked
//! against the RFC and the packets.

use margay::results::Verdict;

use crate::command::{Embedded, Outcome, ROOT, Workspace};

fn assert_verdicts(outcome: &Outcome, name: &str) {
    let results = outcome.results();
    let cases = results.cases.iter().filter(|case| case.verdict != Verdict::Pass);
    let cases = cases.map(|case| format!("{} case {}", case.verdict.name(), case.id));
    let findings =
        results.findings.iter().map(|finding| format!("{} finding {}", finding.verdict.name(), finding.rule));
    let mut found: Vec<String> = cases.chain(findings).collect();
    found.sort();

    let expected = std::fs::read_to_string(format!("{ROOT}/tester/tests/suite/expected/{name}.txt")).unwrap();
    assert_eq!(found, Vec::from_iter(expected.lines().filter(|line| !line.starts_with('#'))));
    assert!(results.cases.len() >= 150 && results.frames > results.packets && results.packets > results.connections);
    assert_eq!(outcome.status, 1);
}

/// Runs the suite, and replays each counterexample that it saves.
fn check(name: &str, options: &str) {
    let workspace = Workspace::new();
    let outcome = workspace.run(&format!("test {options}"));
    assert_verdicts(&outcome, name);
    for finding in &outcome.results().findings {
        let file = workspace.path("margay-out").join(finding.counterexample.as_ref().unwrap());
        let replayed = Workspace::new().run(&format!("replay '{}' {options}", file.display()));
        let again = replayed.only_finding();
        assert_eq!((&again.rule, again.verdict), (&finding.rule, finding.verdict));
        assert_eq!(replayed.results().cases[0].verdict, finding.verdict);
    }
}

#[test]
fn the_embedded_server_is_the_default_and_has_its_known_faults() {
    check("quinn", "");
}

#[test]
fn quinn_has_its_known_faults_over_hq_interop() {
    assert_verdicts(&Workspace::new().run("test --alpn hq-interop"), "quinn-hq");
}

#[test]
fn a_retry_and_ipv6_change_no_verdict() {
    let server = Embedded::start("quinn [::1]:0 --retry");
    let outcome = Workspace::new().run(&format!("test {}", server.address));
    assert_eq!(outcome.results().negotiated["retry"], "true");
    assert_verdicts(&outcome, "quinn");
}

#[test]
#[ignore = "needs gtlsserver from ngtcp2 0.12.1"]
fn ngtcp2_has_its_known_faults() {
    check("ngtcp2", "--iut ngtcp2");
}

#[test]
#[ignore = "needs aioquic 1.11.0"]
fn aioquic_has_its_known_faults() {
    check("aioquic", "--iut aioquic");
}

#[test]
#[ignore = "needs caddy 2.11.2"]
fn quic_go_has_its_known_faults() {
    check("quic-go", "--iut quic-go");
}
