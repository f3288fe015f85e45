//! The file's text: reading it, and changing it as little as an update needs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use margay_models::nearest;

use super::Names;
use crate::report::{OutputError, write_file};
use crate::results::{Entry, Expectations, Verdict};

const VERDICTS: [Verdict; 3] = [Verdict::Fail, Verdict::Warn, Verdict::Inconclusive];
const MAX_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";
const PREAMBLE: &str = "# Known results, for margay's --expect: a verdict, and the name of a case or a rule.\n\
                        # Put ? before one that shows only in some runs. --update-expect keeps comments.\n\n";

#[derive(Debug, thiserror::Error)]
pub enum ExpectError {
    #[error("there is no {}; add --update-expect to make it", .0.display())]
    Missing(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {mistake}", path.display())]
    Mistake { path: PathBuf, line: usize, mistake: String },
}

#[derive(Clone)]
pub struct ExpectFile {
    pub(super) path: PathBuf,
    /// As it was read, if the file is there.
    original: Option<String>,
    lines: Vec<Line>,
}

#[derive(Clone)]
struct Line {
    text: String,
    listed: Option<Listed>,
}

#[derive(Clone)]
pub(super) struct Listed {
    pub entry: Entry,
    /// It shows only in some runs.
    pub sometimes: bool,
}

impl ExpectFile {
    /// A file that is `to_update` need not be there yet, but has to be writable.
    pub fn read(path: &Path, names: &Names, to_update: bool) -> Result<ExpectFile, ExpectError> {
        let mistake = |line, mistake| ExpectError::Mistake { path: path.into(), line, mistake };
        let original = match read_bytes(path) {
            Ok(bytes) => Some(String::from_utf8(bytes).map_err(|error| {
                let sound = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                mistake(sound.split(|byte| *byte == b'\n').count(), "this is not UTF-8; save the file as that".into())
            })?),
            Err(error) if error.kind() == io::ErrorKind::NotFound && to_update => None,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(ExpectError::Missing(path.into())),
            Err(cause) => return Err(ExpectError::Unreadable { path: path.into(), cause }),
        };
        let text = original.as_deref().unwrap_or(PREAMBLE).trim_start_matches(BYTE_ORDER_MARK);
        // A lone carriage return must not hide the next line in a comment.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = (1..).zip(text.lines()).map(|(number, text)| {
            Ok(Line { text: text.into(), listed: parse(text, names).map_err(|why| mistake(number, why))? })
        });
        Ok(ExpectFile { path: path.into(), lines: lines.collect::<Result<_, _>>()?, original })
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = &Listed> {
        self.lines.iter().filter_map(|line| line.listed.as_ref())
    }

    /// Where an update goes: through a link, to the file itself.
    fn destination(&self) -> PathBuf {
        let dangling = || Some(self.path.parent()?.join(self.path.read_link().ok()?));
        self.path.canonicalize().ok().or_else(dangling).unwrap_or_else(|| self.path.clone())
    }

    pub fn check_writable(&self) -> Result<(), OutputError> {
        let destination = self.destination();
        let mut folders = destination.ancestors().skip(1).map(|folder| folder.join("."));
        let tried = match fs::metadata(&destination) {
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a file")),
            Ok(found) if found.permissions().readonly() => Err(io::Error::other("it is read-only")),
            _ => {
                folders.find(|folder| folder.exists()).map_or(Ok(()), |folder| tempfile::tempfile_in(folder).map(drop))
            }
        };
        tried.map_err(|cause| OutputError::Unwritable { path: self.path.clone(), cause })
    }

    /// Adds the new entries and drops the stale ones. `seen` is all that the run would list.
    pub(super) fn amend(&mut self, Expectations { new, stale, .. }: &Expectations, seen: &[Entry]) {
        self.lines.retain_mut(|line| match line.entry().filter(|entry| stale.contains(entry)) {
            Some(entry) => match seen.iter().find(|seen| seen.name == entry.name) {
                Some(milder) => line.reword(milder.verdict),
                None => line.retire(),
            },
            None => true,
        });
        for entry in new {
            match self.lines.iter_mut().find(|line| line.entry().is_some_and(|old| old.name == entry.name)) {
                Some(line) => _ = line.reword(entry.verdict),
                None => {
                    let listed = Some(Listed { entry: entry.clone(), sometimes: false });
                    self.lines.insert(self.place_for(&entry.name), Line { text: entry.to_string(), listed });
                }
            }
        }
    }

