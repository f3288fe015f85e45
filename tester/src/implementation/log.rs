//! What one start of a program has printed.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// A stretch of the output. It can still be read when the program and its folder are gone.
#[derive(Clone)]
pub struct Log {
    file: Rc<File>,
    stretch: Range<u64>,
}

impl Log {
    /// All that is ever written to the file that comes with it, which is at `name` or else anywhere in the folder.
    pub(super) fn create(folder: &Path, name: Option<PathBuf>) -> io::Result<(Log, File, PathBuf)> {
        // Appending keeps the lines whole if a program opens /dev/stderr anew.
        let (output, path) = match name {
            Some(path) => (File::options().read(true).append(true).create_new(true).open(&path)?, path),
            None => tempfile::Builder::new().prefix("log-").append(true).tempfile_in(folder)?.keep()?,
        };
        Ok((Log { file: output.try_clone()?.into(), stretch: 0..u64::MAX }, output, path))
    }

    pub fn starting_now(&self) -> Log {
        Log { stretch: self.size()..self.stretch.end, ..self.clone() }
    }

    pub fn ending_now(&self) -> Log {
        Log { stretch: self.stretch.start..self.size(), ..self.clone() }
    }

    /// At most so many of its last bytes, and how many come before those.
    pub fn tail(&self, most: u64) -> io::Result<(Vec<u8>, u64)> {
        let end = self.stretch.end.min(self.size());
        let start = self.stretch.start.clamp(end.saturating_sub(most), end);
        let mut bytes = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok((bytes, start.saturating_sub(self.stretch.start)))
    }

    fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }
}
