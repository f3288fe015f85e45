//! Runs many cases at once, and finds the one to blame if the server dies.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use margay_models::Model;
use margay_models::tree::Scenario;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::context::{Care, Context};
use super::fault::{Fault, Subject};
use super::tries::Tried;
use super::{Server, findings};
use crate::protocol::Dialer;
use crate::results::{FORMAT, Results, Verdict};

/// A case that ended this shortly before the last sign of life may still be what killed the server.
const SUSPICION: Duration = Duration::from_millis(100);
/// After this many deaths that no single case explains, the run gives up.
const MAX_UNEXPLAINED: usize = 3;

#[derive(Debug, Clone)]
pub struct Options {
    pub seed: u64,
    /// How many cases run at once.
    pub jobs: usize,
    /// The most connections to open in a second.
    pub rate: Option<u32>,
    pub shrink: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress {
    /// This many cases have their verdicts.
    Cases(usize),
    Shrinking,
}

pub struct Suite<'a> {
    pub model: Arc<Model>,
    pub dial: Dialer,
    /// The scenario that shows whether the server is there.
    pub probe: &'a Scenario,
    pub cases: &'a [Scenario],
    pub options: Options,
    pub progress: &'a dyn Fn(Progress),
}

/// The scenario whose name ends in `probe`.
pub fn probe_of(model: &Model) -> Option<&Scenario> {
    model.scenarios.iter().find(|scenario| scenario.name.rsplit('.').next() == Some("probe"))
}

struct Run<'a> {
    context: Context,
    server: Mutex<&'a mut Server>,
    probe: &'a Scenario,
    jobs: usize,
    progress: &'a dyn Fn(Progress),
    done: RefCell<Vec<(&'a Scenario, Tried)>>,
    /// Deaths that no single case explains.
    unexplained: RefCell<Vec<Fault>>,
}

impl Suite<'_> {
    pub async fn run(self, server: &mut Server) -> Results {
        let (start, Options { seed, jobs, rate, shrink }) = (Instant::now(), self.options);
        let mut results = Results {
            format: FORMAT,
            margay: env!("CARGO_PKG_VERSION").into(),
            model_hash: format!("{:016x}", self.model.hash),
            seed,
            ..Results::default()
        };
        let Some(address) = server.addresses().first().copied() else {
            return Results { error: Some("the server has no address".into()), ..results };
        };
        let context = Context::new(self.model, self.dial, address, seed, rate);
        let reached = server.reach(&context, self.probe).await;
        let (done, unexplained) = Default::default();
        let run = Run {
            context,
            server: Mutex::new(server),
            probe: self.probe,
            jobs,
            progress: self.progress,
            done,
            unexplained,
        };
        match reached {
            Err(error) => results.error = Some(error),
            Ok(first) => {
                let troubled = first.faults().next().is_some();
                let mut probe =
                    if troubled { Tried::run(&run.context, run.probe).await } else { Tried::untried(run.probe, "") };
                let alive = run.all(self.cases.iter().collect()).await;
                probe.sightings.extend(run.unexplained.take());

                (run.progress)(Progress::Shrinking);
                let mut done = run.done.take();
                done.sort_by(|a, b| a.0.name.cmp(&b.0.name));
                results.findings = findings::gather(&run.context, &mut done, &probe, shrink && alive).await;
                results.cases = done.into_iter().map(|(_, tried)| tried.result).collect();
                results.negotiated = first.negotiated;
            }
        }
        let Context { address, connections, packets, frames, .. } = run.context;
        Results {
            target: address.get().to_string(),
            seconds: start.elapsed().as_secs_f64(),
            connections: connections.get(),
            packets: packets.get(),
            frames: frames.get(),
            ..results
        }
    }
}

