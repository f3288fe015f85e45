//! Gathers the faults of all cases into findings: one for each thing that is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use margay_models::tree::{RuleId, Scenario, StepKind, Strength};

use super::context::Context;
use super::evidence::Dossier;
use super::fault::{Fault, Subject};
use super::rounds::Outcomes;
use super::shrink::shrink;
use super::tries::{Judged, Tried, owns};
use super::wording::finding;
use crate::report::printable;
use crate::results::{CaseResult, Exercised, Finding, Verdict};

pub(super) struct Findings<'a> {
    context: &'a Context,
    /// What the server does even on the plainest connection.
    probe: Tried,
    cases: Vec<(Scenario, Tried)>,
    exercised: Exercised,
    /// By subject, and by scenario where the subject does not tell faults apart.
    groups: BTreeMap<(Subject, String), Group>,
}

/// The faults that are one finding.
struct Group {
    /// The one of least rank.
    fault: Fault,
    cases: BTreeSet<String>,
}

impl<'a> Findings<'a> {
    pub fn new(context: &'a Context, probe: Tried) -> Self {
        let faults: Vec<Fault> = probe.faults().cloned().collect();
        let mut findings =
            Findings { context, probe, cases: Vec::new(), exercised: Exercised::default(), groups: BTreeMap::new() };
        faults.iter().for_each(|fault| findings.file(fault, None));
        findings
    }

    pub fn add(&mut self, mut outcomes: Outcomes) {
        outcomes.sort_by_key(|(case, _)| &case.name);
        for (case, tried) in outcomes {
            tried.faults().for_each(|fault| self.file(fault, Some(case)));
            self.note_exercised(case, &tried);
            self.cases.push((case.clone(), tried));
        }
    }

    /// The names of the cases that did not confirm the fault that they are for, which rests on timing: those that were
    /// inconclusive, and those that passed though another case confirmed it.
    pub fn unlucky(&self) -> BTreeSet<String> {
        let model = &self.context.model;
        let is_timed = |rule: RuleId| model[rule].circumstantial || model[rule].within.is_some();
        let undecided = self.cases.iter().filter(|(case, tried)| {
            case.broken_rule().is_none()
                && !case.is_control()
                && model.namesake(case).is_some_and(is_timed)
                && self.verdict_of(case, tried).verdict == Verdict::Inconclusive
        });
        let mut names = BTreeSet::from_iter(undecided.map(|(case, _)| case.name.clone()));
        for (subject, _) in self.groups.keys() {
            let (Subject::Seemed(rule) | Subject::Overdue(rule)) = subject else { continue };
            let named = self.cases.iter().filter(|(case, _)| case.is_named_after(&model[*rule]));
            if named.clone().all(|(_, tried)| tried.faults().all(|fault| fault.subject != *subject)) {
                let could = |tried: &Tried| matches!(tried.result.verdict, Verdict::Pass | Verdict::Inconclusive);
                let missed = named.filter(|(case, tried)| could(tried) && !case.is_control());
                names.extend(missed.map(|(case, _)| case.name.clone()));
            }
        }
        names
    }

    /// Adds cases that were run a second time. That counts for those which then saw the fault that they are for.
    pub fn revise(&mut self, outcomes: Outcomes) {
        let (model, known) = (&self.context.model, self.cases.len());
        self.add(outcomes);
        for (case, tried) in self.cases.split_off(known) {
            let first = self.cases.iter_mut().find(|(other, _)| other.name == case.name);
            if let Some(first) = first.filter(|_| tried.sightings.iter().any(|fault| owns(model, &case, fault))) {
                *first = (case, tried);
            }
        }
    }

    /// A rule is exercised where the server kept it or broke it, or where its answer to our breach was judged.
    fn note_exercised(&mut self, case: &Scenario, tried: &Tried) {
        let (model, Exercised { rules, requirements }) = (&self.context.model, &mut self.exercised);
        let judged = !matches!(tried.result.verdict, Verdict::Skipped | Verdict::Inconclusive);
        let own = tried.kept.iter().copied().chain(tried.sightings.iter().filter_map(|fault| fault.subject.rule()));
        let own = own.map(|rule| &model[rule]).filter(|rule| rule.strength != Strength::May);
        let (own, answered) = (Vec::from_iter(own), case.broken_rule().filter(|_| judged).map(|rule| &model[rule]));

        let duties = answered.iter().flat_map(|rule| &rule.duty).flat_map(|duty| &duty.answers.cites);
        let cites = own.iter().flat_map(|rule| &rule.cites).chain(duties).chain(case.cites.iter().filter(|_| judged));
        requirements.extend(cites.filter(|cite| cite.sentence.is_some()).map(ToString::to_string));
        rules.extend(own.into_iter().chain(answered).map(|rule| rule.name.clone()));
    }

