//! `margay check`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use margay::check::{Checked, Checker, DEFAULT_MEMORY};
use margay::protocol::ProtocolError;
use margay::results::Results;
use margay_models::{DEFAULT_PROTOCOL, Model, Source};
use margay_shims::capture::{KeyLog, Lines};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::arguments::Models;
use super::failure::Failure;
use super::output::Output;

#[derive(Args)]
pub struct Check {
    /// A pcap or pcapng file, gzipped or not, or - for standard input
    capture: PathBuf,
    /// The TLS secrets, as SSLKEYLOGFILE gives them; may be repeated [default: those in the capture]
    #[arg(long = "keylog", value_name = "FILE")]
    keylogs: Vec<PathBuf>,
    /// The memory for keys and open connections; each MB holds about ten connections
    #[arg(long, value_name = "MB", default_value_t = (DEFAULT_MEMORY >> 20) as u32)]
    memory: u32,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    model: Models,
}

/// Ends where a signal has come.
struct Interruptible<'a, R>(R, &'a AtomicBool);

impl<R: Read> Read for Interruptible<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.load(Ordering::Relaxed) { Ok(0) } else { self.0.read(buffer) }
    }
}

pub fn check(arguments: &Check) -> Result<u8, Failure> {
    let (path, mut keys) = (&arguments.capture, KeyLog::default());
    let model = Model::load(Source::read_all(&arguments.model.paths)?)?;
    if model.protocol != DEFAULT_PROTOCOL {
        return Err(Failure::Usage(format!("only QUIC can be checked, and the model is of {}", model.protocol)));
    }
    let mut checker = Checker::new(model).map_err(ProtocolError::from)?;
    checker.memory = (arguments.memory as usize) << 20;
    // Freeing it piece by piece would only delay the exit.
    std::mem::forget(checker.model().clone());
    let notes = arguments.keylogs.iter().map(|path| read_keys(path, &mut keys)).collect::<Result<Vec<_>, _>>()?;
    let is_piped = path == Path::new("-");
    let open = || -> Result<Box<dyn Read>, Failure> {
        Ok(if is_piped { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(|e| unreadable(path, e))?) })
    };
    let input = open()?;
    arguments.output.prepare(checker.model())?;

    let stopped = interruption().map_err(|error| Failure::Untested(format!("cannot catch signals: {error}")))?;
    let mut read = |input| checker.check(Interruptible(input, &stopped), &mut keys).map_err(|e| unreadable(path, e));
    let mut results = match read(input)? {
        Checked { has_late_secrets: true, .. } if !is_piped && path.is_file() && !stopped.load(Ordering::Relaxed) => {
            read(open()?)?.results
        }
        Checked { mut results, has_late_secrets } => {
            let advice = "The capture's secrets come after its packets; save it, and check the file.";
            results.notes.extend(has_late_secrets.then(|| advice.into()));
            results
        }
    };
    results.notes.extend(notes.into_iter().flatten());
    let target = if is_piped { "standard input".into() } else { path.display().to_string() };
    let results = Results { target, interrupted: stopped.load(Ordering::Relaxed), ..results };
    arguments.output.conclude(checker.model(), results, &|_| String::new())
}

/// Returns a note on any line that was passed over. No message quotes the file.
fn read_keys(path: &Path, keys: &mut KeyLog) -> Result<Option<String>, Failure> {
    let lines = File::open(path).and_then(|file| keys.read(BufReader::new(file))).map_err(|e| unreadable(path, e))?;
    let form = "a label, a client's random and a secret, as SSLKEYLOGFILE gives them";
    match lines {
        Lines { sound: 0, first_unsound: Some(line) } => {
            Err(Failure::Usage(format!("{}:{line}: this is no key log; a line of one is {form}", path.display())))
        }
        Lines { first_unsound, .. } => Ok(first_unsound
            .map(|line| format!("Passed over line {line} of {}, and any other that is not {form}.", path.display()))),
    }
}

fn unreadable(path: &Path, error: impl std::error::Error) -> Failure {
    Failure::Usage(format!("cannot read {}: {error}", path.display()))
}

/// A second signal ends margay at once, since a pipe may have nothing to wake it with.
fn interruption() -> io::Result<Arc<AtomicBool>> {
    let stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 130, stopped.clone())?;
        signal_hook::flag::register(signal, stopped.clone())?;
    }
    Ok(stopped)
}
