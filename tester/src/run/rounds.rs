//! Runs many cases at once, and finds the one to blame if the server dies.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use margay_models::tree::{Scenario, Step};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout_at};

use super::attempt::Attempt;
use super::context::{Care, Context};
use super::fault::{Fault, Subject};
use super::peer::Loss;
use super::record::Exhibit;
use super::shrink::{LONG_BUDGET, cut_down};
use super::thinning::Thinning;
use super::tries::Tried;
use super::{Peer, Progress};
use crate::results::{UNEXPLAINED_DEATH, Verdict};

/// A case that ended this shortly before the last sign of life may still be what killed the server.
const SUSPICION: Duration = Duration::from_millis(100);
/// A signal may reach the peer before it reaches margay, so what went wrong this shortly before it is no evidence.
const SIGNAL_SPREAD: Duration = Duration::from_millis(200);
pub(super) const INTERRUPTED: &str = "the run was interrupted";
/// After this many deaths that no single case explains, the run gives up.
const MAX_UNEXPLAINED: usize = 3;

pub(super) type Outcomes<'a> = Vec<(&'a Scenario, Tried)>;

pub(super) struct Rounds<'a> {
    context: &'a Context,
    server: &'a mut Peer,
    probe: &'a Scenario,
    progress: &'a dyn Fn(Progress),
    finished: usize,
    /// Why no more cases can be run.
    hopeless: Option<String>,
    /// Deaths that no single case explains.
    pub unexplained: Vec<Fault>,
}

struct Death<'a> {
    loss: Loss,
    suspects: Vec<&'a Scenario>,
    /// The last words, and the session of a lone suspect.
    exhibit: Exhibit,
}

/// A death that was brought about again.
struct Kill {
    how: String,
    /// What the first of the cases played, and its session.
    played: Vec<Step>,
    exhibit: Exhibit,
}

/// The cases of a round that have ended, in that order.
#[derive(Default)]
struct Endings {
    all: Vec<Ended>,
    /// When one last ended that met no silence.
    last_sign: Option<Instant>,
    thinning: Thinning,
    thinned: usize,
}

struct Ended {
    index: usize,
    tried: Tried,
    end: Instant,
}

impl Ended {
    /// Whether the server outlived the case.
    fn is_cleared(&self, last_alive: Instant, last_sign: Option<Instant>) -> bool {
        self.end < last_alive || !self.tried.met_silence && Some(self.end + SUSPICION) <= last_sign
    }

    /// Whether an interruption at this time can have had a part in the outcome.
    fn is_shaken_by(&self, interruption: Instant) -> bool {
        let is_clean = self.tried.result.verdict == Verdict::Pass && self.tried.faults().next().is_none();
        !is_clean && self.end + SIGNAL_SPREAD > interruption
    }
}

impl Endings {
    fn push(&mut self, context: &Context, index: usize, tried: Tried, last_alive: Instant) {
        let end = Instant::now();
        self.last_sign = (!tried.met_silence).then_some(end).or(self.last_sign);
        self.all.push(Ended { index, tried, end });
        while let Some(next) = self.all.get_mut(self.thinned).filter(|next| next.is_cleared(last_alive, self.last_sign))
        {
            self.thinning.thin(&context.model, &mut next.tried, context.keeps_traces);
            self.thinned += 1;
        }
    }
}

impl<'a> Rounds<'a> {
    pub fn new(
        context: &'a Context,
        server: &'a mut Peer,
        probe: &'a Scenario,
        progress: &'a dyn Fn(Progress),
    ) -> Self {
        Rounds { context, server, probe, progress, finished: 0, hopeless: None, unexplained: Vec::new() }
    }

    pub fn is_alive(&self) -> bool {
        self.hopeless.is_none()
    }

