//! A mistake in a model, with its place and a way to mend it.

use std::ops::Range;
use std::sync::Arc;

use crate::Source;

/// A mistake in a model file.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}:{line}:{column}: {message}", file.name)]
pub struct Diagnostic {
    pub file: Arc<Source>,
    /// Byte offsets into the file's text.
    pub range: Range<usize>,
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub hint: String,
}

/// A stretch of one of the model's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The line and column where the span starts, both from 1.
    pub fn position(self, files: &[Arc<Source>]) -> (usize, usize) {
        let before = &files[self.file as usize].text[..self.start as usize];
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    pub(crate) fn mistake(self, message: impl Into<String>, hint: impl Into<String>) -> Mistake {
        Mistake { span: self, message: message.into(), hint: hint.into() }
    }
}

/// A diagnostic that has not yet been joined to its file.
#[derive(Debug)]
pub(crate) struct Mistake {
    span: Span,
    message: String,
    hint: String,
}

impl Mistake {
    pub(crate) fn locate(self, files: &[Arc<Source>]) -> Diagnostic {
        let (line, column) = self.span.position(files);
        let file = files[self.span.file as usize].clone();
        Diagnostic { file, range: self.span.range(), line, column, message: self.message, hint: self.hint }
    }
}

pub(crate) type Checked<T> = Result<T, Mistake>;

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= candidate.len())
        .map(|candidate| (strsim::damerau_levenshtein(&word.to_lowercase(), &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3))
        .min()
        .map(|(_, candidate)| candidate)
}

/// A hint for an unknown name: the nearest known one, or else a few of them.
pub(crate) fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<&str> = known.into_iter().collect();
    known.sort_unstable();
    match nearest(word, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() || known.len() > 16 => "declare it, or check the spelling".into(),
        None => format!("choose from: {}", known.join(", ")),
    }
}
