//! Live mutants: negative cases that passed are run again, through a shim that distorts the peer's answer or limit.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use margay_models::mutate::coverage::{Fate, Mutant, Sampling, limits};
use margay_models::mutate::{Edit, Judge, Operator, Site, Stuck};
use margay_models::tree::{Scenario, Verb};
use margay_models::{Event, Model};
use margay_shims::mutant::{self, Distortion};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::Campaign;
use crate::protocol::Dialer;
use crate::results::{Results, Verdict};
use crate::run::{Provocation, Recorded, Suite};

/// The reasons that the model's codes and duties state, by name.
pub(super) const REASONS: [(&str, &str); 3] = [
    ("generic_code", "The code is declared generic, so it may stand for the specific one."),
    ("listed_code", "The code is among the answers that a rule which margay broke lists after `else`."),
    ("listed_silence", "A rule that margay broke lists `drop` after `else`, so no answer is due."),
];
/// How many cases each mutation of answers gets, for each trace that a site gets.
const CASES_PER_TRACE: usize = 8;
const RUNS_AT_ONCE: usize = 4;

/// A case that passed, and the connection on which it broke its rule.
#[derive(Clone, Copy)]
struct Passed<'a> {
    case: &'a Scenario,
    recorded: &'a Recorded,
    provocation: &'a Provocation,
}

struct Run<'a> {
    site: String,
    distortion: Distortion,
    cases: Vec<Passed<'a>>,
    /// Legal cases on the same machines. A negative case that is refused on its way to the limit leaves that to them.
    witnesses: Vec<&'a Scenario>,
}

/// Also says why any run gave no mutants.
pub(super) async fn mutants(
    campaign: &Campaign<'_>,
    (results, archive): (&Results, &[Recorded]),
    sampling: Sampling,
) -> (Vec<Mutant>, Vec<String>) {
    let has_passed = |case: &&Scenario| results.case(&case.name).is_some_and(|result| result.verdict == Verdict::Pass);
    let cases = campaign.suite.cases.iter().filter(|case| has_passed(case) && !case.perilous);
    let legal = campaign.suite.cases.iter().filter(|case| case.broken_rule().is_none() && !case.perilous);
    let legal = Vec::from_iter(legal.filter_map(|case| Some((case, results.case(&case.name)?.verdict))));
    let passed = cases.filter_map(|case| {
        let mut own = archive.iter().filter(|recorded| recorded.trace.name == case.name);
        let (recorded, provocation) = own.find_map(|recorded| Some((recorded, recorded.provocation.as_ref()?)))?;
        provocation.code.map(|_| Passed { case, recorded, provocation })
    });
    let runs = plan(&campaign.judge(), &Vec::from_iter(passed), &legal, sampling);
    let runs = stream::iter(&runs).map(|run| perform(campaign, run)).buffered(campaign.runs_at_once(RUNS_AT_ONCE));
    let (mut mutants, mut errors) = (Vec::new(), Vec::new());
    for outcome in runs.collect::<Vec<_>>().await {
        outcome.map_or_else(|error| errors.push(error), |more| mutants.extend(more));
    }
    (mutants, errors)
}

