//! Why a command could not do its work, printed once.

use std::io::{self, Write};

use margay::compare::ReadError;
use margay::compose::BedError;
use margay::expect::ExpectError;
use margay::experiment::Mistake;
use margay::implementation::ImplementationError;
use margay::protocol::ProtocolError;
use margay::report::{OutputError, printable};
use margay::target::TargetError;
use margay_models::{Diagnostic, LoadError};
use miette::{GraphicalReportHandler, LabeledSpan, MietteDiagnostic, NamedSource, Report};

/// A source line longer than this is not shown.
const MAX_SHOWN_LINE: usize = 400;

pub enum Failure {
    /// Bad usage or configuration.
    Usage(String),
    Model(Box<Diagnostic>),
    /// Nothing could be tested.
    Untested(String),
    Interrupted,
    Output(io::Error),
}

macro_rules! usage_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Failure {
                Failure::Usage(error.to_string())
            }
        }
    )*};
}

usage_from!(ImplementationError, ProtocolError, TargetError, OutputError, ExpectError, ReadError, Mistake);

impl From<BedError> for Failure {
    fn from(error: BedError) -> Failure {
        Failure::Untested(error.to_string())
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure::Model(diagnostic.into())
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Failure {
        match error {
            LoadError::Mistake(diagnostic) => diagnostic.into(),
            other => Failure::Usage(other.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

impl Failure {
    /// Prints the failure, and returns the exit status.
    pub fn report(self) -> u8 {
        let line = |text: &str| format!("error: {}\n", printable(text));
        let (status, text) = match self {
            Failure::Usage(message) => (2, line(&message)),
            Failure::Model(diagnostic) => (2, line(&diagnostic.to_string()) + &excerpt(&diagnostic)),
            Failure::Untested(message) => (3, line(&message)),
            Failure::Interrupted => (130, line("interrupted")),
            // The reader has all that it wanted.
            Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => (0, String::new()),
            Failure::Output(error) => (2, line(&format!("cannot write the output: {error}"))),
        };
        let _ = anstream::stderr().write_all(text.as_bytes());
        status
    }
}

/// The place of a mistake in its file, and the hint.
fn excerpt(diagnostic: &Diagnostic) -> String {
    let Diagnostic { file, range, hint, .. } = diagnostic;
    let mut shown = MietteDiagnostic::new("").with_help(printable(hint));
    // Each byte stays in its place, so that the range still fits.
    let visible = |c: char| if c.is_control() && !"\n\r\t".contains(c) { "?".repeat(c.len_utf8()) } else { c.into() };
    let text: String = file.text.chars().map(visible).collect();
    if text.lines().all(|line| line.len() <= MAX_SHOWN_LINE) {
        shown = shown.with_label(LabeledSpan::underline(range.clone()));
    }
    let report = Report::new(shown).with_source_code(NamedSource::new(printable(&file.name), text));
    let mut rendered = String::new();
    let _ = GraphicalReportHandler::new().with_width(120).render_report(&mut rendered, report.as_ref());
    // Its first line would only repeat ours.
    rendered.split_once('\n').map_or_else(String::new, |(_, rest)| rest.into())
}

/// A reader that has gone away must not change the exit status of a judgement.
pub fn unless_closed(printed: io::Result<()>) -> Result<(), Failure> {
    printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) })
}
