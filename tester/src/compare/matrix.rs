//! The verdict of each run on each finding and case.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::Run;
use crate::report::wording;
use crate::results::{FORMAT, Finding, Results, Verdict, is_named_after};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub format: u32,
    pub runs: Vec<Column>,
    /// Why the runs may differ although the implementations do not.
    pub notes: Vec<String>,
    /// In both, the rows with the worst verdicts come first, and of those the rows that differ.
    pub findings: Vec<Row>,
    pub cases: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Column {
    /// The implementation's, or the path where that would not tell the runs apart.
    pub name: String,
    pub path: String,
    pub subject: String,
    pub finished: String,
    /// How many cases have each verdict.
    pub cases: BTreeMap<Verdict, usize>,
    pub findings: usize,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    /// For each run; none where it did not have the case, or could not have shown the finding.
    pub verdicts: Vec<Option<Verdict>>,
    pub reasons: Vec<String>,
    /// From the first of two runs to the second.
    pub change: Option<Change>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// A fault that was not seen before, or was milder.
    New,
    Fixed,
    Changed,
    /// A fault on which the second run has no verdict.
    Unjudged,
}

impl Change {
    pub const ALL: [Change; 4] = [Change::New, Change::Fixed, Change::Changed, Change::Unjudged];

    pub fn name(self) -> &'static str {
        ["new", "fixed", "changed", "unjudged"][self as usize]
    }

    fn between(before: Option<Verdict>, after: Option<Verdict>) -> Option<Change> {
        let is_fault = |verdict: Option<Verdict>| verdict.is_some_and(Verdict::is_fault);
        match after {
            _ if before == after => None,
            _ if is_fault(after) && after > before => Some(Change::New),
            Some(Verdict::Pass) if is_fault(before) => Some(Change::Fixed),
            _ if is_fault(before) && !is_fault(after) => Some(Change::Unjudged),
            _ => before.and(after).map(|_| Change::Changed),
        }
    }
}

impl Row {
    /// Among the runs that have a verdict.
    pub fn differs(&self) -> bool {
        self.verdicts.iter().flatten().min() != self.verdicts.iter().flatten().max()
    }

    pub fn worst(&self) -> Option<Verdict> {
        self.verdicts.iter().flatten().max().copied()
    }
}

type Cell = Option<(Verdict, String)>;

impl Comparison {
    pub fn of(runs: &[Run]) -> Comparison {
        let mut cases: BTreeMap<String, Vec<Cell>> = BTreeMap::new();
        let mut found: BTreeMap<String, Vec<(usize, &Finding)>> = BTreeMap::new();
        for (at, Run { results, .. }) in runs.iter().enumerate() {
            for case in &results.cases {
                let cells = cases.entry(case.id.clone()).or_insert_with(|| vec![None; runs.len()]);
                cells[at] = Some((case.verdict, case.reason.clone()));
            }
            results.findings.iter().for_each(|one| found.entry(results.name_of(one)).or_default().push((at, one)));
        }
        let findings = found.into_iter().map(|(name, sightings)| {
            let cell = |at: usize| {
                let own = sightings.iter().filter(|(run, _)| *run == at).map(|(_, finding)| finding);
                let judged = |id: &str| {
                    cases.get(id).and_then(|cells| cells[at].as_ref()).is_some_and(|cell| cell.0.is_judgement())
                };
                let is_cleared = |(run, finding): &(usize, &Finding)| {
                    is_comparable(&runs[*run].results, &runs[at].results)
                        && witnesses(&runs[*run].results, finding).is_some_and(|ids| ids.iter().all(|id| judged(id)))
                };
                let worst = own.max_by_key(|finding| finding.verdict).map(|one| (one.verdict, one.observed.clone()));
                worst.or_else(|| sightings.iter().any(is_cleared).then(|| (Verdict::Pass, String::new())))
            };
            (name, (0..runs.len()).map(cell).collect())
        });
        let (columns, findings) = (Vec::from_iter(runs.iter().map(|run| column(run, runs))), rows(findings));
        Comparison { format: FORMAT, notes: notes(runs, &columns), runs: columns, findings, cases: rows(cases) }
    }
}

fn is_comparable(a: &Results, b: &Results) -> bool {
    a.capture == b.capture && (a.capture || a.side == b.side)
}

/// The cases that another run must have judged, for the finding's absence to mean anything.
fn witnesses(results: &Results, finding: &Finding) -> Option<Vec<String>> {
    let own = Vec::from_iter(finding.cases.iter().filter(|id| is_named_after(id, &finding.rule)).cloned());
    let judged = || results.cases.iter().filter(|case| case.verdict.is_judgement()).map(|case| case.id.clone());
    let witnesses = match () {
        () if results.capture => vec![results.name_of(finding)],
        () if !own.is_empty() => own,
        () if !finding.cases.is_empty() => finding.cases.clone(),
        () => judged().collect(),
    };
    (!witnesses.is_empty()).then_some(witnesses)
}

fn rows(cells: impl IntoIterator<Item = (String, Vec<Cell>)>) -> Vec<Row> {
    let mut rows = Vec::from_iter(cells.into_iter().map(|(name, cells)| {
        let verdicts = Vec::from_iter(cells.iter().map(|cell| Some(cell.as_ref()?.0)));
        let change = if let [before, after] = verdicts[..] { Change::between(before, after) } else { None };
        let reasons = cells.into_iter().map(|cell| cell.map(|(_, reason)| reason).unwrap_or_default()).collect();
        Row { name, verdicts, reasons, change }
    }));
    rows.sort_by_key(|row| Reverse((row.worst().filter(|worst| *worst >= Verdict::Inconclusive), row.differs())));
    rows
}

fn column(Run { path, results }: &Run, runs: &[Run]) -> Column {
    let is_unique =
        |name: &&String| runs.iter().filter(|run| run.results.implementation.as_ref() == Some(name)).count() == 1;
    let path = path.display().to_string();
    Column {
        name: results.implementation.as_ref().filter(is_unique).unwrap_or(&path).clone(),
        path,
        subject: wording::subject(results),
        finished: results.finished.clone(),
        cases: Verdict::ALL.into_iter().map(|verdict| (verdict, results.count(verdict))).collect(),
        findings: results.findings.len(),
    }
}

fn notes(runs: &[Run], columns: &[Column]) -> Vec<String> {
    let mut notes = Vec::new();
    for (run, column) in runs.iter().zip(columns) {
        let caveats = wording::caveats(&run.results).into_iter();
        notes.extend(caveats.map(|(kind, text)| format!("{}: {kind}: {text}", column.name)));
    }
    let differ =
        |alike: fn(&Results, &Results) -> bool| runs.windows(2).any(|pair| !alike(&pair[0].results, &pair[1].results));
    let ids_alike =
        |a: &Results, b: &Results| a.cases.iter().map(|case| &case.id).eq(b.cases.iter().map(|case| &case.id));
    let differences = [
        (differ(is_comparable), "The runs did not all judge the same side."),
        (differ(ids_alike), "The runs did not all have the same cases."),
        (differ(|a, b| a.model_hash == b.model_hash), "The runs did not all use the same model."),
        (differ(|a, b| a.seed == b.seed), "The runs did not all use the same seed, so their walks differ."),
    ];
    notes.extend(differences.into_iter().filter(|(differs, _)| *differs).map(|(_, note)| note.to_owned()));
    notes
}