    /// After the entry that sorts just before it. So a sorted file stays sorted, a user's own grouping stays too, and
    /// no comment is parted from the entry below it.
    fn place_for(&self, name: &str) -> usize {
        let named = self.lines.iter().enumerate().filter_map(|(at, line)| Some((line.entry()?.name.as_str(), at)));
        match (named.clone().filter(|(other, _)| *other < name).max(), named.min()) {
            (Some((_, before)), _) => before + 1,
            (None, Some((_, first))) => {
                first - self.lines[..first].iter().rev().take_while(|line| line.is_comment()).count()
            }
            (None, None) => self.lines.len(),
        }
    }

    /// Keeps the file's line endings, and leaves it alone if no line has changed.
    pub(super) fn write(&self, changed: bool) -> Result<(), OutputError> {
        if self.original.is_some() && !changed {
            return Ok(());
        }
        let original = self.original.as_deref().unwrap_or_default();
        let start = if original.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let ending = if original.contains("\r\n") { "\r\n" } else { "\n" };
        let text =
            String::from_iter([start].into_iter().chain(self.lines.iter().flat_map(|line| [&line.text, ending])));
        write_file(&self.destination(), text.as_bytes())
    }
}

impl Line {
    fn entry(&self) -> Option<&Entry> {
        self.listed.as_ref().map(|listed| &listed.entry)
    }

    fn is_comment(&self) -> bool {
        self.text.trim_start().starts_with('#')
    }

    /// Returns that the line stays.
    fn reword(&mut self, verdict: Verdict) -> bool {
        if let Some(Listed { entry, .. }) = &mut self.listed
            && let Some(at) = self.text.to_ascii_lowercase().find(entry.verdict.name())
        {
            self.text.replace_range(at..at + entry.verdict.name().len(), verdict.name());
            entry.verdict = verdict;
        }
        true
    }

    /// Returns whether the line stays, as a comment, for the sake of the user's words on it.
    fn retire(&mut self) -> bool {
        let has_comment = self.text.contains('#');
        *self = Line { text: format!("# no longer seen: {}", self.text.trim()), listed: None };
        has_comment
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_BYTES => Ok(bytes),
        _ => Err(io::Error::other(format!("it is larger than the limit of {MAX_BYTES} bytes"))),
    }
}

fn parse(line: &str, names: &Names) -> Result<Option<Listed>, String> {
    let content = line.split('#').next().unwrap_or_default().trim();
    let sometimes = content.starts_with('?');
    let mut words = content.trim_start_matches('?').split_whitespace();
    let Some(first) = words.next() else {
        return if sometimes { Err("a verdict and a name have to follow the ?".into()) } else { Ok(None) };
    };
    // No name is this long, and the file may be any at all.
    let clip = |word: &str| String::from_iter(word.chars().take(120));
    let verdict = VERDICTS.into_iter().find(|verdict| verdict.name().eq_ignore_ascii_case(first)).ok_or_else(|| {
        let first = clip(first);
        match nearest(&first, VERDICTS.map(Verdict::name)) {
            Some(word) => format!("`{first}` is not a verdict; did you mean `{word}`?"),
            None => format!("a line starts with `fail`, `warn` or `inconclusive`, and not with `{first}`"),
        }
    })?;
    let name = clip(words.next().ok_or_else(|| format!("the name of a case or a rule has to follow `{first}`"))?);
    if !names.knows(&name) {
        let hint = names.nearest(&name).map(|name| format!("did you mean `{name}`?"));
        let hint = hint.unwrap_or_else(|| "`margay list` shows the names".into());
        return Err(format!("there is no case or rule `{name}`; {hint}"));
    }
    match words.next() {
        Some(extra) => Err(format!("`{}` follows the name; start a comment with #", clip(extra))),
        None => Ok(Some(Listed { entry: Entry { name, verdict }, sometimes })),
    }
}
