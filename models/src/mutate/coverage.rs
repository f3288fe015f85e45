//! Mutates what a peer sent, and asks whether the model objects.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};
use std::thread;

use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::edits::{Draft, condition_at};
use super::liberties::{Plea, artifact};
use super::trace::Charges;
use super::{Edit, Judge, Known, Mutation, Operator, Site, Stuck, Trace, When};
use crate::tree::{EventId, Freedom, RuleId, Type};

/// How many behaviours are tried of a mutant that has many.
const DRAWS: usize = 3;
/// A trace with more events is mutated only where there are too few others, since each mutant replays it.
const SHORT: usize = 500;
const COUNTS: [u32; 3] = [1, 2, 3];

#[derive(Debug, Clone)]
pub struct Mutant {
    pub site: String,
    /// The mutation, and then what it made of one event.
    pub how: String,
    pub example: String,
    /// The case whose trace or run it changes.
    pub case: String,
    pub fate: Fate,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    /// By these rules.
    Caught(BTreeSet<RuleId>),
    /// A milder mutant was caught, so this one was not run.
    Implied,
    /// For the reason of this name. If the model objects all the same, one of the two is wrong.
    Legal {
        reason: String,
        disputed_by: BTreeSet<RuleId>,
    },
    Survived,
    /// No run could show it, for the reason of this name.
    Impossible(String),
}

impl Fate {
    /// A reason comes before the model's verdict, so that neither can make up for the other.
    pub fn new(reason: Option<String>, objections: BTreeSet<RuleId>) -> Fate {
        match reason {
            Some(reason) => Fate::Legal { reason, disputed_by: objections },
            None if objections.is_empty() => Fate::Survived,
            None => Fate::Caught(objections),
        }
    }

