//! Which files make up a model: the built-in ones, and those that a user adds or replaces.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};

use crate::syntax::{self, ast};
use crate::{Diagnostic, Model, check};

/// The largest model file that is read.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

pub const DEFAULT_PROTOCOL: &str = "quic";

static BUILT_IN: [(&str, Dir<'static>); 2] =
    [("quic", include_dir!("$CARGO_MANIFEST_DIR/quic")), ("minip", include_dir!("$CARGO_MANIFEST_DIR/minip"))];

/// The text of one model file.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is larger than the limit of {MAX_FILE_BYTES} bytes for a model file", .0.display())]
    TooLarge(PathBuf),
    #[error("{} holds no .vsm file", .0.display())]
    Empty(PathBuf),
    #[error(transparent)]
    Mistake(#[from] Diagnostic),
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Source {
        Source { name: name.into(), text: text.trim_start_matches('\u{feff}').to_owned() }
    }

    /// The built-in files of a protocol, each named by its path in margay's repository.
    pub fn built_in(protocol: &str) -> Vec<Source> {
        let mut sources = Vec::new();
        let mut folders: Vec<&Dir> =
            BUILT_IN.iter().filter(|(name, _)| *name == protocol).map(|(_, dir)| dir).collect();
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            for file in folder.files().filter(|file| file.path().extension().is_some_and(|e| e == "vsm")) {
                let name = format!("models/{protocol}/{}", file.path().display());
                sources.push(Source::new(name, &String::from_utf8_lossy(file.contents())));
            }
        }
        sources.sort_by(|a, b| a.name.cmp(&b.name));
        sources
    }

    /// Reads each file, and every `.vsm` file below each folder.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>, LoadError> {
        let mut sources = Vec::new();
        for path in paths {
            let before = sources.len();
            let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|e| e.depth() == 0 || !e.file_name().as_encoded_bytes().starts_with(b".")) {
                let entry = entry.map_err(|error| LoadError::Unreadable {
                    path: error.path().unwrap_or(path).to_owned(),
                    cause: error.into_io_error().unwrap_or_else(|| io::Error::other("its links form a loop")),
                })?;
                let wanted = entry.depth() == 0 || entry.path().extension().is_some_and(|e| e == "vsm");
                if wanted && !entry.file_type().is_dir() {
                    sources.push(Source::read(entry.path())?);
                }
            }
            if sources.len() == before {
                return Err(LoadError::Empty(path.clone()));
            }
        }
        Ok(sources)
    }

    pub fn read(path: &Path) -> Result<Source, LoadError> {
        let unreadable = |cause| LoadError::Unreadable { path: path.to_owned(), cause };
        let mut file = std::fs::File::open(path).map_err(unreadable)?.take(MAX_FILE_BYTES + 1);
        let mut text = String::new();
        let read = file.read_to_string(&mut text);
        if file.limit() == 0 {
            return Err(LoadError::TooLarge(path.to_owned()));
        }
        read.map_err(unreadable)?;
        Ok(Source::new(path.display().to_string(), &text))
    }
}

impl Model {
    /// Loads `own` on top of the built-in model of the protocol that its `module` lines name (QUIC if they name
    /// none). A file replaces the built-in one that has the same `module` line.
    pub fn load(own: Vec<Source>) -> Result<Model, Diagnostic> {
        Model::load_or(DEFAULT_PROTOCOL, own)
    }

    /// Like `load`, with another protocol for files that name none.
    pub fn load_or(default: &str, own: Vec<Source>) -> Result<Model, Diagnostic> {
        let mut files: Vec<Arc<Source>> = own.into_iter().map(Arc::new).collect();
        let mut own = (0..files.len()).map(|index| parse(&files, index)).collect::<Result<Vec<_>, _>>()?;
        let protocol = protocol_of(&own, &files)?.unwrap_or_else(|| default.into());

        let mut parsed = Vec::new();
        for source in Source::built_in(&protocol) {
            files.push(Arc::new(source));
            let file = parse(&files, files.len() - 1)?;
            let replacement = own.iter().position(|other| other.module_path() == file.module_path());
            parsed.push(replacement.map_or(file, |index| own.remove(index)));
        }
        parsed.append(&mut own);
        check::model(protocol, &parsed, &files).map_err(|mistake| mistake.locate(&files))
    }
}

/// One of the files beside a built-in model.
pub(crate) fn built_in_text(protocol: &str, path: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(name, _)| *name == protocol)?.1.get_file(path)?.contents_utf8()
}

fn parse(files: &[Arc<Source>], index: usize) -> Result<ast::File, Diagnostic> {
    syntax::parse(index as u32, &files[index].text).map_err(|mistake| mistake.locate(files))
}

fn protocol_of(own: &[ast::File], files: &[Arc<Source>]) -> Result<Option<String>, Diagnostic> {
    let mut named = own.iter().filter_map(|file| file.module.first());
    let Some(first) = named.next() else { return Ok(None) };
    match named.find(|other| other.text != first.text) {
        None => Ok(Some(first.text.clone())),
        Some(other) => {
            let message = format!("this file models `{}`, but another models `{}`", other.text, first.text);
            Err(other.span.mistake(message, "load one protocol at a time").locate(files))
        }
    }
}
