//! `report.html`: what its template shows.

use std::cmp::Reverse;

use margay_models::Side;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::{Setting, counted, coverage, html, mutation, spell_cite, wording};
use crate::results::{CaseResult, Entry, Evidence, Finding, Outcome, Results, TraceLine, Verdict};

/// With the colon encoded, no path can name a scheme.
const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
struct Page<'a> {
    subject: String,
    /// The verdict whose colour the outcome has.
    tone: Verdict,
    headline: (&'static str, String),
    case_count: String,
    tally: Vec<(Verdict, usize)>,
    caveats: Vec<(&'static str, &'a str)>,
    differences: Vec<(String, &'a [Entry])>,
    finding_count: String,
    findings: Vec<Card<'a>>,
    mutation: Vec<mutation::Section>,
    exercised: String,
    coverage: Vec<coverage::Rfc>,
    cases: Vec<Row<'a>>,
    timings: Vec<(&'static str, String)>,
    facts: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Card<'a> {
    finding: &'a Finding,
    anchor: String,
    /// Who broke the rule, where it could be either side.
    culprit: Option<Side>,
    sections: Vec<Link>,
    /// Of the diagram's left and right.
    parties: [String; 2],
    arrows: Vec<Arrow<'a>>,
    /// Where they say more than the finding's name does.
    cases: &'a [String],
    files: Vec<Link>,
    replay: Option<String>,
}

#[derive(Serialize)]
struct Arrow<'a> {
    time: String,
    rightward: bool,
    line: &'a TraceLine,
}

#[derive(Serialize)]
struct Row<'a> {
    case: &'a CaseResult,
    time: String,
    links: Vec<Link>,
}

/// Its text, and its address.
type Link = (String, String);

pub fn render(results: &Results, setting: Setting) -> String {
    let findings = wording::by_urgency(results);
    let mut cases = Vec::from_iter(&results.cases);
    cases.sort_by_key(|case| (case.verdict < Verdict::Inconclusive, case.known, Reverse(case.verdict)));
    let page = Page {
        subject: wording::subject(results),
        tone: match results.outcome() {
            Outcome::Passed => Verdict::Pass,
            Outcome::Failed => Verdict::Fail,
            _ => Verdict::Inconclusive,
        },
        headline: wording::headline(results),
        case_count: counted(results.cases.len(), "case"),
        tally: wording::tally(results),
        caveats: wording::caveats(results),
        differences: results.expectations.iter().flat_map(wording::differences).collect(),
        finding_count: wording::finding_count(results),
        findings: findings.iter().map(|finding| card(results, setting, finding)).collect(),
        mutation: results.mutation.iter().flat_map(mutation::sections).collect(),
        exercised: wording::exercised(results),
        coverage: coverage::by_section(setting.protocol, &results.exercised.requirements),
        cases: cases.into_iter().map(|case| row(results, case)).collect(),
        timings: wording::timings(&results.timings),
        facts: facts(results),
    };
    html::render(&format!("{}: {}", page.headline.0, page.subject), include_str!("templates/run.html"), &page)
}

/// The rule's name, and a number if an earlier finding has that name too.
fn anchor(results: &Results, finding: &Finding) -> String {
    let earlier = results.findings.iter().take_while(|other| !std::ptr::eq(*other, finding));
    match earlier.filter(|other| (&other.rule, other.side) == (&finding.rule, finding.side)).count() {
        0 => results.name_of(finding),
        count => format!("{}-{}", results.name_of(finding), count + 1),
    }
}

fn file(kind: &str, path: &str) -> Link {
    (kind.into(), utf8_percent_encode(path, NOT_IN_A_PATH).to_string())
}

fn files(evidence: &Evidence) -> impl Iterator<Item = Link> {
    evidence.files().map(|(kind, path)| match path.contains(".twin.") {
        true => file(&format!("twin's {kind}"), path),
        false => file(kind, path),
    })
}

fn card<'a>(results: &Results, setting: Setting, finding: &'a Finding) -> Card<'a> {
    let party = |side: Side| match &results.implementation {
        _ if results.capture => side.to_string(),
        _ if side != finding.side => format!("margay ({side})"),
        Some(name) => format!("{name} ({side})"),
        None => side.to_string(),
    };
    // As in a terminal, what margay sends goes to the right.
    let left = if results.capture { Side::Client } else { finding.side.other() };
    let arrow =
        |line: &'a TraceLine| Arrow { time: format!("{:.1}", line.milliseconds), rightward: line.from == left, line };
    let counterexample = finding.counterexample.as_deref();
    Card {
        finding,
        anchor: anchor(results, finding),
        culprit: results.capture.then_some(finding.side),
        sections: wording::sections(finding).iter().map(|cite| (spell_cite(cite), cite.url())).collect(),
        parties: [left, left.other()].map(party),
        arrows: finding.trace.iter().map(arrow).collect(),
        cases: if finding.cases == [results.name_of(finding)] { &[] } else { &finding.cases },
        files: counterexample
            .map(|path| file("counterexample", path))
            .into_iter()
            .chain(files(&finding.evidence))
            .collect(),
        replay: counterexample.map(|path| (setting.replay)(&setting.folder.join(path))),
    }
}

fn row<'a>(results: &Results, case: &'a CaseResult) -> Row<'a> {
    let findings =
        results.causes_of(case).into_iter().map(|finding| ("finding".into(), format!("#{}", anchor(results, finding))));
    let time = if case.seconds > 0.0 { format!("{:.2} s", case.seconds) } else { String::new() };
    Row { case, time, links: findings.chain(case.evidence.iter().flat_map(files)).collect() }
}

fn facts(results: &Results) -> Vec<(String, String)> {
    let own = [
        ("finished", results.finished.clone()),
        ("traffic", wording::traffic(results)),
        ("margay", results.margay.clone()),
        ("model", results.model_hash.clone()),
        ("seed", if results.capture { String::new() } else { results.seed.to_string() }),
    ];
    let agreed = results.negotiated.iter().map(|(name, value)| (name.replace('_', " "), value.clone()));
    let all = own.into_iter().map(|(name, value)| (name.into(), value)).chain(agreed);
    all.filter(|(_, value)| !value.is_empty()).collect()
}