    /// A mutant has the fate of its behaviour of the highest rank.
    fn rank(&self) -> u8 {
        match self {
            Fate::Impossible(_) => 0,
            Fate::Legal { disputed_by, .. } => 1 + u8::from(!disputed_by.is_empty()),
            Fate::Survived => 3,
            Fate::Caught(_) | Fate::Implied => 4,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Sampling {
    pub seed: u64,
    /// In how many traces each site is mutated, at most.
    pub traces: usize,
    /// Whether to skip the mutants whose fate follows from the order.
    pub skips: bool,
}

/// Every site gets as many traces, however common it is.
pub fn mutants(judge: &Judge, traces: &[&Trace], sampling: Sampling) -> Vec<Mutant> {
    let model = &judge.model;
    let sites_of = BTreeMap::from_iter(model.concrete_events().map(|kind| (kind, Site::of(model, kind))));
    let mut hosts = BTreeMap::<Site, Vec<&Trace>>::new();
    for trace in traces {
        let events = trace.moments.iter().map(|moment| &moment.event).filter(|event| event.from == judge.peer);
        let kinds = BTreeSet::from_iter(events.map(|event| event.kind));
        let sites = BTreeSet::from_iter(kinds.iter().flat_map(|kind| &sites_of[kind]));
        sites.into_iter().for_each(|site| hosts.entry(*site).or_default().push(trace));
    }
    let of_site = |(site, mut hosts): (Site, Vec<&Trace>)| {
        hosts.sort_by_key(|trace| trace.moments.len());
        hosts.truncate(hosts.partition_point(|trace| trace.moments.len() <= SHORT).max(sampling.traces));
        let kinds = Vec::from_iter(sites_of.iter().filter(|(_, sites)| sites.contains(&site)).map(|(kind, _)| *kind));
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(FxBuildHasher.hash_one((sampling.seed, site.name(model))));
        let chosen = Vec::from_iter(hosts.sample(&mut rng, sampling.traces));
        let subjects = chosen.into_iter().filter_map(|trace| Subject::new(judge, trace, site, &kinds));
        Vec::from_iter(subjects.flat_map(|subject| subject.mutants(rng.random(), sampling.skips)))
    };
    let (waiting, done) = (Mutex::new(hosts.into_iter()), Mutex::new(BTreeMap::new()));
    let next = || waiting.lock().ok()?.next();
    let work = || {
        let own = Vec::from_iter(std::iter::from_fn(next).map(|next| (next.0, of_site(next))));
        done.lock().unwrap_or_else(PoisonError::into_inner).extend(own);
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    done.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().flatten().collect()
}

/// One site in one trace.
struct Subject<'a> {
    judge: &'a Judge,
    trace: &'a Trace,
    site: Site,
    places: Vec<usize>,
    /// What the peer is accused of with no mutation.
    before: Charges,
}

impl<'a> Subject<'a> {
    /// `kinds` are the events that the site is in. A trace that the model cannot follow shows nothing.
    fn new(judge: &'a Judge, trace: &'a Trace, site: Site, kinds: &[EventId]) -> Option<Subject<'a>> {
        let places = trace.moments.iter().positions(|m| m.event.from == judge.peer && kinds.contains(&m.event.kind));
        Some(Subject { judge, trace, site, places: places.collect(), before: judge.charges(trace, |_, _| {}).ok()? })
    }

    /// The milder come first.
    fn mutations(&self, rng: &mut impl Rng) -> Vec<Mutation> {
        let nth = rng.random_range(0..self.places.len());
        let once = When::Nth(nth);
        match self.site {
            Site::Field(event, field) => {
                let there = &self.trace.moments[self.places[nth]].event;
                let whens =
                    [Some(once), condition_at(&self.judge.model, (event, field), there, rng), Some(When::Always)];
                let each = |operator: Operator| whens.into_iter().flatten().map(move |when| operator.at(when));
                let stuck = [Stuck::Least, Stuck::Most, Stuck::First].map(Operator::StuckAt);
                let fixed = [Operator::Flip].into_iter().chain(stuck).flat_map(each);
                let upsets = COUNTS.map(|count| Operator::Upsets(count).at(When::Always));
                fixed.chain(upsets).chain(each(Operator::Free)).collect()
            }
            Site::Event(_) => {
                let counted = [Operator::Remove(1), Operator::Repeat(1)];
                let counted = counted.into_iter().flat_map(|operator| [operator.at(once), operator.at(When::Always)]);
                let moved = [Operator::Permute(1)].into_iter().chain(COUNTS.map(Operator::Delay));
                counted.chain(moved.map(|operator| operator.at(once))).collect()
            }
            Site::Addition(_) => vec![Operator::Add.at(once)],
        }
    }

    fn mutants(&self, seed: u64, skips: bool) -> Vec<Mutant> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut seen, mut planned) = (FxHashSet::default(), Vec::new());
        for mutation in self.mutations(&mut rng) {
            let draw = |_| Draft::new(self.judge, self.trace, (self.site, &self.places), mutation, &mut rng);
            let mut drafts = Vec::from_iter((0..if mutation.operator.is_random() { DRAWS } else { 1 }).map(draw));
            // What changes nothing, or the same as another mutant, is no further mutant.
            drafts.retain(|draft| !draft.edits.is_empty() && seen.insert(FxBuildHasher.hash_one(&draft.trace.moments)));
            planned.push((mutation, drafts));
        }
        let edits = Vec::from_iter(planned.iter().flat_map(|(_, drafts)| drafts).map(|draft| &draft.edits[..]));
        let mut heard = self.judge.hear(self.trace, &edits).into_iter();
        let (mut known, mut mutants) = (Known::default(), Vec::new());
        for &(mutation, ref drafts) in &planned {
            // Samples that all survive prove nothing of a milder mutant, so only a catch is passed on.
            let is_implied = skips && known.implies(mutation) == Some(false);
            let pleas = Vec::from_iter(heard.by_ref().take(drafts.len()));
            let fates = drafts
                .iter()
                .zip(pleas)
                .map(|(draft, pleas)| (if is_implied { Fate::Implied } else { self.fate(draft, pleas) }, draft));
            let fates = fates.take_while_inclusive(|(fate, _)| !matches!(fate, Fate::Caught(_)));
            let Some((fate, draft)) = fates.max_by_key(|(fate, _)| fate.rank()) else { continue };
            if let Fate::Caught(_) = fate {
                known.learn(mutation, false);
            }
            let (site, case) = (self.site.name(&self.judge.model), self.trace.name.clone());
            mutants.push(Mutant { site, how: self.spell(mutation), example: self.example(draft), case, fate });
        }
        mutants
    }

