//! `results.json` and the counterexamples.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::results::Results;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct OutputError {
    path: PathBuf,
    cause: io::Error,
}

/// Makes the folder and tries it, so that a run does not end with nowhere to put its results.
pub fn prepare(folder: &Path) -> Result<(), OutputError> {
    let tried = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    tried.map(drop).map_err(|cause| OutputError { path: folder.into(), cause })
}

/// Writes each finding's counterexample, records where, and writes the results.
pub fn save(folder: &Path, results: &mut Results) -> Result<(), OutputError> {
    for finding in &mut results.findings {
        if let Some(scenario) = finding.scenario.take() {
            let file = format!("counterexamples/{}.vsm", scenario.name);
            replace(&folder.join(&file), |out| out.write_all(scenario.text.as_bytes()))?;
            finding.counterexample = Some(file);
        }
    }
    replace(&folder.join("results.json"), |out| {
        serde_json::to_writer_pretty(&mut *out, results)?;
        out.write_all(b"\n")
    })
}

/// A reader sees the old file or the new one, never a part.
fn replace(path: &Path, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<(), OutputError> {
    let replaced = || {
        let (mut bytes, partial) = (Vec::new(), path.with_extension(format!("{}.partial", std::process::id())));
        write(&mut bytes)?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(&partial, bytes).and_then(|()| std::fs::rename(&partial, path)).inspect_err(|_| {
            let _ = std::fs::remove_file(&partial);
        })
    };
    replaced().map_err(|cause| OutputError { path: path.into(), cause })
}