    /// The verdicts of the cases that were added since the last call.
    pub fn take_verdicts(&mut self) -> Vec<Judged> {
        let mut cases = Vec::from_iter(self.cases.iter().map(|(case, tried)| Judged {
            result: self.verdict_of(case, tried),
            exhibits: if self.context.keeps_traces { tried.exhibits.clone() } else { Vec::new() },
        }));
        cases.sort_by(|a, b| a.result.id.cmp(&b.result.id));
        self.cases.clear();
        cases
    }

    fn is_habitual(&self, fault: &Fault) -> bool {
        self.probe.faults().any(|other| other.is_like(fault))
    }

    fn file(&mut self, fault: &Fault, case: Option<&Scenario>) {
        // Refusals of different traffic are different faults, unless any traffic at all is refused.
        let alone = fault.subject.rule().is_none() && !self.is_habitual(fault);
        let key = (fault.subject, if alone { fault.scenario.name.clone() } else { String::new() });
        let group = self.groups.entry(key).or_insert_with(|| Group { fault: fault.clone(), cases: BTreeSet::new() });
        if fault.rank(&self.context.model) < group.fault.rank(&self.context.model) {
            group.fault = fault.clone();
        }
        group.cases.extend(case.map(|case| case.name.clone()));
    }

    pub async fn shrink(&mut self, walk_budget: Duration) {
        let living = self.groups.values_mut().filter(|group| group.fault.subject != Subject::Death);
        join_all(living.map(async |group| group.fault = shrink(self.context, group.fault.clone(), walk_budget).await))
            .await;
    }

    pub fn add_deaths(&mut self, deaths: &[Fault]) {
        deaths.iter().for_each(|fault| self.file(fault, None));
    }

    pub fn conclude(self, dossier: &mut Dossier) -> (Vec<Finding>, Exercised) {
        let (mut files, mut scenarios) = Default::default();
        let mut findings = Vec::from_iter(merge_alike(self.groups.into_values()).into_iter().map(|mut group| {
            let exhibit = group.fault.exhibit.take().unwrap_or_default();
            let mut found = finding(&self.context.model, self.context.peer(), group.fault, Vec::from_iter(group.cases));
            let fault = format!("{} {}: {}", found.verdict.name(), found.rule, printable(&found.observed));
            found.evidence = dossier.add(&numbered(&mut files, &found.rule), &exhibit, &fault);
            found.close_reason = exhibit.record.get().and_then(|record| record.close_reason.clone());
            found.scenario.iter_mut().for_each(|saved| saved.name = numbered(&mut scenarios, &saved.name));
            found
        }));
        findings.sort_by(|a, b| (b.verdict, &a.rule).cmp(&(a.verdict, &b.rule)));
        (findings, self.exercised)
    }

    /// A case's own verdict, or that of a worse fault which it saw and which belongs to it.
    ///
    /// A fault belongs to the cases named after its rule. If none of those saw it, it belongs to the probe if that did,
    /// since every case would; and else to each case of legal traffic that saw it. An unmet obligation also belongs to
    /// each case that could not reach its point beside it.
    fn verdict_of(&self, case: &Scenario, tried: &Tried) -> CaseResult {
        let mut result = tried.result.clone();
        for (fault, rule) in tried.sightings.iter().filter_map(|fault| Some((fault, fault.subject.rule()?))) {
            let rule = &self.context.model[rule];
            let mut named = self.cases.iter().filter(|(other, _)| other.is_named_after(rule));
            let belongs = match named.any(|(_, other)| other.sightings.iter().any(|seen| seen.is_like(fault))) {
                true => case.is_named_after(rule),
                false if self.is_habitual(fault) => case.name == self.probe.result.id,
                false => case.broken_rule().is_none(),
            };
            let stalled_it = result.verdict == Verdict::Inconclusive && matches!(fault.subject, Subject::Overdue(_));
            if (belongs || stalled_it) && fault.verdict > result.verdict {
                (result.verdict, result.reason) = (fault.verdict, format!("{}: {}", rule.name, fault.observed));
            }
        }
        result
    }
}

/// One walk may be refused in several ways, and one rule broken in two, and each needs files of its own.
fn numbered(uses: &mut BTreeMap<String, usize>, name: &str) -> String {
    match *uses.entry(name.into()).and_modify(|count| *count += 1).or_insert(1) {
        1 => name.into(),
        count => format!("{name}.{count}"),
    }
}

/// Refusals that shrink to the same kinds of steps are one fault after all.
fn merge_alike(groups: impl Iterator<Item = Group>) -> Vec<Group> {
    let shape = |fault: &Fault| {
        let steps = fault.scenario.steps.iter().map(|step| match &step.kind {
            StepKind::Send(pattern) | StepKind::Retrace(pattern) => Ok(pattern.event),
            _ => Err(step.text.clone()),
        });
        (fault.subject, steps.collect::<Vec<_>>())
    };
    let mut merged: Vec<Group> = Vec::new();
    for group in groups {
        match merged.iter_mut().find(|known| shape(&known.fault) == shape(&group.fault)) {
            Some(known) => known.cases.extend(group.cases),
            None => merged.push(group),
        }
    }
    merged
}