impl<'a> Run<'a> {
    /// Gives every case a verdict, and says whether the server is alive at the end.
    async fn all(&self, mut waiting: Vec<&'a Scenario>) -> bool {
        while let Some((death, mut suspects)) = self.round(&mut waiting).await {
            let explained = self.hunt(&mut suspects).await;
            if explained != Ok(true) {
                let names: Vec<&str> = suspects.iter().map(|case| case.name.as_str()).collect();
                let scenario =
                    Scenario { name: "server.died".into(), steps: Vec::new(), cites: Vec::new(), ..self.probe.clone() };
                self.unexplained
                    .borrow_mut()
                    .push(death_fault(scenario, format!("{death}; the suspects are {}", names.join(", "))));
            }
            waiting.append(&mut suspects);
            let hopeless =
                (self.unexplained.borrow().len() >= MAX_UNEXPLAINED).then(|| "the server keeps dying".to_owned());
            if let Some(reason) = explained.err().or(hopeless) {
                waiting.into_iter().for_each(|case| self.finish(case, Tried::untried(case, &reason)));
                return false;
            }
        }
        true
    }

    /// Runs cases until none waits or the server dies; then says how it died, and which cases may have killed it.
    async fn round(&self, waiting: &mut Vec<&'a Scenario>) -> Option<(String, Vec<&'a Scenario>)> {
        let death = RefCell::new(None);
        let (ended, unstarted) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
        let (already, last_alive) = (self.done.borrow().len(), Cell::new(Instant::now()));
        let check = async || {
            let (asked, mut server) = (Instant::now(), self.server.lock().await);
            // A probe that began after the question answers it too.
            if death.borrow().is_none() && last_alive.get() < asked {
                let began = Instant::now();
                match server.death(&self.context, self.probe).await {
                    None => last_alive.set(began),
                    found => *death.borrow_mut() = found,
                }
            }
        };
        let one = async |case: &'a Scenario| {
            if death.borrow().is_some() {
                return unstarted.borrow_mut().push(case);
            }
            let tried = Tried::run(&self.context, case).await;
            let (end, silent) = (Instant::now(), tried.met_silence);
            if silent {
                check().await;
            }
            ended.borrow_mut().push((case, tried, end));
            (self.progress)(Progress::Cases(already + ended.borrow().len()));
        };
        futures_util::stream::iter(std::mem::take(waiting)).for_each_concurrent(self.jobs, one).await;
        check().await;

        let (death, ended) = (death.take(), ended.take());
        let answered = ended.iter().filter(|(_, tried, _)| !tried.met_silence).map(|(.., end)| *end);
        let last_sign = answered.max().unwrap_or(last_alive.get());
        let mut suspects = Vec::new();
        for (case, tried, end) in ended {
            let doubtful = tried.met_silence && end > last_alive.get() || end + SUSPICION > last_sign;
            if death.is_some() && doubtful { suspects.push(case) } else { self.finish(case, tried) }
        }
        *waiting = unstarted.take();
        Some((death?, suspects))
    }

    /// Restarts the server, runs each suspect alone, fails those that kill the server twice over, and says whether there were any.
    async fn hunt(&self, suspects: &mut Vec<&'a Scenario>) -> Result<bool, String> {
        let mut server = self.server.lock().await;
        server.restart(&self.context, self.probe).await?;
        let mut kills = async |case: &Scenario| {
            Attempt::run(&self.context, case, Care::Hasty).await;
            let Some(death) = server.death(&self.context, self.probe).await else { return Ok(None) };
            server.restart(&self.context, self.probe).await.map(|()| Some(death))
        };
        let mut found = false;
        for case in suspects.clone() {
            if kills(case).await?.is_some()
                && let Some(death) = kills(case).await?
            {
                let fault = death_fault(case.clone(), format!("{death} (2 of 2 tries, with no other case running)"));
                let mut tried = Tried::untried(case, &fault.observed);
                (tried.result.verdict, tried.result.tries, tried.own) = (Verdict::Fail, 2, Some(fault));
                self.finish(case, tried);
                suspects.retain(|suspect| suspect.name != case.name);
                found = true;
            }
        }
        Ok(found)
    }

    fn finish(&self, case: &'a Scenario, tried: Tried) {
        self.done.borrow_mut().push((case, tried));
    }
}

fn death_fault(scenario: Scenario, observed: String) -> Fault {
    let expected = "the server goes on serving".into();
    Fault {
        subject: Subject::Death,
        verdict: Verdict::Fail,
        expected,
        observed,
        trace: Vec::new(),
        scenario,
        chosen: None,
    }
}
