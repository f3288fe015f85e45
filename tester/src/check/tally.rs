//! What all the connections of a capture have shown, and the results that come of it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use margay_models::run::Monitor;
use margay_models::tree::{Citation, EventId, RuleId};
use margay_models::{Basis, Event, Model, Side};
use margay_shims::quic::Observer;
use rustc_hash::FxHashMap;

use super::is_provable;
use super::notes::Omissions;
use crate::report::counted;
use crate::results::{CaseResult, Evidence, Finding, Results, TraceLine, Verdict};

/// A fault is no longer looked into once it has been proved on so many other connections.
const ENOUGH: usize = 100;

pub(super) struct Tally {
    model: Arc<Model>,
    /// For each rule and side.
    scores: Vec<[Score; 2]>,
    /// The first proof of each fault.
    found: BTreeMap<(RuleId, Side), Sighting>,
    bases: FxHashMap<(RuleId, EventId, Side), Rc<Basis>>,
    pub connections: u64,
    pub packets: u64,
    pub frames: u64,
    pub omissions: Omissions,
}

/// On how many connections a rule was kept, was broken, and only seemed so.
#[derive(Default, Clone, Copy)]
struct Score {
    kept: usize,
    broken: usize,
    unproved: usize,
}

pub(super) struct Sighting {
    pub sent: Option<String>,
    pub place: String,
    pub trace: Vec<TraceLine>,
}

impl Tally {
    pub fn new(model: Arc<Model>) -> Tally {
        let (scores, (found, bases, omissions)) = (vec![Default::default(); model.rules.len()], Default::default());
        Tally { model, scores, found, bases, connections: 0, packets: 0, frames: 0, omissions }
    }

    pub fn basis(&mut self, rule: RuleId, event: &Event) -> Rc<Basis> {
        let basis = self.bases.entry((rule, event.kind, event.from));
        basis.or_insert_with(|| self.model.basis(rule, event.kind, event.from).into()).clone()
    }

    pub fn has_found(&self, rule: RuleId, side: Side) -> bool {
        self.found.contains_key(&(rule, side))
    }

    pub fn has_enough(&self, rule: RuleId, side: Side) -> bool {
        self.scores[rule.0][side as usize].broken > ENOUGH
    }

    pub fn find(&mut self, fault: (RuleId, Side), sighting: Option<Sighting>) {
        if let Some(sighting) = sighting {
            self.found.entry(fault).or_insert(sighting);
        }
    }

    pub fn count_traffic(&mut self, observer: &Observer) {
        self.connections += 1;
        self.packets += observer.counts.packets - observer.counts.unopened;
        self.frames += observer.counts.frames;
        self.omissions.unopened += observer.counts.unopened;
        self.omissions.patchy += u64::from(observer.is_patchy());
        self.omissions.stalled += u64::from(observer.waiting() > 0);
    }

    pub fn count_kept(&mut self, monitor: &Monitor) {
        for (rule, scores) in self.scores.iter_mut().enumerate() {
            for side in Side::BOTH {
                scores[side as usize].kept += usize::from(monitor.has_held(RuleId(rule), side));
            }
        }
    }

    pub fn count_breach(&mut self, (rule, side): (RuleId, Side), is_proved: bool) {
        let score = &mut self.scores[rule.0][side as usize];
        *if is_proved { &mut score.broken } else { &mut score.unproved } += 1;
    }

    pub fn results(mut self) -> Results {
        let mut results = Results {
            capture: true,
            connections: self.connections,
            packets: self.packets,
            frames: self.frames,
            ..Results::new(&self.model)
        };
        let rules = (0..).map(RuleId).zip(&self.model.rules).filter(|(_, rule)| is_provable(rule));
        for ((id, rule), side) in rules.flat_map(|rule| Side::BOTH.map(|side| (rule, side))) {
            let Score { kept, broken, unproved } = self.scores[id.0][side as usize];
            let (case, on) = (format!("{}.{side}", rule.name), |count| format!("on {}", counted(count, "connection")));
            let (verdict, reason) = match self.found.remove(&(id, side)) {
                Some(Sighting { sent, place, trace }) => {
                    let others = match broken {
                        ..=1 => String::new(),
                        2..=ENOUGH => format!(", and on {}", counted(broken - 1, "other")),
                        _ => format!(", and on {ENOUGH} others or more"),
                    };
                    let finding = Finding {
                        rule: rule.name.clone(),
                        verdict: Verdict::for_breach_of(rule.strength),
                        side,
                        level: rule.strength.to_string(),
                        cites: rule.cites.iter().map(Citation::to_string).collect(),
                        statement: rule.doc.clone(),
                        expected: Finding::ONLY_ALLOWED.into(),
                        observed: format!("the {side} sent {} {place}{others}", sent.as_deref().unwrap_or("it")),
                        cases: vec![case.clone()],
                        trace,
                        known: false,
                        died: false,
                        close_reason: None,
                        evidence: Evidence::default(),
                        counterexample: None,
                        scenario: None,
                    };
                    let judged = (finding.verdict, finding.observed.clone());
                    results.findings.push(finding);
                    judged
                }
                None if unproved > 0 => (
                    Verdict::Skipped,
                    format!("it seems broken {}, but missing or misplaced packets could explain that", on(unproved)),
                ),
                None if kept > 0 => (Verdict::Pass, format!("the {side} kept the rule {}", on(kept))),
                None => continue,
            };
            if verdict != Verdict::Skipped {
                let sentences = rule.cites.iter().filter(|cite| cite.sentence.is_some());
                results.exercised.requirements.extend(sentences.map(Citation::to_string));
                results.exercised.rules.insert(rule.name.clone());
            }
            let tries = kept.max(broken + unproved);
            results.cases.push(CaseResult::new(case, verdict, reason, tries));
        }
        results.cases.sort_by(|a, b| a.id.cmp(&b.id));
        results.findings.sort_by(|a, b| (b.verdict, &a.rule, a.side).cmp(&(a.verdict, &b.rule, b.side)));
        results.notes = self.omissions.notes(self.connections);
        results.error = results.cases.is_empty().then(|| {
            format!(
                "nothing to judge: no QUIC connection begins in {}",
                counted(self.omissions.records as usize, "record")
            )
        });
        results
    }
}
