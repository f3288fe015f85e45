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

#[derive(Args)]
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
    #[arg(skip)]
    names: OnceCell<Names>,
}

impl Output {
    /// Comes before the work, so that it does not end with nowhere to put its results.
    pub fn prepare(&self, model: &Model) -> Result<(), Failure> {
        // The folder comes first, so that the last run's verdicts are not published for one that stops here.
        report::prepare(&self.out)?;
        match self.read_expected(model)? {
            Some((file, _)) if self.update_expect => Ok(file.check_writable()?),
            _ => Ok(()),
        }
    }

    fn read_expected(&self, model: &Model) -> Result<Option<(ExpectFile, &Names)>, Failure> {
        let Some(path) = &self.expect else { return Ok(None) };
        let names = self.names.get_or_init(|| Names::of(model));
        Ok(Some((ExpectFile::read(path, names, self.update_expect)?, names)))
    }

    /// `replay` gives the command that replays a counterexample.
    pub fn conclude(&self, model: &Model, results: Results, replay: &dyn Fn(&Path) -> String) -> Result<u8, Failure> {
        let finished = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let mut results = Results { finished, strict: self.strict, ..results };
        let setting = Setting { folder: &self.out, protocol: &model.protocol, replay };
        let capture = results.capture.then_some(&results.target);
        let inputs = Vec::from_iter(model.files.iter().map(|file| &file.name).chain(capture).map(PathBuf::from));

        // Whatever goes wrong with the files, the verdicts are still printed.
        let compared = self.compare(model, &mut results);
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

    /// Reads the file afresh, so that an update keeps what was written in it during a long run.
    fn compare(&self, model: &Model, results: &mut Results) -> Result<(), Failure> {
        let Some((file, names)) = self.read_expected(model)? else { return Ok(()) };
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
        } else {
            Terminal { results, setting, verbose: self.verbose }.write(&mut out)?;
            if saved && results.error.is_none() {
                writeln!(out, "report: {}", printable(&self.out.join(report::PAGE).to_string_lossy()))?;
            }
        }
        out.flush()
    }
}
