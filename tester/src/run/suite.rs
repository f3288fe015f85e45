//! A whole run: reach the server, run the cases, shrink what they found, and run the perilous ones.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use margay_models::tree::{Scenario, StepKind};
use margay_models::{Model, Side};
use margay_shims::impaired::Impairment;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::time::Instant;

use super::Peer;
use super::archive::Recorded;
use super::context::Context;
use super::evidence::Dossier;
use super::explore::Explorer;
use super::findings::Findings;
use super::rounds::{INTERRUPTED, Rounds};
use super::shrink::{LONG_BUDGET, SHORT_BUDGET};
use super::timing::measure;
use super::tries::{Judged, Tried};
use crate::protocol::Dialer;
use crate::results::{Results, Timings};

/// Only the findings outlive a round, so that memory stays flat.
const WALKS_IN_A_ROUND: usize = 1024;

type Tested<'c> = Result<(Vec<Judged>, Findings<'c>), String>;

#[derive(Debug, Clone)]
pub struct Options {
    pub seed: u64,
    /// How many cases run at once.
    pub jobs: usize,
    /// The most connections to open in a second.
    pub rate: Option<u32>,
    /// The server sees margay's addresses as they are.
    pub direct: bool,
    /// Each connection has a link of its own that is impaired so.
    pub impairment: Impairment,
    /// Added to each wait for a peer that a tool slows down.
    pub leeway: Duration,
    pub shrink: bool,
    /// Every case gets evidence, as every finding does.
    pub keeps_traces: bool,
    /// Times a download before the cases.
    pub downloads: bool,
    /// Instead of running the cases, which must be walks, mixes them for this long.
    pub explore_for: Option<Duration>,
}

/// For a server nearby.
impl Default for Options {
    fn default() -> Options {
        Options {
            seed: 1,
            jobs: 256,
            rate: None,
            direct: false,
            impairment: Impairment::default(),
            leeway: Duration::ZERO,
            shrink: true,
            keeps_traces: false,
            downloads: false,
            explore_for: None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Progress {
    /// This many cases have their verdicts.
    Cases(usize),
    Shrinking,
}

#[derive(Clone)]
pub struct Suite<'a> {
    pub model: Arc<Model>,
    pub dial: Dialer,
    /// The scenario that shows whether the server is there.
    pub probe: &'a Scenario,
    pub cases: &'a [Scenario],
    pub options: Options,
    pub progress: &'a dyn Fn(Progress),
}

/// One thread does it all: the work for each connection is small beside the waiting.
pub fn runtime() -> std::io::Result<Runtime> {
    // Each path of each connection is a socket. If the limit stays low, the cases that meet it say so.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// The scenario whose name ends in `probe`.
pub fn probe_of(model: &Model, tester: Side) -> Option<&Scenario> {
    model.scenarios_for(tester).find(|scenario| scenario.is_probe())
}

impl Suite<'_> {
    /// If `interruption` ends first, the results hold the verdicts so far.
    pub async fn run(self, server: &mut Peer, interruption: impl Future<Output = ()>) -> Results {
        self.run_into(None, server, interruption).await
    }

    /// Like `run`, and also gives the trace of every connection, in the order of the cases' names.
    pub async fn record(self, server: &mut Peer, interruption: impl Future<Output = ()>) -> (Results, Vec<Recorded>) {
        let archive = Rc::<RefCell<Vec<Recorded>>>::default();
        let results = self.run_into(Some(archive.clone()), server, interruption).await;
        archive.borrow_mut().sort_by(|a, b| a.trace.name.cmp(&b.trace.name));
        (results, archive.take())
    }

    async fn run_into(
        self,
        archive: Option<Rc<RefCell<Vec<Recorded>>>>,
        server: &mut Peer,
        interruption: impl Future<Output = ()>,
    ) -> Results {
        let (start, seed) = (Instant::now(), self.options.seed);
        let mut results = Results { seed, ..Results::new(&self.model) };
        let clients = if let Peer::Clients(clients) = server { Some(clients.clone()) } else { None };
        let mut context = Context::new(self.model.clone(), self.dial.clone(), clients, &self.options);
        context.archive = archive;
        let tested = async {
            let prepared = context.unless_interrupted(self.prepare(&context, server)).await;
            results.timings = prepared.transpose()?.unwrap_or_default();
            let tested = match self.options.explore_for {
                Some(time) => self.explore(&context, server, start + time).await?,
                None => self.test(&context, server).await?,
            };
            // A client is timed last, since one that never connects would take as long again to say so.
            if context.clients.as_ref().is_some_and(|clients| clients.launcher().is_some()) {
                let timings = context.unless_interrupted(measure(&context, self.probe, false)).await;
                results.timings = timings.unwrap_or_default();
            }
            Ok(tested)
        };
        let watch = async {
            interruption.await;
            let _ = context.interrupted.set(Instant::now());
            pending().await
        };
        let tested = tokio::select! {
            biased;
            never = watch => never,
            tested = tested => tested,
        };
        let usage = server.usage().await;
        results.timings.cpu_seconds = usage.cpu.map(|time| time.as_secs_f64());
        results.timings.peak_memory_bytes = usage.peak_memory;
        match tested {
            Ok((cases, findings)) => {
                let mut dossier = Dossier::new(&context);
                (results.findings, results.exercised) = findings.conclude(&mut dossier);
                results.cases = cases.into_iter().map(|case| dossier.add_case(case)).collect();
                (results.attachments, results.notes) = (dossier.attachments, dossier.notes);
            }
            Err(error) => results.error = Some(error),
        }
        Results {
            side: context.peer(),
            interrupted: context.interrupted.initialized(),
            target: context.address.get().map_or_else(String::new, |address| address.to_string()),
            negotiated: context.negotiated.take(),
            seconds: start.elapsed().as_secs_f64(),
            connections: context.connections.get(),
            packets: context.packets.get(),
            frames: context.frames.get(),
            ..results
        }
    }

    /// Reaches a server, and times it while it has nothing else to do.
    async fn prepare(&self, context: &Context, server: &mut Peer) -> Result<Timings, String> {
        server.reach(context, self.probe).await?;
        Ok(match &context.clients {
            None => measure(context, self.probe, self.options.downloads).await,
            Some(_) => Timings::default(),
        })
    }

    async fn test<'c>(&self, context: &'c Context, server: &mut Peer) -> Tested<'c> {
        let mut rounds = Rounds::new(context, server, self.probe, self.progress);
        let (perilous, mut ordinary): (Vec<_>, Vec<_>) = self.cases.iter().partition(|case| case.perilous);
        ordinary.sort_by_cached_key(|case| Reverse(longest_wait(&self.model, case)));
        // The cases count for nothing if no connection can be established. A server's do not wait to learn that.
        let (probed, ordinary) =
            (establish(context, self.probe), async { Ok(rounds.run(ordinary, self.options.jobs).await) });
        let (probed, outcomes) = match context.side {
            Side::Client => tokio::try_join!(probed, ordinary)?,
            Side::Server => (probed.await?, ordinary.await?),
        };

        let mut findings = Findings::new(context, probed);
        findings.add(outcomes);
        // The load of the other cases may have hidden it from them.
        let unlucky = findings.unlucky();
        let again = Vec::from_iter(self.cases.iter().filter(|case| unlucky.contains(&case.name)));
        if !again.is_empty() {
            findings.revise(rounds.run(again, self.options.jobs).await);
        }
        if rounds.is_alive() {
            context.unless_interrupted(self.shrink(&mut findings)).await;
        }
        if !perilous.is_empty() {
            // No case is to be blamed for a death that came before it.
            rounds.run(Vec::new(), 1).await;
            findings.add(rounds.run(perilous, 1).await);
        }
        findings.add_deaths(&rounds.unexplained);
        Ok((findings.take_verdicts(), findings))
    }

