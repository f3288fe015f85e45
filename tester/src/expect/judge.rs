//! Which results a file allows for, and which of its entries a run has disproved.
//!
//! A finding is listed by the cases that are about it, so that a known fault does not hide the same rule being broken
//! in a new way. One that was only seen in passing, by whichever cases had the luck, is listed by its rule.

use super::{ExpectFile, Names};
use crate::report::OutputError;
use crate::results::{CaseResult, Entry, Expectations, Finding, Results, UNEXPLAINED_DEATH, Verdict, is_named_after};

/// Follows the name of a case that kills the peer, since a known wrong answer must not excuse a crash.
const DIED: &str = ".died";

/// Marks what is known, and records what is new and what is stale.
///
/// With `update`, the file is changed to agree with a run that came to its end and tested something. All that the run
/// found is then known.
pub fn judge(results: &mut Results, mut file: ExpectFile, names: &Names, update: bool) -> Result<(), OutputError> {
    let judge = Judge { results, file: &file, names };
    let (mut expectations, mut known, mut written) = (judge.differences(), judge.known(), Ok(()));
    if update && results.tested_anything() && !results.interrupted {
        let seen = judge.seen();
        file.amend(&expectations, &seen);
        written = file.write(!expectations.new.is_empty() || !expectations.stale.is_empty());
        if written.is_ok() {
            (expectations.updated, known) = (true, Judge { results, file: &file, names }.known());
        }
    }
    results.findings.iter_mut().zip(known.0).for_each(|(finding, known)| finding.known = known);
    results.cases.iter_mut().zip(known.1).for_each(|(case, known)| case.known = known);
    results.expectations = Some(expectations);
    written
}

struct Judge<'a> {
    results: &'a Results,
    file: &'a ExpectFile,
    names: &'a Names,
}

impl Judge<'_> {
    /// Whether a name stands for one case. Any other name of a rule stands for all the cases named after it.
    fn is_case(&self, name: &str) -> bool {
        !self.results.capture && self.names.cases_for(self.results.side).contains(name)
    }

    /// What the file has to list for a finding to be known.
    fn entries_of(&self, finding: &Finding) -> Vec<Entry> {
        // Where legal traffic was refused there is no rule, and every case is about it.
        let is_about = |id: &str| is_named_after(id, &finding.rule) || !self.names.rules.contains(&finding.rule);
        // A replayed counterexample is a case that the next run will not have.
        let lasts = |id: &str| self.is_case(id) && !id.ends_with(".seen") && !id.ends_with(".broken");
        let cases = finding.cases.iter().filter(|id| is_about(id) && lasts(id)).filter_map(|id| self.results.case(id));
        let entry = |case: &CaseResult| Entry { name: case.id.clone(), verdict: case.verdict.min(finding.verdict) };
        let mut entries = Vec::from_iter(cases.filter(|case| case.verdict.is_fault()).map(entry));
        if entries.is_empty() {
            entries.push(Entry { name: self.results.name_of(finding), verdict: finding.verdict });
        }
        if finding.died && finding.rule != UNEXPLAINED_DEATH {
            entries.iter_mut().for_each(|entry| entry.name += DIED);
        }
        entries
    }

    /// All that the run would list, by name, each with its worst verdict.
    fn seen(&self) -> Vec<Entry> {
        let doubtful = |case: &&CaseResult| case.verdict == Verdict::Inconclusive && !self.results.interrupted;
        let doubts = self.results.cases.iter().filter(doubtful);
        let doubts = doubts.map(|case| Entry { name: case.id.clone(), verdict: case.verdict });
        let mut seen =
            Vec::from_iter(self.results.findings.iter().flat_map(|found| self.entries_of(found)).chain(doubts));
        seen.sort_by(|a, b| (&a.name, b.verdict).cmp(&(&b.name, a.verdict)));
        seen.dedup_by(|a, b| a.name == b.name);
        seen
    }

    fn covers(&self, listed: &str, name: &str) -> bool {
        let is_whole_rule = |name| self.names.rules.contains(name) && !self.is_case(name);
        // A fault that is known from its own cases may be seen in passing by a run in which none of them shows it.
        let is_clean = |case: &CaseResult| case.verdict < Verdict::Inconclusive;
        let in_passing = || self.names.rules.contains(name) && self.results.case(name).is_none_or(is_clean);
        listed == name
            || is_named_after(name, listed) && is_whole_rule(listed) && !name.ends_with(DIED)
            || is_named_after(listed, name) && self.is_case(listed) && in_passing()
    }

    /// A verdict allows for the milder ones: a fault that shows in most tries, but not all, is inconclusive.
    fn allows(&self, name: &str, verdict: Verdict) -> bool {
        self.file.listed().any(|listed| listed.entry.verdict >= verdict && self.covers(&listed.entry.name, name))
    }

    /// For each finding, and for each case.
    fn known(&self) -> (Vec<bool>, Vec<bool>) {
        let finding =
            |finding: &Finding| self.entries_of(finding).iter().all(|entry| self.allows(&entry.name, entry.verdict));
        let case = |case: &CaseResult| {
            let causes = self.results.causes_of(case);
            case.verdict >= Verdict::Inconclusive
                && (self.allows(&case.id, case.verdict) || !causes.is_empty() && causes.into_iter().all(finding))
        };
        (self.results.findings.iter().map(finding).collect(), self.results.cases.iter().map(case).collect())
    }

    fn differences(&self) -> Expectations {
        let seen = self.seen();
        let is_borne_out = |listed: &Entry| {
            self.results.case(&listed.name).is_some_and(|case| case.verdict >= listed.verdict)
                || seen.iter().any(|seen| seen.verdict >= listed.verdict && self.covers(&listed.name, &seen.name))
        };
        let certain = self.file.listed().filter(|listed| !listed.sometimes).map(|listed| &listed.entry);
        let stale = certain.filter(|entry| match entry.verdict {
            Verdict::Inconclusive => self.was_judged(&entry.name),
            _ => self.was_judged(&entry.name) && !is_borne_out(entry),
        });
        Expectations {
            file: self.file.path.display().to_string(),
            stale: stale.cloned().collect(),
            new: seen.iter().filter(|entry| !self.allows(&entry.name, entry.verdict)).cloned().collect(),
            updated: false,
        }
    }

    /// Whether the run would have shown the fault, if it were still there.
    fn was_judged(&self, name: &str) -> bool {
        let results = self.results;
        if let Some(case) = results.case(name.trim_end_matches(DIED).trim_end_matches(".twin")) {
            return case.verdict.is_judgement();
        }
        // Nearly every case exercises some rules, and yet any one case may be needed to show their faults.
        let has_every_case = || self.names.cases_for(results.side).iter().all(|case| results.case(case).is_some());
        let in_doubt = |case: &CaseResult| case.verdict == Verdict::Inconclusive && is_named_after(&case.id, name);
        let exercised =
            results.exercised.rules.contains(name) || name == UNEXPLAINED_DEATH && results.tested_anything();
        exercised && !results.capture && !results.interrupted && has_every_case() && !results.cases.iter().any(in_doubt)
    }
}
