//! The files of a run: `results.json`, the reports, and the counterexamples and evidence that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::folder::{Folder, OutputError};
use super::{Setting, junit, page, summary};
use crate::results::{self, Attachment, Results};

pub const PAGE: &str = "report.html";
const JUNIT: &str = "junit.xml";
const SUMMARY: &str = "summary.md";
const COUNTEREXAMPLES: &str = "counterexamples";
const SUBFOLDERS: [&str; 2] = [COUNTEREXAMPLES, "evidence"];

fn open(path: &Path) -> Result<Folder, OutputError> {
    let mut folder = Folder::open(path, "results")?;
    // It is often copied without its manifest.
    folder.adopt(results::FILE_NAME, |bytes| serde_json::from_slice::<Results>(bytes).is_ok());
    Ok(folder)
}

/// Makes the folder and tries it, so that a run does not end with nowhere to put its results.
pub fn prepare(path: &Path) -> Result<(), OutputError> {
    let mut folder = open(path)?;
    folder.check_writable()?;
    [results::FILE_NAME, JUNIT, SUMMARY, PAGE].iter().try_for_each(|name| folder.check(name, None))?;
    SUBFOLDERS.iter().try_for_each(|name| folder.check_subfolder(name))?;
    // Should this run not get to its end, CI must not publish the last one's verdicts for it.
    [JUNIT, SUMMARY].iter().try_for_each(|name| folder.remove(name))
}

/// Writes everything in place of the last run's files, and records in the results where each file went.
///
/// `inputs` are the files that the run read. If the last run wrote one of them, the user is working through that
/// run's findings, and so its counterexamples and evidence stay.
pub fn save(results: &mut Results, setting: Setting, inputs: &[PathBuf]) -> Result<(), OutputError> {
    let mut folder = open(setting.folder)?;
    let inputs = BTreeSet::from_iter(inputs.iter().filter_map(|input| input.canonicalize().ok()));
    let root = setting.folder.join(".").canonicalize().unwrap_or_default();
    let revisits = inputs.iter().any(|input| SUBFOLDERS.iter().any(|name| input.starts_with(root.join(name))));
    let cleared = if revisits { Ok(()) } else { folder.clear() };

    // Where the fault lies with a subfolder, no other name would help, and the write reports it.
    let is_absent = |name: &str| root.join(name).symlink_metadata().is_err();
    let is_free = |name: &str, bytes: &[u8]| {
        !inputs.contains(&root.join(name)) && (is_absent(name) || folder.check(name, Some(bytes)).is_ok())
    };
    let attachments = place(results, is_free);
    let reports = [
        (results::FILE_NAME, results.to_json()),
        (JUNIT, junit::render(results, setting)),
        (SUMMARY, summary::render(results, setting)),
        (PAGE, page::render(results, setting)),
    ];
    let attachments = attachments.iter().map(|Attachment { path, bytes }| (path.as_str(), &bytes[..]));
    let files = Vec::from_iter(attachments.chain(reports.iter().map(|(name, text)| (*name, text.as_bytes()))));
    folder.write(&files).and(cleared)
}

/// Takes the counterexamples and the evidence out of the results, and gives each a path that is free.
fn place(results: &mut Results, is_free: impl Fn(&str, &[u8]) -> bool) -> Vec<Attachment> {
    let (mut placed, mut taken) = (Vec::new(), BTreeSet::new());
    let mut place = |wanted: &str, bytes: Vec<u8>| {
        let (stem, extension) = wanted.rsplit_once('.').unwrap_or((wanted, ""));
        let (mut path, mut count) = (wanted.to_owned(), 1);
        while !is_free(&path, &bytes) || !taken.insert(path.clone()) {
            count += 1;
            path = format!("{stem}.{count}.{extension}");
        }
        placed.push(Attachment { path: path.clone(), bytes });
        path
    };
    for finding in &mut results.findings {
        if let Some(scenario) = finding.scenario.take() {
            let wanted = format!("{COUNTEREXAMPLES}/{}.vsm", scenario.name);
            finding.counterexample = Some(place(&wanted, scenario.text.into()));
        }
    }
    let mut moves = BTreeMap::new();
    for Attachment { path, bytes } in results.attachments.drain(..) {
        moves.entry(path).or_insert_with_key(|path| place(path, bytes));
    }
    let of_cases = results.cases.iter_mut().flat_map(|case| &mut case.evidence);
    let evidence = results.findings.iter_mut().map(|finding| &mut finding.evidence).chain(of_cases);
    for path in evidence.flat_map(|evidence| evidence.paths_mut()) {
        if let Some(moved) = moves.get(path) {
            path.clone_from(moved);
        }
    }
    placed
}
