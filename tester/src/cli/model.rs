//! `margay model`, and loading the model for any command.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use margay::protocol::TESTER;
use margay_models::{Model, Source, examples};

use super::Failure;
use super::arguments::ModelCommand;

pub fn load(paths: &[PathBuf]) -> Result<Arc<Model>, Failure> {
    Ok(Arc::new(Model::load(Source::read_all(paths)?)?))
}

pub fn run(command: &ModelCommand) -> Result<u8, Failure> {
    match command {
        ModelCommand::Check(model) => check(&load(&model.paths)?),
    }
}

fn check(model: &Arc<Model>) -> Result<u8, Failure> {
    margay::protocol::check_fit(model)?;
    examples::run(model)?;
    let counts = [
        (model.machines.len(), "machines"),
        (model.rules.len(), "rules"),
        (model.cases(TESTER).len(), "cases"),
        (model.examples.len(), "examples"),
    ];
    let counts =
        counts.map(|(count, noun)| format!("{count} {}", if count == 1 { noun.trim_end_matches('s') } else { noun }));
    writeln!(anstream::stdout(), "{}: no mistakes in {}", model.protocol, counts.join(", "))?;
    Ok(0)
}