    fn fate(&self, draft: &Draft, pleas: Vec<Plea>) -> Fate {
        if let Some(artifact) = artifact(&pleas) {
            return Fate::Impossible(artifact.name.clone());
        }
        let (liberty, charges) = self.judge.decide(&draft.trace, pleas);
        // A rule that the peer breaks anyway objects to a fault by being broken more often, but disputes no liberty.
        let is_new = |(rule, count): &(RuleId, usize)| {
            self.before.get(rule).is_none_or(|before| liberty.is_none() && count > before)
        };
        let objections = charges.into_iter().filter(is_new).map(|(rule, _)| rule);
        Fate::new(liberty.map(|liberty| liberty.name.clone()), objections.collect())
    }

    fn spell(&self, Mutation { operator, when }: Mutation) -> String {
        match (when, self.site) {
            (When::While(field, value), Site::Field(event, _)) => {
                let (model, field) = (&self.judge.model, &self.judge.model[event].fields[field]);
                format!("{operator} while {} is {}", field.name, model.spell(value, field.domain.ty, &self.trace.blobs))
            }
            (When::Always, _) => operator.to_string(),
            _ => format!("{operator} once"),
        }
    }

    /// The earliest edit.
    fn example(&self, draft: &Draft) -> String {
        let (model, blobs) = (&self.judge.model, &draft.trace.blobs);
        let Some(Edit { event, field, was, at, .. }) = draft.edits.iter().min_by_key(|edit| edit.at) else {
            return String::new();
        };
        let declared = &model[event.kind];
        let is_telling = |index: usize| {
            let is_own = index >= declared.inherited && declared.fields[index].freedom == Freedom::Free;
            Some(index) == *field || is_own || matches!(declared.fields[index].domain.ty, Type::Enum(_))
        };
        let former = field.map(|field| format!(", was {}", model.spell(*was, declared.fields[field].domain.ty, blobs)));
        format!("event {at}: {}{}", model.spell_event(event, blobs, is_telling), former.unwrap_or_default())
    }
}

/// The fields of the peer's events that are a limit for the tester's event at `at`: it breaks the rule, and would not
/// if they were one higher.
pub fn limits(judge: &Judge, trace: &Trace, at: usize, rule: RuleId) -> Vec<Site> {
    let (model, stimulus) = (&judge.model, &trace.moments[at].event);
    let trace = Trace { moments: trace.moments[..=at].to_vec(), ..trace.clone() };
    let breaks = |trace: &Trace| {
        let assessment = judge.before_last(&trace.moments).ok()?.assess(stimulus).ok()?;
        Some(assessment.broken.contains(&rule))
    };
    let (mut limits, mut rng) = (Vec::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    if breaks(&trace) != Some(true) {
        return limits;
    }
    let sent =
        trace.moments.iter().map(|moment| &moment.event).enumerate().filter(|(_, event)| event.from == judge.peer);
    for kind in BTreeSet::from_iter(sent.clone().map(|(_, event)| event.kind)) {
        let places = Vec::from_iter(sent.clone().filter(|(_, event)| event.kind == kind).map(|(at, _)| at));
        let numbers = model[kind].wire_fields().filter(|(field, _)| model[kind].fields[*field].domain.ty == Type::Int);
        for site in numbers.filter(|_| model[kind].tag.is_some()).map(|(field, _)| Site::Field(kind, field)) {
            let higher = Operator::OffByOne { up: true }.at(When::Always);
            let draft = Draft::new(judge, &trace, (site, &places), higher, &mut rng);
            limits.extend((breaks(&draft.trace) == Some(false)).then_some(site));
        }
    }
    limits
}
