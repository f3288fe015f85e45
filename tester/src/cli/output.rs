//! How every command that judges ends: its files, its text and its exit status.

use std::cell::OnceCell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use margay::expect::{self, ExpectFile, Names};
use margay::report::{self, Setting, Terminal, printable};
use margay::results::Results;
use margay_models::Model;

use super::failure::{Failure, unless_closed};

#[derive(Args, Default)]
pub struct Output {
    /// Exit with 1 on warnings too
    #[arg(long)]
    pub strict: bool,
    /// A file of known results, so that only new ones fail the run
    #[arg(long, value_name = "FILE")]
    pub expect: Option<PathBuf>,
    /// Make or change that file, to list what this run finds
    #[arg(long, requires = "expect")]
    pub update_expect: bool,
    /// The folder for results.json, report.html, junit.xml, summary.md, counterexamples and evidence
    #[arg(long, value_name = "DIR", default_value = "margay-out")]
    pub out: PathBuf,
    /// Print results.json instead of text
    #[arg(long)]
    pub json: bool,
    /// List every case with its verdict and reason, and show known findings too
    #[arg(short, long)]
    pub verbose: bool,
    /// Print nothing.
    #[arg(skip)]
    quiet: bool,
    /// Read before the run.
    #[arg(skip)]
    expected: OnceCell<(ExpectFile, Names)>,
}

impl Output {
    pub fn to(out: PathBuf, strict: bool, quiet: bool) -> Output {
        Output { out, strict, quiet, ..Output::default() }
    }

    /// Comes before the work, so that it does not end with nowhere to put its results.
    pub fn prepare(&self, model: &Model) -> Result<(), Failure> {
        // The folder comes first, so that the last run's verdicts are not published for one that stops here.
        report::prepare(&self.out)?;
        if let Some(path) = &self.expect {
            let names = Names::of(model);
            let file = ExpectFile::read(path, &names, self.update_expect)?;
            self.update_expect.then(|| file.check_writable()).transpose()?;
            self.expected.get_or_init(|| (file, names));
        }
        Ok(())
    }

    /// `replay` gives the command that replays a counterexample.
    pub fn conclude(&self, model: &Model, results: Results, replay: &dyn Fn(&Path) -> String) -> Result<u8, Failure> {
        let finished = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let mut results = Results { finished, strict: self.strict, ..results };
        let setting = Setting { folder: &self.out, protocol: &model.protocol, replay };
        let capture = results.capture.then_some(&results.target);
        let inputs = Vec::from_iter(model.files.iter().map(|file| &file.name).chain(capture).map(PathBuf::from));

        // Whatever goes wrong with the files, the verdicts are still printed.
        let compared = self.compare(&mut results);
        let saved = report::save(&mut results, setting, &inputs);
        unless_closed(self.print(&results, setting, saved.is_ok()))?;
        compared?;
        saved?;
        match results.error {
            _ if results.interrupted => Err(Failure::Interrupted),
            Some(error) => Err(Failure::Untested(error)),
            None => Ok(results.outcome().exit_status()),
        }
    }

    fn compare(&self, results: &mut Results) -> Result<(), Failure> {
        let Some((path, (file, names))) = self.expect.as_ref().zip(self.expected.get()) else { return Ok(()) };
        // An update has to keep what was written in the file during a long run.
        let file = if self.update_expect { ExpectFile::read(path, names, true)? } else { file.clone() };
        expect::judge(results, file, names, self.update_expect)?;
        if let Some(expectations) = results.expectations.as_ref().filter(|found| self.update_expect && !found.updated) {
            let why = if results.interrupted { "was interrupted" } else { "tested nothing" };
            results.notes.push(format!("{} was not updated, since the run {why}.", expectations.file));
        }
        Ok(())
    }

    fn print(&self, results: &Results, setting: Setting, saved: bool) -> io::Result<()> {
        let mut out = io::BufWriter::new(anstream::stdout().lock());
        if self.json {
            out.write_all(results.to_json().as_bytes())?;
        } else if !self.quiet {
            Terminal { results, setting, verbose: self.verbose }.write(&mut out)?;
            if saved && results.error.is_none() {
                writeln!(out, "report: {}", printable(&self.out.join(report::PAGE).to_string_lossy()))?;
            }
        }
        out.flush()
    }
}