    /// Gives a verdict to every case that there is time for.
    pub async fn run(&mut self, mut waiting: Vec<&'a Scenario>, jobs: usize) -> Outcomes<'a> {
        let mut done = Vec::new();
        while self.is_alive()
            && let Some(Death { loss: Loss { how, is_death }, mut suspects, exhibit }) =
                self.round(&mut waiting, jobs, &mut done).await
        {
            if !is_death {
                self.hopeless = Some(format!("{how}; it hangs, or it limits connections (try --rate)"));
                waiting.append(&mut suspects);
                break;
            }
            let (context, doubt_ends) = (self.context, Instant::now() + SIGNAL_SPREAD);
            let hunted = context.unless_interrupted(self.hunt(&suspects, jobs == 1)).await;
            // A death that was not brought about again may be the work of a signal that is on its way.
            if !matches!(&hunted, Some(Ok(killers)) if !killers.is_empty())
                && timeout_at(doubt_ends, context.interrupted.wait()).await.is_ok_and(|time| *time < doubt_ends)
            {
                self.hopeless = Some(INTERRUPTED.into());
                waiting.append(&mut suspects);
                break;
            }
            let killers = match (hunted, &suspects[..]) {
                (Some(Ok(killers)), _) => killers,
                (None, _) => {
                    self.hopeless = Some(INTERRUPTED.into());
                    Vec::new()
                }
                (Some(Err(reason)), alone) => {
                    self.hopeless = Some(reason);
                    let alone = if let [case] = alone { Some(*case) } else { None };
                    let observed = format!("{how}, with no other case running");
                    Vec::from_iter(alone.map(|case| (case, killed(context, case, observed, 1, exhibit.clone()))))
                }
            };
            if killers.is_empty() {
                // The walks of an exploration share their opening's name.
                let names = Vec::from_iter(BTreeSet::from_iter(suspects.iter().map(|case| case.name.as_str())));
                let names =
                    if names.is_empty() { "the shorter forms of its other faults".into() } else { names.join(", ") };
                let name = UNEXPLAINED_DEATH.into();
                let scenario = Scenario { name, steps: Vec::new(), cites: Vec::new(), ..self.probe.clone() };
                let observed = format!("{how}; the suspects are {names}");
                self.unexplained.push(death_fault(context, scenario, observed, exhibit));
            }
            if self.unexplained.len() >= MAX_UNEXPLAINED {
                self.hopeless = Some("the server keeps dying".into());
            }
            suspects.retain(|suspect| killers.iter().all(|(killer, _)| killer.name != suspect.name));
            waiting.append(&mut suspects);
            done.extend(killers);
        }
        if let Some(reason) = &self.hopeless {
            done.extend(waiting.into_iter().map(|case| (case, Tried::untried(case, reason))));
        }
        self.finished += done.len();
        done
    }

    /// Runs cases until none waits, or until the server dies.
    async fn round(
        &mut self,
        waiting: &mut Vec<&'a Scenario>,
        jobs: usize,
        done: &mut Outcomes<'a>,
    ) -> Option<Death<'a>> {
        let (context, probe, server) = (self.context, self.probe, Mutex::new(&mut *self.server));
        let (death, died, last_alive) = (RefCell::new(None), Notify::new(), Cell::new(Instant::now()));
        let check = async || {
            let (asked, mut server) = (Instant::now(), server.lock().await);
            // A probe that began after the question answers it too.
            if death.borrow().is_none() && last_alive.get() < asked {
                let began = Instant::now();
                match server.loss(context, probe).await {
                    None => last_alive.set(began),
                    found => {
                        death.replace(found);
                        died.notify_one();
                    }
                }
            }
        };
        let (started, ended) = (Cell::new(0), RefCell::new(Endings::default()));
        let one = async |(index, case): (usize, &&'a Scenario)| {
            context.wait_for_turn().await;
            if death.borrow().is_some() || context.is_late() {
                return;
            }
            started.update(|count| count.max(index + 1));
            let tried = Tried::run(context, case).await;
            let doubtful = tried.met_silence || case.perilous;
            ended.borrow_mut().push(context, index, tried, last_alive.get());
            (self.progress)(Progress::Cases(self.finished + done.len() + ended.borrow().all.len()));
            if doubtful {
                check().await;
            }
        };
        let all = async {
            tokio::select! {
                () = futures_util::stream::iter(waiting.iter().enumerate()).for_each_concurrent(jobs, one) => check().await,
                () = died.notified() => {}
            }
        };
        context.unless_interrupted(all).await;

        let (death, ended) = (death.take(), ended.take());
        let interruption = context.interrupted.get().copied();
        let mut suspects: Vec<Option<&Scenario>> = waiting.drain(..started.get()).map(Some).collect();
        let mut session = None;
        for one in ended.all {
            // After an interruption, nobody has asked whether a silent server is still there.
            let is_in_doubt = death.is_some() || interruption.is_some() && one.tried.met_silence;
            if is_in_doubt && !one.is_cleared(last_alive.get(), ended.last_sign) {
                session = one.tried.exhibits.into_iter().next();
            } else if !interruption.is_some_and(|time| one.is_shaken_by(time)) {
                done.extend(suspects[one.index].take().map(|case| (case, one.tried)));
            }
        }
        let mut suspects = Vec::from_iter(suspects.into_iter().flatten());
        if interruption.is_some() {
            self.hopeless = Some(INTERRUPTED.into());
            waiting.append(&mut suspects);
            return None;
        }
        let exhibit = with_last_words(context, session.filter(|_| suspects.len() == 1));
        Some(Death { loss: death?, suspects, exhibit })
    }

