//! One trial, from its first step to its results.

use std::future::pending;
use std::io::Write;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, OptionFuture, Shared};
use margay::compose::{Bed, Engine, Housing, Mount};
use margay::experiment::{Parties, Service, Subject, Tester, Trial};
use margay::implementation::Implementation;
use margay::protocol::DEFAULT_ALPN;
use margay::report::printable;
use margay::results::{CaseResult, Results, Verdict};
use margay_models::Side;

use super::cases::Repertoire;
use super::progress::file_name;
use super::{Experiment, pair};
use crate::cli::arguments::{Adjustments, Models, Run};
use crate::cli::failure::Failure;
use crate::cli::output::Output;
use crate::cli::test::{self, Job};

/// For a step of a test that has no limit.
const STEP_LIMIT: Duration = Duration::from_secs(600);
/// More would only queue in a program that a tool holds back.
const JOBS_UNDER_A_TOOL: Option<NonZeroU16> = NonZeroU16::new(8);
/// A container's agent may outlive its program by so long.
const LAST_BREATH: Duration = Duration::from_millis(50);
const BROKEN: &str = "a container was stopped during the test";

pub struct Stage<'a> {
    pub arguments: &'a Experiment,
    pub trial: &'a Trial,
    pub folder: PathBuf,
    pub interrupted: Shared<LocalBoxFuture<'static, ()>>,
    /// While the trial has containers.
    pub bed: Option<Bed>,
}

