//! What every report says of a run, in the same words. None of it is escaped yet.

use margay_models::Side;
use margay_models::tree::Citation;

use super::counted;
use crate::results::{Entry, Expectations, Finding, Outcome, Results, Throughput, Timings, Verdict};

pub fn spell_cite(cite: &Citation) -> String {
    format!("RFC {} §{}", cite.rfc, cite.section)
}

/// A finding's citations, one for each section, the main one first.
pub fn sections(finding: &Finding) -> Vec<Citation> {
    let mut sections = Vec::new();
    for cite in finding.cites.iter().filter_map(|cite| Citation::parse(cite)) {
        let section = Citation { sentence: None, ..cite };
        sections.extend((!sections.contains(&section)).then_some(section));
    }
    sections
}

/// What was tested.
pub fn subject(results: &Results) -> String {
    let target = &results.target;
    match (results.side, &results.implementation) {
        _ if results.capture => format!("the capture {target}"),
        (Side::Server, Some(name)) if target.is_empty() => name.clone(),
        (Side::Server, Some(name)) => format!("{name} at {target}"),
        (Side::Server, None) if target.is_empty() => "the server".into(),
        (Side::Server, None) => target.clone(),
        (Side::Client, Some(name)) => format!("{name} as a client"),
        (Side::Client, None) => format!("the clients of {target}"),
    }
}

/// The outcome in a word, and the reason for it.
pub fn headline(results: &Results) -> (&'static str, String) {
    let new = if results.expectations.is_some() { "new " } else { "" };
    let unknown = results.findings.iter().filter(|finding| !finding.known).count();
    let warnings = |count| counted(count, &format!("{new}warning"));
    match results.outcome() {
        Outcome::Interrupted => ("Interrupted", "the results are partial".into()),
        Outcome::Failed => {
            let failures = counted(results.failures().count(), &format!("{new}fault"));
            match unknown - results.failures().count() {
                _ if results.strict => ("Failed", failures + ", counting warnings"),
                0 => ("Failed", failures),
                others => ("Failed", format!("{failures} and {}", warnings(others))),
            }
        }
        Outcome::Untested => ("Not tested", "no case came to a verdict".into()),
        Outcome::Incomplete => ("Incomplete", counted(results.doubts().count(), &format!("{new}inconclusive case"))),
        Outcome::Passed if unknown == 0 => ("Passed", format!("no {new}findings")),
        Outcome::Passed => ("Passed", warnings(unknown)),
    }
}

/// What limits the worth of the verdicts, each with its kind.
pub fn caveats(results: &Results) -> Vec<(&'static str, &str)> {
    let stopped = "The run was stopped. The cases that had no verdict yet are inconclusive.";
    let error = results.error.iter().map(|error| ("error", error.as_str()));
    let notes = results.notes.iter().map(|note| ("note", note.as_str()));
    Vec::from_iter(error.chain(results.interrupted.then_some(("interrupted", stopped))).chain(notes))
}

/// The verdicts that some case has, and `fail` always.
pub fn tally(results: &Results) -> Vec<(Verdict, usize)> {
    let counts = Verdict::ALL.into_iter().map(|verdict| (verdict, results.count(verdict)));
    Vec::from_iter(counts.filter(|(verdict, count)| *count > 0 || *verdict == Verdict::Fail))
}

pub fn finding_count(results: &Results) -> String {
    let known = results.findings.iter().filter(|finding| finding.known).count();
    counted(results.findings.len(), "finding") + &if known > 0 { format!(", {known} known") } else { String::new() }
}

pub fn traffic(results: &Results) -> String {
    let (connections, packets) = (results.connections as usize, results.packets as usize);
    format!("{}, {}, {:.2} s", counted(connections, "connection"), counted(packets, "packet"), results.seconds)
}

pub fn exercised(results: &Results) -> String {
    let (rules, requirements) = (results.exercised.rules.len(), results.exercised.requirements.len());
    format!("{} and {}", counted(rules, "rule"), counted(requirements, "requirement"))
}

/// The new findings first.
pub fn by_urgency(results: &Results) -> Vec<&Finding> {
    let mut findings = Vec::from_iter(&results.findings);
    findings.sort_by_key(|finding| finding.known);
    findings
}

/// The entries that are new and those that are stale, if there are any, each under a sentence.
pub fn differences(Expectations { file, new, stale, updated }: &Expectations) -> Vec<(String, &[Entry])> {
    let titles = match updated {
        true => [format!("Added to {file}"), format!("Removed from {file}, or made milder there")],
        false => [
            format!("New, and not in {file}"),
            format!("Stale in {file}; remove each, or put ? before it if it shows only in some runs"),
        ],
    };
    Vec::from_iter(titles.into_iter().zip([&new[..], &stale[..]]).filter(|(_, entries)| !entries.is_empty()))
}

/// Those that were measured, each with its name.
pub fn timings(timings: &Timings) -> Vec<(&'static str, String)> {
    let milliseconds = |time: f64| format!("{time:.*} ms", if time < 1.0 { 2 } else { 1 });
    let rate = |Throughput { bytes, seconds }| {
        format!("{:.1} Mbit/s over {:.0} kB", bytes as f64 * 8e-6 / seconds, bytes as f64 / 1e3)
    };
    let all = [
        ("Handshake", timings.handshake_ms.map(milliseconds)),
        ("Round trip", timings.round_trip_ms.map(milliseconds)),
        ("Throughput", timings.throughput.filter(|throughput| throughput.seconds > 0.0).map(rate)),
        ("CPU time", timings.cpu_seconds.map(|seconds| format!("{seconds:.2} s"))),
        ("Peak memory", timings.peak_memory_bytes.map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6))),
    ];
    Vec::from_iter(all.into_iter().filter_map(|(name, value)| Some((name, value?))))
}