    /// Restarts the server, and halves the suspects down to those that kill it alone, twice over.
    ///
    /// `ran_alone` is whether no two of them ran at once.
    async fn hunt(&mut self, suspects: &[&'a Scenario], ran_alone: bool) -> Result<Outcomes<'a>, String> {
        self.server.restart(self.context, self.probe).await?;
        let (mut killers, mut groups) = (Vec::new(), vec![suspects]);
        while let Some(group) = groups.pop() {
            match group {
                [case] => killers
                    .extend(self.convict(case, ran_alone && suspects.len() == 1).await?.map(|tried| (*case, tried))),
                [_, _, ..] if self.kills(group).await?.is_some() => {
                    groups.extend(group.chunks(group.len().div_ceil(2)))
                }
                _ => {}
            }
        }
        Ok(killers)
    }

    /// Fails a case that kills the server twice, and shrinks a walk that does.
    async fn convict(&mut self, case: &Scenario, killed_once: bool) -> Result<Option<Tried>, String> {
        let mut candidates = vec![case.clone()];
        if case.has_walk() {
            let Some(Kill { played: steps, .. }) = self.kills(&[case]).await? else { return Ok(None) };
            candidates = vec![Scenario { steps, ..case.clone() }];
            let (tester, rounds) = (self.context.side, Mutex::new(&mut *self));
            let kills = async |shorter: &Scenario| matches!(rounds.lock().await.kills(&[shorter]).await, Ok(Some(_)));
            candidates.insert(0, cut_down(&candidates[0], tester, 1, LONG_BUDGET, kills).await);
        } else if !killed_once && self.kills(&[case]).await?.is_none() {
            return Ok(None);
        }
        for scenario in candidates {
            if let Some(Kill { how, exhibit, .. }) = self.kills(&[&scenario]).await? {
                let observed = format!("{how} (twice, with no other case running)");
                return Ok(Some(killed(self.context, &scenario, observed, 2, exhibit)));
            }
        }
        Ok(None)
    }

    /// How the server dies of these cases, if it does. It is then started again.
    async fn kills(&mut self, cases: &[&Scenario]) -> Result<Option<Kill>, String> {
        let attempts = join_all(cases.iter().map(|case| Attempt::run(self.context, case, Care::Hasty))).await;
        let death = self.server.loss(self.context, self.probe).await;
        let Some((Loss { how, .. }, first)) = death.zip(attempts.into_iter().next()) else { return Ok(None) };
        let exhibit = with_last_words(self.context, first.exhibits.into_iter().next());
        self.server.restart(self.context, self.probe).await?;
        Ok(Some(Kill { how, played: first.played, exhibit }))
    }
}

/// For a server that has just died, and is not yet started again.
fn with_last_words(context: &Context, session: Option<Exhibit>) -> Exhibit {
    let session = session.unwrap_or_default();
    let mark = session.record.get().map(|record| record.trace.last_step());
    Exhibit { mark, last_words: context.server_log.borrow().clone(), ..session }
}

fn killed(context: &Context, case: &Scenario, observed: String, tries: usize, exhibit: Exhibit) -> Tried {
    let mut tried = Tried::untried(case, &observed);
    (tried.result.verdict, tried.result.tries) = (Verdict::Fail, tries);
    let exhibits = vec![Exhibit { mark: None, ..exhibit.clone() }];
    Tried { own: Some(death_fault(context, case.clone(), observed, exhibit)), exhibits, ..tried }
}

fn death_fault(context: &Context, scenario: Scenario, observed: String, exhibit: Exhibit) -> Fault {
    let marked = exhibit.record.get().zip(exhibit.mark);
    let trace = marked.map(|(record, mark)| record.trace.excerpt(&mark, &*(context.dial)(), &record.blobs));
    let expected = "the server goes on serving".into();
    Fault {
        subject: Subject::Death,
        verdict: Verdict::Fail,
        expected,
        observed,
        trace: trace.unwrap_or_default(),
        exhibit: Some(exhibit),
        scenario,
        chosen: None,
    }
}
