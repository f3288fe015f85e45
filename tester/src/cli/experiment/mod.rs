//! `margay run`.

mod cases;
mod pair;
mod preview;
mod progress;
mod stage;

use std::io::Write;
use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;
use futures_util::FutureExt;
use margay::compose::Engine;
use margay::experiment::{Mistake, Parties, Plan, Standing, Subject, Trial};
use margay::report::printable;
use margay::target::Target;

use super::arguments::Filter;
use super::failure::{Failure, unless_closed};
use super::{block_on, test};
use cases::Repertoire;
use progress::Progress;
use stage::Stage;

#[derive(Args)]
pub struct Experiment {
    /// A YAML file, in margay's format or PANTHER's
    #[arg(value_name = "EXPERIMENT")]
    file: PathBuf,
    /// Print the plan and the commands, and start nothing
    #[arg(long, conflicts_with = "json")]
    dry_run: bool,
    /// The server for a tester whose target the file does not define
    #[arg(long, value_name = "HOST:PORT")]
    target: Option<String>,
    /// Run docker_compose tests on this machine, with its own programs
    #[arg(long)]
    localhost: bool,
    /// Only the tests whose names hold this text, or match it if it has * or ?; may be repeated
    #[arg(long, value_name = "PATTERN")]
    filter: Vec<String>,
    /// Chooses the random walks and the link's losses; each further iteration takes the next
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many cases to run at once
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    /// Write the capture, qlog and log of every case, and not only of the findings
    #[arg(long)]
    keep_traces: bool,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Where each run gets its folder [default: the file's paths.output_dir, or margay-out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print summary.json instead of text
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Experiment) -> Result<u8, Failure> {
    let mut plan = Plan::read(&arguments.file, arguments.localhost)?;
    plan.trials = Filter { patterns: arguments.filter.clone() }.select("test", plan.trials, |trial| &trial.name)?;
    let mut repertoire = Repertoire::default();
    plan.trials.iter().try_for_each(|trial| repertoire.check(trial))?;
    if arguments.target.is_some() && !plan.trials.iter().any(is_outside) {
        return Err(Failure::Usage("--target is for a tester with no service to test, and the file has none".into()));
    }
    if arguments.dry_run {
        return preview::print(arguments, &plan, &mut repertoire).map(|()| 0);
    }
    if let Some(obstacle) = plan.trials.iter().find_map(|trial| arguments.obstacles(trial).next()) {
        return Err(obstacle.into());
    }
    arguments.target.as_deref().map(|target| Target::parse(target, None)).transpose()?;
    for trial in plan.trials.iter().filter(|trial| trial.iteration == 0 && !trial.has_containers()) {
        if let Some(lack) = trial.tool.and_then(|tool| tool.lack()) {
            return Err(trial.place.at("execution_environment").mistake(lack).into());
        }
    }
    if let Some(line) = preview::ignored(&plan) {
        let _ = writeln!(anstream::stderr(), "{}", printable(&line));
    }
    block_on(run_all(arguments, &plan, &mut repertoire))
}

async fn run_all(arguments: &Experiment, plan: &Plan, repertoire: &mut Repertoire) -> Result<u8, Failure> {
    let interrupted = test::interruption()?.boxed_local().shared();
    let mut engine = None;
    if plan.trials.iter().any(Trial::has_containers) {
        engine = tokio::select! {
            found = Engine::find() => Some(found?),
            () = interrupted.clone() => return Err(Failure::Interrupted),
        };
    }
    let mut progress = Progress::begin(arguments, plan)?;
    for (at, trial) in plan.trials.iter().enumerate() {
        if !arguments.json {
            unless_closed(writeln!(anstream::stdout(), "── {}", printable(&trial.name)))?;
        }
        let (folder, interrupted) = (progress.folder_of(at), interrupted.clone());
        let stage = Stage { arguments, trial, folder, interrupted, bed: None };
        let standing = progress.record(at, stage.run(engine, repertoire).await)?;
        if standing == Standing::Interrupted || standing == Standing::Failed && trial.fails_fast {
            break;
        }
    }
    progress.end(arguments.json)
}

fn is_outside(trial: &Trial) -> bool {
    matches!(trial.parties, Parties::Tested(_, Subject::Outside))
}

impl Experiment {
    fn seed_of(&self, trial: &Trial) -> u64 {
        self.seed.wrapping_add(trial.iteration.into())
    }

    /// What keeps a sound trial from running as it stands.
    fn obstacles<'t>(&self, trial: &'t Trial) -> impl Iterator<Item = Mistake> + use<'t> {
        let address = (is_outside(trial) && self.target.is_none())
            .then(|| trial.place.at("services").mistake("the tester has no service to test; give --target HOST:PORT"));
        let programs = trial.parties.services().iter().filter_map(|service| service.program.as_ref().err().cloned());
        address.into_iter().chain(programs)
    }
}