impl Stage<'_> {
    /// Leaves the results in the folder.
    pub async fn run(mut self, engine: Option<Engine>, repertoire: &mut Repertoire) -> Result<(), Failure> {
        self.steps("before", &self.trial.before).await?;
        let mut ended = self.perform(engine.filter(|_| self.trial.has_containers()), repertoire).await;
        if matches!(ended, Err(Failure::Untested(_) | Failure::Usage(_))) && self.is_broken().await {
            ended = Err(Failure::Untested(BROKEN.into()));
        }
        if let Some(bed) = self.bed
            && let Err(left) = bed.take_down().await
        {
            let _ = writeln!(anstream::stderr(), "note: {}", printable(&left));
        }
        ended
    }

    async fn perform(&mut self, engine: Option<Engine>, repertoire: &mut Repertoire) -> Result<(), Failure> {
        if let Some(engine) = engine {
            let interrupted = self.interrupted.clone();
            let made = tokio::select! {
                made = self.make_bed(engine) => made,
                () = interrupted => Err(Failure::Interrupted),
            };
            if made.is_err() {
                return self.steps("after", &self.trial.after).await.and(made);
            }
        }
        match &self.trial.parties {
            Parties::Tested(tester, subject) => self.test(repertoire, tester, subject).await,
            Parties::Pair(both) => pair::run(self, both).await,
        }
    }

    async fn make_bed(&mut self, engine: Engine) -> Result<(), Failure> {
        let names: &[&str] = match &self.trial.parties {
            Parties::Tested(tester, _) if tester.side == Side::Client => &["server"],
            _ => &["client", "server"],
        };
        let mut housings = Vec::<(&str, Housing)>::new();
        for (service, name) in self.trial.parties.services().iter().zip(names) {
            let (program, records) = (self.program(service)?, std::path::absolute(self.records_of(service))?);
            let Some(mut housing) = service.housing.clone() else { continue };
            housing.mounts.extend(program.needed_folder().map(|folder| Mount::in_place(folder, true)));
            housing.mounts.push(Mount::in_place(&records, false));
            housings.push((name, housing));
        }
        Ok(self.bed.insert(Bed::order(engine, &housings, &self.folder).await?).ready().await?)
    }

    async fn test(&self, repertoire: &mut Repertoire, tester: &Tester, subject: &Subject) -> Result<(), Failure> {
        let (arguments, trial, (model, cases)) = (self.arguments, self.trial, repertoire.choose(tester)?);
        let service = if let Subject::Started(service) = subject { Some(service) } else { None };
        let run = Run {
            target: arguments.target.clone().filter(|_| service.is_none()),
            iut: service.map(|service| service.name.clone()),
            client: tester.side == Side::Server,
            alpn: tester.alpn.clone().unwrap_or_else(|| DEFAULT_ALPN.map(String::from).into()),
            sni: tester.sni.clone(),
            path: tester.path.clone(),
            jobs: arguments.jobs.or(trial.tool.and(JOBS_UNDER_A_TOOL)),
            seed: arguments.seed_of(trial),
            keep_traces: arguments.keep_traces,
            output: self.output(),
            model: Models { paths: Vec::from_iter(tester.model.clone()) },
            adjustments: Adjustments {
                implementation: service.map(|service| self.program(service)).transpose()?,
                impairment: trial.link.unwrap_or_default(),
                leeway: trial.tool.map_or(Duration::ZERO, |tool| tool.leeway()),
            },
            ..Run::default()
        };
        let job = Job::Test { is_whole: tester.test.is_none() && tester.properties.is_empty() };
        let tested = test::run_until(&run, model.clone(), &cases, job, self.stopped(trial.limit)).await;
        let mut results = match tested {
            Ok(results) => test::advised(&run, results),
            Err(failure) => return self.steps("after", &trial.after).await.and(Err(failure)),
        };
        if results.interrupted && !self.is_interrupted() {
            let limit = humantime::format_duration(trial.limit.unwrap_or_default());
            results.interrupted = false;
            results.notes.push(format!("The test was stopped at its time limit of {limit}."));
        }
        trial.tool.inspect(|tool| tool.excuse(&model, &mut results));
        self.wind_up(&mut results).await;
        let is_plain = trial.link.is_none() && trial.tool.is_none() && service.is_none_or(|service| service.is_plain);
        let replay = |file: &Path| if is_plain { test::replay_command(&run, file) } else { self.rerun_command() };
        run.output.conclude(&model, results, &replay).map(drop)
    }

    pub fn output(&self) -> Output {
        Output::to(self.folder.clone(), self.arguments.strict, self.arguments.json)
    }

    fn ahead_of<'s>(&'s self, service: &'s Service) -> impl Iterator<Item = &'s Service> {
        self.trial.parties.services().iter().take_while(|other| other.key != service.key)
    }

    pub fn records_of(&self, service: &Service) -> PathBuf {
        // Two keys may have the same safe spelling.
        let clashes = self.ahead_of(service).filter(|other| file_name(&other.key) == file_name(&service.key)).count();
        self.folder.join("logs").join(file_name(&service.key) + &"+".repeat(clashes))
    }

    /// A service's program, in its container and under the trial's tool, and with its logs in the trial's folder.
    pub fn program(&self, service: &Service) -> Result<Implementation, Failure> {
        let (mut program, records) = (service.program.clone()?, self.records_of(service));
        program.keep_records(&records)?;
        if let Some(tool) = self.trial.tool {
            tool.prepare(&records)?;
            program.wrapper = tool.wrapper();
        }
        self.bed.iter().try_for_each(|bed| bed.house(self.ahead_of(service).count(), &mut program))?;
        Ok(program)
    }

    /// Ends on a signal, when the limit has passed, or when a container is lost.
    pub async fn stopped(&self, limit: Option<Duration>) {
        let late = async {
            match limit {
                Some(limit) => tokio::time::sleep(limit).await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = self.interrupted.clone() => {}
            () = late => {}
            Some(()) = OptionFuture::from(self.bed.as_ref().map(Bed::broken)) => {}
        }
    }

    async fn is_broken(&self) -> bool {
        let Some(bed) = &self.bed else { return false };
        tokio::time::timeout(LAST_BREATH, bed.broken()).await.is_ok()
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.clone().now_or_never().is_some()
    }

    /// Runs the last steps, and adds what the cases do not show.
    pub async fn wind_up(&self, results: &mut Results) {
        let Trial { after, unchecked, tool, parties, link, .. } = self.trial;
        if self.is_broken().await {
            // What its going did to the cases is no fault of the implementation's.
            (results.cases, results.findings, results.notes) = Default::default();
            results.error = Some(BROKEN.into());
        }
        match self.steps("after", after).await {
            Ok(()) => {}
            Err(Failure::Untested(why)) => {
                results.cases.push(CaseResult::new("experiment.steps", Verdict::Inconclusive, why, 1))
            }
            Err(_) => results.interrupted = true,
        }
        if !unchecked.is_empty() {
            results.cases.push(CaseResult::new(
                "experiment.assertions",
                Verdict::Inconclusive,
                unchecked.join("; "),
                1,
            ));
        }
        let silences =
            parties.services().iter().filter_map(|service| tool.as_ref()?.silence(&self.records_of(service)));
        results.notes.extend(silences.chain(link.map(|link| format!("Link: {}.", super::preview::spell_link(&link)))));
    }

    /// The error is `Untested` or `Interrupted`.
    async fn steps(&self, when: &str, commands: &[Vec<String>]) -> Result<(), Failure> {
        for (words, number) in commands.iter().zip(1..) {
            if self.is_interrupted() {
                break;
            }
            let failed =
                |how: &dyn ToString| Failure::Untested(format!("step {number} {when} the test: {}", how.to_string()));
            let mut step = Implementation::of_literal(words);
            step.keep_records(&self.folder.join("steps").join(format!("{when}-{number}"))).map_err(|e| failed(&e))?;
            let mut running = step.run_once().map_err(|error| failed(&error))?;
            let exit = tokio::select! {
                exit = running.wait_for_exit(self.trial.limit.unwrap_or(STEP_LIMIT)) => exit,
                () = self.interrupted.clone() => None,
            };
            let has_succeeded = running.status().is_some_and(|status| status.success());
            running.stop().await;
            if !has_succeeded && !self.is_interrupted() {
                return Err(failed(&format!("`{}` {}", words[0], exit.unwrap_or("did not end in time".into()))));
            }
        }
        if self.is_interrupted() { Err(Failure::Interrupted) } else { Ok(()) }
    }

    /// `margay replay` knows nothing of links, tools and a service's own settings.
    fn rerun_command(&self) -> String {
        let (arguments, seed) = (self.arguments, self.arguments.seed.to_string());
        let file = arguments.file.to_string_lossy();
        let mut words = vec!["margay", "run", &file, "--filter", &self.trial.name, "--seed", &seed];
        words.extend(arguments.localhost.then_some("--localhost"));
        words.extend(arguments.target.iter().filter(|_| super::is_outside(self.trial)).flat_map(|to| ["--target", to]));
        test::shell_line(&words)
    }
}
