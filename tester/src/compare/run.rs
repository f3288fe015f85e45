//! The results of an earlier run, read back. Anyone may have written them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;

use crate::results::{FILE_NAME, FORMAT, Results};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{} holds no {FILE_NAME}; give a folder that a run's --out named", .0.display())]
    Missing(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is damaged, or is not margay's: {cause}", path.display())]
    Damaged { path: PathBuf, cause: serde_json::Error },
    #[error("{} is in format {format}, and this margay reads format {FORMAT}; use the margay that wrote it, or a newer one", path.display())]
    OtherFormat { path: PathBuf, format: u64 },
}

pub struct Run {
    /// As the user spelled it.
    pub path: PathBuf,
    pub results: Results,
}

/// All that every format has.
#[derive(Deserialize)]
struct Versioned {
    format: u64,
}

impl Run {
    /// From a run's folder, or from the file itself.
    pub fn read(given: &Path) -> Result<Run, ReadError> {
        let path = if given.is_dir() { given.join(FILE_NAME) } else { given.into() };
        let bytes = fs::metadata(&path).and_then(|found| match found.is_file() && found.len() <= MAX_BYTES {
            true => fs::read(&path),
            false => Err(io::Error::other(format!("it is not a file of at most {} MiB", MAX_BYTES >> 20))),
        });
        let bytes = bytes.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound if given.is_dir() => ReadError::Missing(given.into()),
            _ => ReadError::Unreadable { path: path.clone(), cause },
        })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged = |cause| ReadError::Damaged { path: path.clone(), cause };
        match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format {
            format if format != u64::from(FORMAT) => Err(ReadError::OtherFormat { path, format }),
            _ => Ok(Run { path: given.into(), results: serde_json::from_slice(json).map_err(damaged)? }),
        }
    }
}
