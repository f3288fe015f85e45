//! How every command that judges ends: its files, its text and its exit status.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use margay::report::{self, Terminal};
use margay::results::Results;
use margay_models::Model;

use super::failure::{Failure, unless_closed};

#[derive(Args)]
pub struct Output {
    /// Exit with 1 on warnings too
    #[arg(long)]
    pub strict: bool,
    /// The folder for results.json and counterexamples
    #[arg(long, value_name = "DIR", default_value = "margay-out")]
    pub out: PathBuf,
    /// Print results.json instead of text
    #[arg(long)]
    pub json: bool,
    /// List every case with its verdict and reason
    #[arg(short, long)]
    pub verbose: bool,
}

impl Output {
    /// Comes before the work, so that it does not end with nowhere to put its results.
    pub fn prepare(&self) -> Result<(), Failure> {
        Ok(report::prepare(&self.out)?)
    }

    /// `replay` gives the command that replays a counterexample.
    pub fn conclude(
        &self,
        _model: &Model,
        mut results: Results,
        replay: &dyn Fn(&Path) -> String,
    ) -> Result<u8, Failure> {
        // Whatever goes wrong with the files, the verdicts are still printed.
        let saved = report::save(&self.out, &mut results);
        let mut out = io::BufWriter::new(anstream::stdout().lock());
        let printed = match (self.json, &results.error) {
            (true, _) => out.write_all(results.to_json().as_bytes()),
            (false, Some(_)) => Ok(()),
            (false, None) => {
                let replay = |file: &str| replay(&self.out.join(file));
                Terminal { results: &results, replay: &replay, verbose: self.verbose }.write(&mut out)
            }
        };
        unless_closed(printed.and_then(|()| out.flush()))?;
        saved?;
        match results.error {
            _ if results.interrupted => Err(Failure::Interrupted),
            Some(error) => Err(Failure::Untested(error)),
            None => Ok(results.exit_status(self.strict)),
        }
    }
}
