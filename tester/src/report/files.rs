//! `results.json` and the counterexamples.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::results::Results;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct OutputError {
    path: PathBuf,
    cause: io::Error,
}

/// Makes the folder and tries it, so that a run does not end with nowhere to put its results.
pub fn prepare(folder: &Path) -> Result<(), OutputError> {
    let tried = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    tried.map(drop).map_err(|cause| OutputError { path: folder.into(), cause })
}

/// Writes each finding's counterexample, records where, and writes the results.
pub fn save(folder: &Path, results: &mut Results) -> Result<(), OutputError> {
    for finding in &mut results.findings {
        if let Some(scenario) = finding.scenario.take() {
            let file = format!("counterexamples/{}.vsm", scenario.name);
            write_file(&folder.join(&file), scenario.text.as_bytes())?;
            finding.counterexample = Some(file);
        }
    }
    for attachment in std::mem::take(&mut results.attachments) {
        write_file(&folder.join(attachment.path), &attachment.bytes)?;
    }
    write_file(&folder.join("results.json"), results.to_json().as_bytes())
}

/// Makes the file's folder if need be. A reader sees the old file or the new one, never a part.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<(), OutputError> {
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&partial, bytes));
    written.and_then(|()| fs::rename(&partial, path)).map_err(|cause| {
        let _ = fs::remove_file(&partial);
        OutputError { path: path.into(), cause }
    })
}
