//! `summary.md`, for the summary of a CI job or a comment on a change.

use super::markdown::{block, code, folded, prose, table};
use super::terminal::plain_finding;
use super::{PAGE, Setting, counted, spell_cite, wording};
use crate::results::{Finding, Outcome, Results};

/// Of each long part. GitHub drops a summary of over 1 MiB.
const MAX_BYTES: usize = 100_000;

pub fn render(results: &Results, setting: Setting) -> String {
    let sign = match results.outcome() {
        Outcome::Passed => '✅',
        Outcome::Failed => '❌',
        _ => '❓',
    };
    let (outcome, why) = wording::headline(results);
    let counts = wording::tally(results).into_iter().map(|(verdict, count)| format!("{count} {}", verdict.name()));
    let mut text = format!(
        "## {sign} {outcome}: {why}\n\nmargay on {}. {}: {}; {}.\n\n",
        code(&wording::subject(results)),
        counted(results.cases.len(), "case"),
        Vec::from_iter(counts).join(", "),
        wording::finding_count(results),
    );
    let caveats = wording::caveats(results);
    if !caveats.is_empty() {
        text += &list(caveats.iter().map(|(kind, text)| format!("{kind}: {text}")));
    }

    let (known, new): (Vec<_>, Vec<_>) = results.findings.iter().partition(|finding| finding.known);
    if !new.is_empty() {
        let details = within_limit(new.iter().map(|finding| plain_finding(results, setting, finding)));
        text += &findings(results, &new);
        text += &folded("The findings in full", &block(details.join("\n\n\n").lines()));
    }
    let doubts = Vec::from_iter(results.doubts().map(|case| format!("{}: {}", case.id, case.reason)));
    if !doubts.is_empty() {
        text += &folded(&counted(doubts.len(), "inconclusive case"), &list(doubts));
    }
    for (title, entries) in results.expectations.iter().flat_map(wording::differences) {
        text += &format!("{}:\n\n{}", prose(&title), list(entries.iter().map(ToString::to_string)));
    }
    if !known.is_empty() {
        text += &folded(&counted(known.len(), "known finding"), &findings(results, &known));
    }

    let timings = wording::timings(&results.timings).into_iter().map(|(name, value)| format!(" {name}: {value}."));
    text + &format!(
        "Exercised {} in {}.{} The whole report is {}.\n",
        wording::exercised(results),
        wording::traffic(results),
        String::from_iter(timings),
        code(&setting.folder.join(PAGE).to_string_lossy()),
    )
}

fn findings(results: &Results, findings: &[&Finding]) -> String {
    let rows = findings.iter().map(|finding| {
        let sections = wording::sections(finding);
        let link =
            sections.first().map(|cite| format!("[{}]({})", spell_cite(cite).replace(' ', "\u{a0}"), cite.url()));
        let (verdict, name) = (finding.verdict.name().into(), code(&results.name_of(finding)));
        vec![verdict, name, prose(&finding.statement), link.unwrap_or_default()]
    });
    table(["Verdict", "Finding", "Rule", "Source"].map(String::from).into(), rows)
}

fn list(lines: impl IntoIterator<Item = String>) -> String {
    block(within_limit(lines))
}

/// As many as fit, and then how many did not.
fn within_limit(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut bytes = 0;
    let (mut kept, left_out): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| {
        bytes += item.len();
        bytes <= MAX_BYTES
    });
    kept.extend((!left_out.is_empty()).then(|| format!("… and {} more in {PAGE}", left_out.len())));
    kept
}