fn plan<'a>(
    judge: &Judge,
    passed: &[Passed<'a>],
    legal: &[(&'a Scenario, Verdict)],
    sampling: Sampling,
) -> Vec<Run<'a>> {
    let (model, mut rng) = (&judge.model, StdRng::seed_from_u64(sampling.seed));
    let mut sample = |cases: Vec<Passed<'a>>, most| Vec::from_iter(cases.sample(&mut rng, most).copied());
    let mut runs = Vec::new();
    for operator in [Operator::Remove(1), Operator::Flip, Operator::StuckAt(Stuck::Least)] {
        let changes = |code: u64| operator == Operator::Remove(1) || operator.on_number(code, u64::MAX) != code;
        // The least code is one for connections.
        let suits = |passed: &&Passed| {
            passed.provocation.code.is_some_and(changes)
                && (passed.provocation.has_closed || !matches!(operator, Operator::StuckAt(_)))
        };
        let cases = sample(passed.iter().filter(suits).copied().collect(), sampling.traces * CASES_PER_TRACE);
        let site = if operator == Operator::Remove(1) { "answer" } else { "answer.code" };
        runs.push(Run { site: site.into(), distortion: Distortion::Answer(operator), cases, witnesses: Vec::new() });
    }
    let mut limited = BTreeMap::<Site, Vec<Passed>>::new();
    // A peer that refuses legal traffic there may be off its limit already, and one more step would prove nothing.
    let is_exact = |passed: &&Passed| {
        !legal.iter().any(|(case, verdict)| verdict.is_fault() && is_on_machine_of(model, passed, case))
    };
    for passed in passed.iter().filter(is_exact) {
        let found = limits(judge, &passed.recorded.trace, passed.provocation.at, passed.provocation.rule);
        found.into_iter().for_each(|site| limited.entry(site).or_default().push(*passed));
    }
    for (site, cases) in limited {
        let (Site::Field(kind, field), cases) = (site, sample(cases, sampling.traces)) else { continue };
        for up in [true, false] {
            let (operator, max) = (Operator::OffByOne { up }, model[kind].fields[field].domain.max);
            let distortion = Distortion::Field { kind, field, max, operator };
            // Zero cannot be one too low.
            let changes = |event: &Event| {
                event.kind == kind
                    && event.from == judge.peer
                    && operator.on_number(event.fields[field], max) != event.fields[field]
            };
            let cases =
                cases.iter().filter(|passed| passed.recorded.trace.moments.iter().any(|moment| changes(&moment.event)));
            let is_witness = |case: &&Scenario| cases.clone().any(|passed| is_on_machine_of(model, passed, case));
            let witnesses = legal.iter().filter(|(_, verdict)| up && *verdict == Verdict::Pass);
            let witnesses = witnesses.map(|(case, _)| *case).filter(is_witness).collect();
            runs.push(Run { site: site.name(model), distortion, cases: cases.copied().collect(), witnesses });
        }
    }
    runs.retain(|run| !run.cases.is_empty());
    runs
}

fn is_on_machine_of(model: &Model, passed: &Passed, case: &Scenario) -> bool {
    let machine = model[passed.provocation.rule].name.rsplit_once('.');
    machine.and_then(|(machine, _)| case.name.strip_prefix(machine)).is_some_and(|rest| rest.starts_with('.'))
}

async fn perform(
    campaign: &Campaign<'_>,
    Run { site, distortion, cases, witnesses }: &Run<'_>,
) -> Result<Vec<Mutant>, String> {
    let (plain, distortion, judge) = (campaign.suite.dial.clone(), *distortion, campaign.judge());
    let dial: Dialer = Rc::new(move || Box::new(mutant::Mutant::new(plain(), distortion)));
    let scenarios = Vec::from_iter(cases.iter().map(|passed| passed.case).chain(witnesses.iter().copied()).cloned());
    let suite = Suite { dial, cases: &scenarios, progress: &|_| {}, ..campaign.suite.clone() };
    let results = suite.run(&mut campaign.peer(), pending()).await;
    campaign.count([results.connections, results.packets, results.frames]);
    let (Distortion::Answer(operator) | Distortion::Field { operator, .. }) = distortion;
    // A peer that has gone would seem to have every mutant caught, or none.
    let death = results.findings.iter().find(|finding| finding.died).map(|finding| &finding.observed);
    if let Some(error) = results.error.as_ref().or(death) {
        return Err(format!("The live mutants with `{site}` {operator} are left out: {error}."));
    }
    let mutant = |passed: &Passed| {
        let own = results.case(&passed.case.name)?;
        let witnesses = witnesses.iter().filter(|case| is_on_machine_of(&judge.model, passed, case));
        let mut faults =
            witnesses.filter_map(|case| results.case(&case.name)).filter(|result| result.verdict.is_fault());
        let result = faults.next().filter(|_| own.verdict == Verdict::Inconclusive).unwrap_or(own);
        let objections = BTreeSet::from_iter(result.verdict.is_fault().then_some(passed.provocation.rule));
        let reason = matches!(distortion, Distortion::Answer(_)).then(|| reason(&judge, passed, operator)).flatten();
        let example = format!("{}: {}", result.verdict.name(), result.reason);
        let (how, case) = (format!("{operator}, live"), passed.case.name.clone());
        Some(Mutant { site: site.clone(), how, example, case, fate: Fate::new(reason, objections) })
    };
    Ok(cases.iter().filter_map(mutant).collect())
}

/// Why the mutated answer is legal, if it is.
fn reason(judge: &Judge, Passed { recorded, provocation, .. }: &Passed, operator: Operator) -> Option<String> {
    let (model, was) = (&judge.model, provocation.code?);
    let (verb, code) = match operator {
        Operator::Remove(_) => (Verb::Ignore, was),
        _ => (Verb::Miscode, operator.on_number(was, u64::MAX)),
    };
    let duties = provocation.broken.iter().filter_map(|rule| model[*rule].duty.as_ref());
    if verb == Verb::Ignore && duties.clone().any(|duty| duty.drops) {
        return Some(REASONS[2].0.into());
    }
    let listed =
        duties.flat_map(|duty| if provocation.has_closed { &duty.answers.codes } else { &duty.answers.resets });
    let listed = Vec::from_iter(listed.copied());
    if verb == Verb::Miscode && model.fits(code, &listed) {
        return Some(REASONS[usize::from(model.is_among(code, &listed))].0.into());
    }
    let edit = Edit { was, code, ..Edit::of(verb, provocation.at, &recorded.trace.moments[provocation.at].event) };
    judge.liberty_for(&recorded.trace, &edit).map(|liberty| liberty.name.clone())
}
