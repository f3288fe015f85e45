//! Searches each family of faults for the most aggressive one under which the peer still finishes a transfer.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::time::Duration;

use futures_util::future::join_all;
use margay_models::Model;
use margay_models::mutate::Known;
use margay_models::tree::{RuleId, Scenario};
use margay_shims::faults::Faults;
use rustc_hash::FxBuildHasher;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use super::results::{Certificate, Failure, Series, Tolerance};
use super::{Campaign, Family, Level};
use crate::run::{Crossing, Options, Suite};

/// Added to each wait, so that the peer's timers can run out a few times first.
const LEEWAY: Duration = Duration::from_secs(1);
/// More transfers at once would add faults of their own.
const AT_ONCE: usize = 32;

/// What to find out.
pub struct Trial {
    pub families: Vec<Family>,
    pub claims: Vec<Level>,
    pub tries: usize,
}

type Levels = BTreeMap<Family, u32>;

struct Search<'a> {
    campaign: &'a Campaign<'a>,
    transfer: Scenario,
    tries: usize,
    /// From the control.
    spans: [u64; 2],
    habits: BTreeSet<RuleId>,
    /// So that a claim and a certificate cannot disagree about one level.
    done: RefCell<BTreeMap<Levels, Series>>,
    room: Semaphore,
    next_start: Cell<Instant>,
}

/// The model's routine `transfer`, or else the probe.
fn transfer_of(model: &Model, probe: &Scenario) -> Scenario {
    Scenario {
        name: "transfer".into(),
        steps: model.transfer.as_ref().unwrap_or(&probe.steps).clone(),
        ..probe.clone()
    }
}

pub async fn tolerance(campaign: &Campaign<'_>, trial: &Trial) -> Tolerance {
    let Suite { model, probe, .. } = &campaign.suite;
    let mut search = Search {
        campaign,
        transfer: transfer_of(model, probe),
        tries: trial.tries,
        spans: [0; 2],
        habits: BTreeSet::new(),
        done: RefCell::default(),
        room: Semaphore::new(campaign.runs_at_once(AT_ONCE)),
        next_start: Instant::now().into(),
    };
    let plain = search.crossings(&Levels::new()).await;
    search.habits = plain.iter().flat_map(|(_, crossing)| &crossing.broken).copied().collect();
    search.spans = [0, 1].map(|way| plain.iter().map(|(_, crossing)| crossing.datagrams[way]).min().unwrap_or(0));
    let habits = search.habits.iter().map(|rule| model[*rule].name.clone()).collect();
    let control = search.sum_up(Levels::new(), plain);
    let mut found = Tolerance { control, habits, certificates: Vec::new(), claims: Vec::new(), beyond: Vec::new() };
    if !found.control.is_tolerated() {
        return found;
    }
    found.claims = join_all(trial.claims.iter().map(|claim| search.series([*claim]))).await;
    if found.claims.iter().all(Series::is_tolerated) {
        let worse = trial.claims.iter().filter_map(|claim| claim.worse());
        found.beyond = join_all(worse.map(|worse| search.series(trial.claims.iter().copied().chain([worse])))).await;
    }
    found.certificates = join_all(trial.families.iter().map(|family| search.certify(*family))).await;
    found
}

impl Search<'_> {
    /// Halves the levels that the order leaves open.
    async fn certify(&self, family: Family) -> Certificate {
        let mutation = |level: u32| Level(family, level).mutation();
        let alone = |series: &&Series| series.faults.keys().eq([&family]);
        let (mut known, mut run) =
            (Known::default(), Vec::from_iter(self.done.borrow().values().filter(alone).cloned()));
        loop {
            // A level at which nothing was struck refutes nothing, and the milder ones would strike no more.
            run.iter().for_each(|series| known.learn(mutation(series.faults[&family]), series.failures.is_empty()));
            let open =
                Vec::from_iter(family.ladder().iter().filter(|level| known.implies(mutation(**level)).is_none()));
            let Some(level) = open.get(open.len() / 2) else { break };
            run.push(self.series([Level(family, **level)]).await);
        }
        run.sort_by_key(|series| series.faults[&family]);
        let implied = family.ladder().iter().filter(|level| run.iter().all(|series| series.faults[&family] != **level));
        let refuted = run.iter().position(|series| !series.failures.is_empty()).unwrap_or(run.len());
        Certificate {
            family,
            tolerated: run[..refuted].iter().rfind(|series| series.is_tolerated()).cloned(),
            refuted: run.get(refuted).cloned(),
            implied: implied.copied().collect(),
        }
    }

    /// Of two levels of one family, the later counts.
    async fn series(&self, levels: impl IntoIterator<Item = Level>) -> Series {
        let levels = Levels::from_iter(levels.into_iter().map(|Level(family, level)| (family, level)));
        let series = self.sum_up(levels.clone(), self.crossings(&levels).await);
        self.done.borrow_mut().insert(levels, series.clone());
        series
    }

    async fn crossings(&self, levels: &Levels) -> Vec<(u64, Crossing)> {
        let (suite, peer) = (&self.campaign.suite, &self.campaign.peer());
        let mutations = Vec::from_iter(levels.iter().map(|(family, level)| Level(*family, *level).mutation()));
        let delay = Duration::from_millis(levels.get(&Family::Delay).copied().unwrap_or(0).into());
        let cross = async |turn: usize| {
            let _room = self.room.acquire().await;
            let spacing = suite.options.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.max(1));
            sleep_until(self.next_start.replace(self.next_start.get().max(Instant::now()) + spacing)).await;
            // Short enough for a person, and for JSON's numbers.
            let seed = FxBuildHasher.hash_one((suite.options.seed, turn)) % 1_000_000;
            let options = Options { seed, leeway: suite.options.leeway + LEEWAY + 2 * delay, ..suite.options.clone() };
            let faults = Faults { mutations: mutations.clone(), spans: self.spans };
            let crossing = Suite { options, ..suite.clone() }.cross(peer, &self.transfer, faults).await;
            self.campaign.count(crossing.traffic);
            (seed, crossing)
        };
        join_all((0..self.tries).map(cross)).await
    }

    fn sum_up(&self, faults: Levels, crossings: Vec<(u64, Crossing)>) -> Series {
        let failure = |(seed, crossing): &(u64, Crossing)| {
            let broken = crossing.broken.difference(&self.habits).next();
            let broken = broken.map(|rule| format!("it broke {}", self.campaign.suite.model[*rule].name));
            Some(Failure { seed: *seed, reason: broken.or(crossing.stopped.clone())? })
        };
        let each = || crossings.iter().map(|(_, crossing)| crossing);
        Series {
            faults,
            seeds: crossings.iter().map(|(seed, _)| *seed).collect(),
            datagrams: each().flat_map(|crossing| crossing.datagrams).sum(),
            struck: each().map(|crossing| crossing.struck).sum(),
            patience_ms: each().map(|crossing| crossing.patience.as_millis() as u64).min().unwrap_or(0),
            failures: crossings.iter().filter_map(failure).collect(),
        }
    }
}
