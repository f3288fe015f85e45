//! The `margay` command.

mod arguments;
mod browse;
mod check;
mod compare;
mod embedded;
mod experiment;
mod failure;
mod filter;
mod model;
mod mutate;
mod output;
mod peer;
mod requirements;
mod test;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use arguments::{Arguments, Command};
use failure::Failure;

pub fn main() -> ExitCode {
    let status = match Arguments::parse().command {
        Command::Test(arguments) => test::test(&arguments),
        Command::Explore(arguments) => test::explore(&arguments),
        Command::Replay(arguments) => test::replay(&arguments),
        Command::Run(arguments) => experiment::run(&arguments),
        Command::Report(arguments) => compare::run(&arguments),
        Command::Check(arguments) => check::check(&arguments),
        Command::Mutate(command) => mutate::run(&command),
        Command::List(arguments) => browse::list(&arguments),
        Command::Explain(arguments) => browse::explain(&arguments),
        Command::Model(command) => model::run(&command),
        Command::Embedded(program) => embedded::run(&program),
        Command::Completions { shell } => complete(shell),
        Command::Agent { folder } => block_on(async {
            let served = margay::implementation::agent::serve(&folder).await;
            served.map(|()| 0).map_err(|error| Failure::Untested(format!("{}: {error}", folder.display())))
        }),
    };
    status.unwrap_or_else(|failure| failure.report()).into()
}

fn complete(shell: Shell) -> Result<u8, Failure> {
    // Writing straight to a closed pipe, clap would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "margay", &mut script);
    Ok(std::io::stdout().write_all(&script).map(|()| 0)?)
}

fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    margay::run::runtime().map_err(|error| Failure::Untested(format!("cannot start: {error}")))?.block_on(work)
}
