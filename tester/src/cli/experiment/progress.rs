//! The folder of a run, and the summary in it, which is kept current.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use margay::compare::{Comparison, Run, View};
use margay::experiment::{Entry, Plan, Standing, Summary};
use margay::report::{OutputError, printable, write_file};
use margay::results::{FORMAT, to_json};

use super::Experiment;
use super::preview::spell_link;
use crate::cli::compare;
use crate::cli::failure::{Failure, unless_closed};

const SUMMARY: &str = "summary.md";
const MAX_FILE_NAME: usize = 80;

pub struct Progress {
    folder: PathBuf,
    summary: Summary,
    runs: Vec<Run>,
}

/// One plain part of a path, whatever the name holds.
pub fn file_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name = format!("{:.MAX_FILE_NAME$}", Vec::from_iter(words).join("-"));
    if name.is_empty() { "unnamed".into() } else { name }
}

/// Named after the time, and new.
fn new_folder(parent: &Path) -> io::Result<PathBuf> {
    std::fs::create_dir_all(parent)?;
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "-");
    let (mut folder, mut count) = (parent.join(&time), 1);
    while let Err(error) = std::fs::create_dir(&folder) {
        if error.kind() != io::ErrorKind::AlreadyExists {
            return Err(error);
        }
        count += 1;
        folder = parent.join(format!("{time}.{count}"));
    }
    Ok(folder)
}

impl Progress {
    pub fn begin(arguments: &Experiment, plan: &Plan) -> Result<Progress, Failure> {
        let parent = arguments.out.as_deref().or(plan.output.as_deref()).unwrap_or("margay-out".as_ref());
        let folder = new_folder(parent).map_err(|cause| OutputError::Unwritable { path: parent.into(), cause })?;
        let digits = plan.trials.len().to_string().len();
        let tests = plan.trials.iter().zip(1..).map(|(trial, number)| Entry {
            name: trial.name.clone(),
            description: trial.description.clone(),
            folder: format!("{number:0digits$}-{}", file_name(&trial.name)),
            seed: arguments.seed_of(trial),
            link: trial.link.as_ref().map(spell_link),
            outcome: Standing::NotRun,
            reason: "the run stopped before it".into(),
            seconds: 0.0,
            cases: Default::default(),
            findings: Vec::new(),
        });
        let summary = Summary {
            format: FORMAT,
            experiment: arguments.file.display().to_string(),
            folder: folder.display().to_string(),
            ignored_keys: plan.ignored.clone(),
            tests: tests.collect(),
        };
        let progress = Progress { folder, summary, runs: Vec::new() };
        progress.save().map(|()| progress)
    }

    pub fn folder_of(&self, at: usize) -> PathBuf {
        self.folder.join(&self.summary.tests[at].folder)
    }

    /// One trial's trouble does not keep the others from running.
    pub fn record(&mut self, at: usize, ended: Result<(), Failure>) -> Result<Standing, Failure> {
        let run = Run::read(&self.folder_of(at));
        let entry = &mut self.summary.tests[at];
        if let Ok(mut run) = run {
            entry.record(&run.results);
            // The name of its column.
            (run.path, run.results.implementation) = (entry.folder.clone().into(), Some(entry.name.clone()));
            self.runs.push(run);
        }
        match ended {
            Ok(()) => {}
            Err(Failure::Interrupted) if entry.outcome == Standing::Interrupted => {}
            Err(Failure::Interrupted) => {
                (entry.outcome, entry.reason) = (Standing::Interrupted, "it has no results".into())
            }
            Err(Failure::Usage(why) | Failure::Untested(why)) => {
                (entry.outcome, entry.reason) = (entry.outcome.max(Standing::Untested), why);
            }
            Err(other) => return Err(other),
        }
        let standing = entry.outcome;
        self.save().map(|()| standing)
    }

    fn save(&self) -> Result<(), Failure> {
        write_file(&self.folder.join("summary.json"), to_json(&self.summary).as_bytes())?;
        Ok(write_file(&self.folder.join(SUMMARY), self.summary.markdown().as_bytes())?)
    }

    /// Returns the exit status.
    pub fn end(self, json: bool) -> Result<u8, Failure> {
        if !self.runs.is_empty() {
            compare::save(&View::matrix(&Comparison::of(&self.runs), false), &self.folder)?;
        }
        let lines = self.summary.tests.iter().map(|Entry { outcome, name, reason, .. }| {
            printable(&format!("{:<12}{name}: {reason}", outcome.name())) + "\n"
        });
        let path = printable(&self.folder.join(SUMMARY).to_string_lossy());
        let text =
            if json { to_json(&self.summary) } else { format!("\n{}summary: {path}\n", String::from_iter(lines)) };
        unless_closed(anstream::stdout().write_all(text.as_bytes()))?;
        Ok(self.summary.standing().exit_status())
    }
}
