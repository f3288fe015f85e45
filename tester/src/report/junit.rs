//! `junit.xml`, for the test tab of a CI service. It is all green only if the exit status is 0.
//!
//! GitLab shows an element's text and not its message, and keeps one test of each name. Jenkins groups tests by the
//! parts of the class name. Both look for paths of attachments in `system-out`, so no peer's words may go there.

use std::collections::BTreeMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal::plain_finding;
use super::{Setting, printable, wording};
use crate::results::{CaseResult, Finding, Results, Verdict};

pub fn render(results: &Results, setting: Setting) -> String {
    let judged = if results.capture { "capture".into() } else { results.side.to_string() };
    // No address: a port that changes would make every test look new.
    let name = Vec::from_iter(["margay", &judged].into_iter().chain(results.implementation.as_deref())).join(" ");
    let mut suite = TestSuite::new(printable(&name));
    let mut uses = BTreeMap::new();
    let mut add = |class: &str, name: &str, seconds, status| {
        let name = match *uses.entry((class.to_owned(), name.to_owned())).and_modify(|count| *count += 1).or_insert(1) {
            1 => printable(name),
            count => format!("{} ({count})", printable(name)),
        };
        let mut test = TestCase::new(name, status);
        test.set_classname(printable(&format!("{judged}.{class}"))).set_time(time(seconds));
        suite.add_test_case(test);
    };

    let mut shown: Vec<&Finding> = Vec::new();
    for case in &results.cases {
        let causes = results.causes_of(case);
        let texts = causes.iter().map(|finding| plain_finding(results, setting, finding));
        let class = Vec::from_iter(case.id.split('.').take(2)).join(".");
        add(&class, &case.id, case.seconds, status_of(results, case, texts));
        if results.is_failure(case.verdict) && !case.known {
            shown.extend(causes);
        }
    }
    for finding in results.failures().filter(|finding| !shown.iter().any(|shown| std::ptr::eq(*shown, *finding))) {
        let failure = TestCaseStatus::non_success(NonSuccessKind::Failure);
        let text = [plain_finding(results, setting, finding)];
        let status = described(failure, finding.verdict.name(), &finding.observed, text);
        add("findings", &results.name_of(finding), 0.0, status);
    }
    for (name, status) in remarks(results) {
        add("run", &name, 0.0, status);
    }

    let facts = [("margay", &results.margay), ("model", &results.model_hash), ("seed", &results.seed.to_string())];
    suite.add_properties(facts.map(|(name, value)| (name.to_owned(), printable(value))));
    suite.add_property(("target".to_owned(), printable(&results.target))).set_time(time(results.seconds));
    let mut report = Report::new("margay");
    report.set_time(time(results.seconds)).add_test_suite(suite);
    report.to_string().expect("writing to memory cannot fail")
}

fn time(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// JUnit has no warnings and no known failures. They are skipped, which is not green and fails nothing.
fn status_of(results: &Results, case: &CaseResult, findings: impl Iterator<Item = String>) -> TestCaseStatus {
    let status = match case.verdict {
        Verdict::Pass => return TestCaseStatus::success(),
        _ if case.known => TestCaseStatus::skipped(),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        verdict if results.is_failure(verdict) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    let kind = format!("{}{}", if case.known { "known " } else { "" }, case.verdict.name());
    described(status, &kind, &case.reason, findings)
}

/// What concerns the run and no case, as named tests.
fn remarks(results: &Results) -> Vec<(String, TestCaseStatus)> {
    let mut caveats = wording::caveats(results);
    let nothing = ("error", "no case came to a verdict");
    caveats.extend((results.error.is_none() && !results.tested_anything()).then_some(nothing));
    let mut remarks = Vec::from_iter(caveats.into_iter().map(|(kind, text)| {
        let status = match kind {
            "note" => TestCaseStatus::skipped(),
            _ => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        (kind.to_owned(), described(status, kind, text, []))
    }));
    for expectations in results.expectations.iter().filter(|expectations| !expectations.updated) {
        remarks.extend(expectations.stale.iter().map(|entry| {
            let text = format!("{} lists `{entry}`, which this run did not bear out", expectations.file);
            (format!("stale: {entry}"), described(TestCaseStatus::skipped(), "stale", &text, []))
        }));
    }
    remarks
}

fn described(
    mut status: TestCaseStatus,
    kind: &str,
    reason: &str,
    details: impl IntoIterator<Item = String>,
) -> TestCaseStatus {
    let message = format!("{kind}: {}", printable(reason));
    let text = Vec::from_iter([message.clone()].into_iter().chain(details)).join("\n\n");
    // The schemas allow a skipped test no type.
    if !matches!(status, TestCaseStatus::Skipped { .. }) {
        status.set_type(kind);
    }
    status.set_message(message).set_description(text);
    status
}