    async fn explore<'c>(&self, context: &'c Context, server: &mut Peer, deadline: Instant) -> Tested<'c> {
        let mut findings = Findings::new(context, establish(context, self.probe).await?);
        let mut explorer = Explorer::new(&self.model, context.side, self.cases, self.probe, self.options.seed);
        let (mut alive, before) = (true, Cell::new(0));
        let progress = |progress| {
            if let Progress::Cases(done) = progress {
                (self.progress)(Progress::Cases(before.get() + done));
            }
        };
        context.deadline.set(Some(deadline));
        while alive && !context.is_late() {
            let cases = Vec::from_iter(std::iter::from_fn(|| explorer.next_case()).take(WALKS_IN_A_ROUND));
            let mut rounds = Rounds::new(context, server, self.probe, &progress);
            findings.add(rounds.run(cases.iter().collect(), self.options.jobs).await);
            findings.add_deaths(&rounds.unexplained);
            findings.take_verdicts().into_iter().for_each(|result| explorer.count(result));
            before.update(|count| count + cases.len());
            alive = rounds.is_alive();
        }
        if alive {
            context.unless_interrupted(self.shrink(&mut findings)).await;
        }
        Ok((explorer.results(), findings))
    }

    async fn shrink(&self, findings: &mut Findings<'_>) {
        if self.options.shrink {
            (self.progress)(Progress::Shrinking);
            findings.shrink(if self.options.explore_for.is_some() { LONG_BUDGET } else { SHORT_BUDGET }).await;
        }
    }
}

/// Roughly how many milliseconds a case may spend waiting. Those that wait longest start first.
fn longest_wait(model: &Model, case: &Scenario) -> u64 {
    let waits = case.steps.iter().map(|step| match &step.kind {
        StepKind::Walk(..) | StepKind::While(..) => 500,
        StepKind::Break { rule, .. } | StepKind::BreakBy { rule, .. } => match &model[*rule].duty {
            // Silence may be the answer.
            Some(duty) if duty.drops || case.steps.len() == 1 => 1000,
            _ => 0,
        },
        _ => 0,
    });
    let owed = model.namesake(case).and_then(|rule| model[rule].within).unwrap_or_default();
    waits.chain([case.pauses()]).fold(owed.as_millis() as u64, u64::saturating_add)
}

async fn establish(context: &Context, probe: &Scenario) -> Result<Tried, String> {
    let Some(tried) = context.unless_interrupted(Tried::run(context, probe)).await else {
        return Ok(Tried::untried(probe, INTERRUPTED));
    };
    // A port that has closed since it answered is a death, which is for the cases to explain.
    match (context.negotiated.borrow().is_empty() && !tried.unreachable, context.address.get()) {
        (true, Some(address)) => Err(format!("cannot connect to {address}: {}", tried.result.reason)),
        (true, None) if tried.heard => Err(format!("no handshake with the client succeeded: {}", tried.result.reason)),
        (true, None) => Err(tried.result.reason),
        (false, _) => Ok(tried),
    }
}
