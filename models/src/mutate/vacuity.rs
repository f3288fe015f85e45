//! Makes each part of each rule as demanding as it can be, and asks whether the peer still satisfies the rule.

use std::collections::{BTreeMap, BTreeSet};

use super::duality::{Flips, dual_of};
use super::parts::{Part, formula, parts};
use super::waits::Waits;
use super::{Judge, Moment, Operator, Stuck, Trace};
use crate::Model;
use crate::run::{Frame, Monitor};
use crate::tree::{Check, EventId, Expr, Kind, Op, RuleId, Type};

/// Fewer sightings than this suggest nothing.
pub(super) const LEAST_SIGHTINGS: u64 = 10;

#[derive(Debug, Default)]
pub struct Vacuity {
    /// The rules whose condition arose for the peer, whether it kept them or not. Deadlines are not looked at.
    pub arose: BTreeSet<RuleId>,
    /// Those that forbid the peer some events outright, and so can only be kept by silence.
    pub prohibitions: BTreeSet<RuleId>,
    /// Of the rules that arose: how many parts they have, and the largest ones that never mattered.
    pub parts: usize,
    pub idle: Vec<Idle>,
    /// How many parts needed no mutant of their own, by the order and by duality.
    pub by_order: usize,
    pub by_duality: usize,
    pub suggestions: Vec<Suggestion>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Idle {
    pub rule: RuleId,
    pub part: String,
    /// What the part could be replaced by.
    pub replacement: &'static str,
    /// Whether this follows from a mutant of the peer that survived.
    pub by_duality: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suggestion {
    pub rule: RuleId,
    pub part: String,
    pub tighter: String,
    pub sightings: u64,
}

/// One rule on one type of event.
struct Probe<'m> {
    check: &'m Check,
    formula: Expr,
    /// Whether the peer is put to the test where the check applies.
    is_test: bool,
    arose: bool,
    parts: Vec<Watched>,
}

struct Watched {
    part: Part,
    mattered: bool,
    by_duality: bool,
    slack: Slack,
}

/// How far an inequality was from its boundary whenever the rule depended on it.
#[derive(Clone, Copy)]
struct Slack {
    least: u64,
    most: u64,
    sightings: u64,
}

impl Slack {
    const NONE: Slack = Slack { least: u64::MAX, most: 0, sightings: 0 };

    fn join(&mut self, other: Slack) {
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
        self.sightings += other.sightings;
    }

