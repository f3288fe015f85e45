//! How each trial of an experiment ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::report::markdown::{code, prose, table};
use crate::report::{PAGE, wording};
use crate::results::{Outcome, Results, Verdict};

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub experiment: String,
    /// The run's own.
    pub folder: String,
    pub ignored_keys: Vec<String>,
    pub tests: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub description: Option<String>,
    /// From the run's folder. It is there once the trial has begun.
    pub folder: String,
    pub seed: u64,
    pub link: Option<String>,
    pub outcome: Standing,
    pub reason: String,
    pub seconds: f64,
    pub cases: BTreeMap<Verdict, usize>,
    pub findings: Vec<String>,
}

/// In the order in which they decide the exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Passed,
    NotRun,
    Incomplete,
    Untested,
    Failed,
    Interrupted,
}

impl Standing {
    pub fn name(self) -> &'static str {
        ["passed", "not run", "incomplete", "untested", "failed", "interrupted"][self as usize]
    }

    pub fn exit_status(self) -> u8 {
        let outcome = match self {
            Standing::Passed => Outcome::Passed,
            Standing::NotRun | Standing::Incomplete | Standing::Untested => Outcome::Untested,
            Standing::Failed => Outcome::Failed,
            Standing::Interrupted => Outcome::Interrupted,
        };
        outcome.exit_status()
    }
}

impl Entry {
    pub fn record(&mut self, results: &Results) {
        self.outcome = match results.outcome() {
            Outcome::Passed => Standing::Passed,
            Outcome::Failed => Standing::Failed,
            Outcome::Incomplete => Standing::Incomplete,
            Outcome::Untested => Standing::Untested,
            Outcome::Interrupted => Standing::Interrupted,
        };
        self.reason = results.error.clone().unwrap_or_else(|| wording::headline(results).1);
        self.seconds = results.seconds;
        self.cases = wording::tally(results).into_iter().collect();
        self.findings = Vec::from_iter(results.findings.iter().map(|finding| results.name_of(finding)));
    }
}

impl Summary {
    /// That of the worst trial.
    pub fn standing(&self) -> Standing {
        self.tests.iter().map(|entry| entry.outcome).max().unwrap_or(Standing::NotRun)
    }

    pub fn markdown(&self) -> String {
        let rows = self.tests.iter().map(|entry| {
            let cases = entry.cases.iter().map(|(verdict, count)| format!("{count} {}", verdict.name()));
            let report =
                if entry.cases.is_empty() { String::new() } else { format!("[report]({}/{PAGE})", entry.folder) };
            let (link, cases) = (prose(entry.link.as_deref().unwrap_or_default()), Vec::from_iter(cases).join(", "));
            vec![code(&entry.name), entry.outcome.name().into(), code(&entry.reason), cases, link, report]
        });
        let head = ["Test", "Outcome", "Why", "Cases", "Link", "Details"].map(String::from);
        format!("## {}: {}\n\n{}", code(&self.experiment), self.standing().name(), table(head.into(), rows))
    }
}
