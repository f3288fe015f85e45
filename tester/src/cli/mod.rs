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

use std::process::ExitCode;

use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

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
        Command::Agent { folder } => block_on(async {
            let served = margay::implementation::agent::serve(&folder).await;
            served.map(|()| 0).map_err(|error| Failure::Untested(format!("{}: {error}", folder.display())))
        }),
    };
    status.unwrap_or_else(|failure| failure.report()).into()
}

/// One thread does it all: the work for each connection is small beside the waiting.
fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // Each path of each connection is a socket. If the limit stays low, the cases that meet it say so.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Failure::Untested(format!("cannot start: {error}")))?.block_on(work)
}