    fn note(&mut self, gap: u64) {
        self.join(Slack { least: gap, most: gap, sightings: 1 });
    }
}

/// Without `infers`, each part's own mutant is run, whatever follows from others.
pub fn examine(judge: &Judge, traces: &[&Trace], infers: bool) -> Vacuity {
    let model = &*judge.model;
    let checks = model.events.iter().map(|event| {
        Vec::from_iter(event.transitions_from(judge.peer).iter().flat_map(|transition| &transition.checks))
    });
    let can_fail = |check: &Check| check.guard.value() != Some(1);
    let breakable = BTreeSet::from_iter(checks.clone().flatten().filter(|c| can_fail(c)).map(|check| check.rule));
    // An event that cannot but keep a rule counts if it comes under a condition, and another would have broken it.
    let probe =
        |check| Probe::new(check, can_fail(check) || check.when.value().is_none() && breakable.contains(&check.rule));
    let mut probes = Vec::from_iter(checks.map(|checks| Vec::from_iter(checks.into_iter().map(probe))));
    if infers {
        infer_from_flips(judge, traces, &mut probes);
    }
    let mut waits = Waits::default();
    for trace in traces {
        follow(judge, trace, |monitor, moment| {
            waits.look(monitor, moment, judge.peer);
            if moment.event.from == judge.peer {
                let frame = monitor.frame(judge.peer).on(&moment.event);
                probes[moment.event.kind.0].iter_mut().for_each(|probe| probe.look(&frame, infers));
            }
        });
    }
    let mut vacuity = conclude(model, &probes, infers);

    vacuity.suggestions.extend(waits.suggestions(model));
    vacuity.suggestions.sort_by_key(|suggestion| suggestion.rule);
    vacuity
}

/// Shows each moment with the monitor just before it, for as long as the model can follow.
fn follow(judge: &Judge, trace: &Trace, mut look: impl FnMut(&Monitor, &Moment)) {
    let _ = judge.replay().and_then(|mut replay| {
        trace.moments.iter().try_for_each(|moment| {
            look(replay.approach(moment)?, moment);
            replay.pass(moment).map(drop)
        })
    });
}

fn infer_from_flips(judge: &Judge, traces: &[&Trace], probes: &mut [Vec<Probe>]) {
    let (mut flips, mut duals) = (Flips::default(), Vec::new());
    for (kind, probes) in (0..).map(EventId).zip(probes) {
        for Probe { check, formula, parts, .. } in probes {
            // A flip that breaks the rule does not say which of two checks it broke.
            let is_alone = judge.model[kind].checks().filter(|other| other.rule == check.rule).count() == 1;
            for watched in parts.iter_mut().filter(|_| is_alone) {
                let Some(flag) = dual_of(&watched.part.expr, formula) else { continue };
                flips.watch(kind, flag);
                duals.push((kind, flag, check.rule, watched));
            }
        }
    }
    for trace in traces {
        follow(judge, trace, |monitor, Moment { event, .. }| {
            if event.from == judge.peer {
                flips.try_on(monitor, event);
            }
        });
    }
    for (kind, flag, rule, watched) in duals {
        if let Some(mattered) = flips.mattered(kind, flag, rule) {
            (watched.mattered, watched.by_duality) = (mattered, true);
        }
    }
}

impl<'m> Probe<'m> {
    fn new(check: &'m Check, is_test: bool) -> Probe<'m> {
        let watch = |part| Watched { part, mattered: false, by_duality: false, slack: Slack::NONE };
        Probe {
            check,
            parts: parts(check).into_iter().map(watch).collect(),
            formula: formula(check),
            is_test,
            arose: false,
        }
    }

    fn look(&mut self, frame: &Frame, infers: bool) {
        self.arose = self.arose || self.is_test && frame.holds(&self.check.when) == Ok(true);
        if frame.holds(&self.formula) != Ok(true) {
            return;
        }
        let mut next = 0;
        while let Some(Watched { part, mattered, by_duality, slack }) = self.parts.get_mut(next) {
            next += 1;
            let inequality = inequality(part);
            if *by_duality || *mattered && inequality.is_none() {
                continue;
            }
            if part.mutants.iter().all(|mutant| frame.holds(mutant) == Ok(true)) {
                next += if infers { part.within } else { 0 };
                continue;
            }
            *mattered = true;
            if let Some((low, high)) = inequality {
                let sides = frame.eval(low).ok().zip(frame.eval(high).ok());
                slack.note(sides.map_or(0, |(low, high)| high.saturating_sub(low)));
            }
        }
    }
}

/// The lesser and the greater side, of an inequality that helps its rule hold.
fn inequality(part: &Part) -> Option<(&Expr, &Expr)> {
    match &part.expr.kind {
        _ if part.operator != Operator::StuckAt(Stuck::Least) => None,
        Kind::Binary(Op::Lt | Op::Le, low, high) | Kind::Binary(Op::Gt | Op::Ge, high, low) => Some((low, high)),
        _ => None,
    }
}

/// A part that a rule has for several types of event is one part, and is idle only if it is so for all.
fn conclude(model: &Model, probes: &[Vec<Probe>], infers: bool) -> Vacuity {
    let all =
        || (0..).map(EventId).zip(probes).flat_map(|(kind, probes)| probes.iter().map(move |probe| (kind, probe)));
    let mut vacuity = Vacuity::default();
    vacuity.arose.extend(all().filter(|(_, probe)| probe.arose).map(|(_, probe)| probe.check.rule));
    let rules_where = |value| all().filter(move |(_, probe)| probe.check.guard.value() == value);
    let [forbidding, depending] =
        [Some(0), None].map(|value| BTreeSet::from_iter(rules_where(value).map(|(_, p)| p.check.rule)));
    vacuity.prohibitions = &forbidding - &depending;

    let mut merged = BTreeMap::<(RuleId, String), Vec<(EventId, &Watched, bool)>>::new();
    for (kind, probe) in all().filter(|(_, probe)| probe.arose) {
        let mut idle_until = 0;
        for (index, watched) in probe.parts.iter().enumerate() {
            let key = (probe.check.rule, model.spell_expr(&watched.part.expr, kind));
            merged.entry(key).or_default().push((kind, watched, index < idle_until));
            idle_until = idle_until.max(if watched.mattered { 0 } else { index + 1 + watched.part.within });
        }
    }
    vacuity.parts = merged.len();
    for ((rule, part), places) in merged {
        let (kind, first, _) = places[0];
        let by_duality = places.iter().all(|(_, watched, _)| watched.by_duality);
        if places.iter().all(|(.., is_within_idle)| *is_within_idle) {
            vacuity.by_order += usize::from(infers);
            continue;
        }
        vacuity.by_duality += usize::from(by_duality);
        if places.iter().all(|(_, watched, _)| !watched.mattered) {
            let replacement = match first.part.operator {
                _ if places.iter().any(|(_, other, _)| other.part.operator != first.part.operator) => "either value",
                Operator::StuckAt(Stuck::Least) => "false",
                Operator::StuckAt(_) => "true",
                _ => "any value",
            };
            vacuity.idle.push(Idle { rule, part, replacement, by_duality });
        } else if places.iter().all(|(_, watched, _)| inequality(&watched.part).is_some()) {
            let mut slack = Slack::NONE;
            places.iter().for_each(|(_, watched, _)| slack.join(watched.slack));
            let tighter = tightened(&first.part, slack).map(|tighter| model.spell_expr(&tighter, kind));
            vacuity.suggestions.extend(tighter.map(|tighter| Suggestion {
                rule,
                part,
                tighter,
                sightings: slack.sightings,
            }));
        }
    }
    vacuity
}

fn tightened(part: &Part, Slack { least, most, sightings }: Slack) -> Option<Expr> {
    let (low, high) = inequality(part).filter(|_| sightings >= LEAST_SIGHTINGS)?;
    let (is_strict, gap) =
        (matches!(part.expr.kind, Kind::Binary(Op::Lt | Op::Gt, ..)), Expr::constant(least, Type::Int));
    // Bounds of the wire format are far from any value, and no narrower one would say anything.
    if least > u32::MAX.into() || least != most && least <= is_strict.into() {
        return None;
    }
    let [op, mirrored] = if least == most { [Op::Eq; 2] } else { [Op::Le, Op::Ge] };
    let raised = if least == 0 { low.clone() } else { Expr::binary(Op::Add, low.clone(), gap.clone()) };
    Some(match (raised.value(), high.value()) {
        (Some(_), _) => Expr::binary(mirrored, high.clone(), raised),
        (_, Some(_)) => Expr::binary(op, low.clone(), Expr::binary(Op::Sub, high.clone(), gap)),
        _ => Expr::binary(op, raised, high.clone()),
    })
}
