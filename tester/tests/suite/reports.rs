//! What the terminal, `junit.xml` and `summary.md` say of a run.

use margay::report::Terminal;
use margay::results::Verdict::{Fail, Inconclusive, Pass, Skipped, Warn};
use margay::results::{Evidence, Finding, Results};
use margay_models::Side;

use crate::command::Workspace;
use crate::made_up::{finding, results, save, setting};

fn written(results: Results, name: &str) -> String {
    let workspace = Workspace::new();
    save(&workspace.path(""), results, &[]);
    workspace.read(name)
}

fn printed(results: &Results) -> String {
    let mut text = Vec::new();
    Terminal { results, setting: setting("out".as_ref()), verbose: false }.write(&mut text).unwrap();
    anstream::adapter::strip_str(&String::from_utf8(text).unwrap()).to_string()
}

/// Each test's name, and the element that gives its status.
fn junit(results: Results) -> Vec<String> {
    let text = written(results, "junit.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let all = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
    let totals = [("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")];
    for (total, tag) in totals {
        assert_eq!(document.root_element().attribute(total), Some(&*all(tag).count().to_string()));
    }
    Vec::from_iter(all("testcase").map(|test| {
        let status = test.first_element_child();
        assert!(test.has_attribute("classname") && status.is_none_or(|status| status.text().is_some()));
        format!("{} {}", test.attribute("name").unwrap(), status.map_or("pass", |status| status.tag_name().name()))
    }))
}

#[test]
fn junit_has_a_test_for_each_case_and_fails_warnings_only_when_strict() {
    let cases = [("a", Pass), ("b", Fail), ("c", Warn), ("d", Skipped), ("e", Inconclusive)];
    let run = results(&cases, [finding("b", Fail, &["b"]), finding("c", Warn, &["c"])]);
    assert_eq!(junit(run.clone()), ["a pass", "b failure", "c skipped", "d skipped", "e error"]);
    assert_eq!(junit(Results { strict: true, ..run }), ["a pass", "b failure", "c failure", "d skipped", "e error"]);
}

#[test]
fn junit_is_red_whenever_the_exit_status_is_not_0() {
    let passed = || results(&[("a", Pass)], []);
    let twice = [finding("r", Fail, &["a"]), finding("r", Fail, &[])];
    for (run, status, expected) in [
        (passed(), 0, &["a pass"][..]),
        (results(&[("a", Pass)], twice), 1, &["a pass", "r failure", "r (2) failure"]),
        (Results { strict: true, ..results(&[("a", Pass)], [finding("r", Warn, &[])]) }, 1, &["a pass", "r failure"]),
        (results(&[("a", Skipped)], []), 3, &["a skipped", "error error"]),
        (Results { error: Some("no answer".into()), ..results(&[], []) }, 3, &["error error"]),
        (Results { interrupted: true, ..passed() }, 130, &["a pass", "interrupted error"]),
    ] {
        assert_eq!(run.outcome().exit_status(), status);
        assert_eq!(junit(run), expected);
    }
}

#[test]
fn known_results_are_neither_red_nor_green_in_junit() {
    let mut run = results(&[("a", Fail), ("b", Inconclusive)], [Finding { known: true, ..finding("a", Fail, &["a"]) }]);
    run.cases.iter_mut().for_each(|case| case.known = true);
    assert_eq!(junit(run), ["a skipped", "b skipped"]);
}

#[test]
fn every_output_tells_of_notes_errors_and_interruptions() {
    let notes = vec!["Some keys were missing.".to_owned()];
    let stopped = Results { interrupted: true, notes: notes.clone(), ..results(&[("a", Pass)], []) };
    let refused = Results { error: Some("nobody answered".into()), notes, ..results(&[], []) };
    for (run, words) in [(&stopped, "The run was stopped"), (&refused, "nobody answered")] {
        for text in ["junit.xml", "summary.md", "report.html"].map(|name| written(run.clone(), name)) {
            assert!(text.contains(words) && text.contains("Some keys were missing."), "{text}");
        }
        assert!(printed(run).contains("note: Some keys were missing."));
    }
    assert!(printed(&stopped).contains("interrupted: The run was stopped"));
}

#[test]
fn a_finding_comes_with_its_close_reason_and_its_evidence() {
    let evidence = Evidence { pcapng: Some("evidence/a.pcapng".into()), ..Evidence::default() };
    let found = Finding { close_reason: Some("bad frame".into()), evidence, ..finding("a", Fail, &["a"]) };
    let run = results(&[("a", Fail)], [found]);
    let text = printed(&run);
    assert!(text.contains("  reason    \"bad frame\"\n") && text.contains("  pcapng    out/evidence/a.pcapng\n"));
    for text in ["junit.xml", "summary.md", "report.html"].map(|name| written(run.clone(), name)) {
        assert!(["bad frame", "a.pcapng", "margay replay", "section-19.20"].iter().all(|part| text.contains(part)));
    }
}

#[test]
fn a_capture_has_a_client_and_a_server_and_each_may_break_the_same_rule() {
    let findings = Side::BOTH.map(|side| Finding { side, scenario: None, ..finding("r", Fail, &[]) });
    let run = Results { capture: true, ..results(&[("r.client", Fail), ("r.server", Fail)], findings) };
    let text = printed(&run);
    assert!(text.contains("FAIL r (client)") && text.contains("FAIL r (server)"));
    assert_eq!([text.matches("client →  1-RTT 3").count(), text.matches("server ←  1-RTT 2").count()], [2, 2]);
    assert_eq!(written(run.clone(), "report.html").matches("<b>client</b> <b>server</b>").count(), 2);
    assert_eq!(junit(run), ["r.client failure", "r.server failure"]);
}

#[test]
fn a_summary_stays_within_what_a_ci_service_shows() {
    let long = Finding { close_reason: Some("\0".repeat(60_000)), ..finding("a", Fail, &[]) };
    let summary = written(results(&[("a", Fail)], vec![long; 20]), "summary.md");
    assert!(summary.len() < 1 << 20 && summary.contains("20 more in report.html"));
}

#[test]
fn a_protocol_without_a_ledger_has_a_report_without_sections() {
    let workspace = Workspace::new();
    let outcome = workspace.run("test --iut ping_pong --filter probe");
    assert!(outcome.status == 0 && outcome.stdout.ends_with("report: margay-out/report.html\n"));
    let page = workspace.read("margay-out/report.html");
    assert!(page.contains("no list of requirements") && !page.contains("RFC 9000"));
}
