//! What the solver's answers mean for an obligation or a rule.

use itertools::Itertools;

use super::obligations::{Obligation, Subject};
use super::search::{Wanted, find};
use super::subsumption::subsumers;
use super::z3::{Stall, Z3};
use super::{Counterexample, Finding, ProveError};
use crate::tree::{MachineId, Model, RuleId};

pub enum Task<'m> {
    Prove(Obligation<'m>),
    FindSubsumers(RuleId),
}

pub enum Verdict {
    Fine,
    Note(Finding),
    Failed(MachineId, Finding),
}

impl Task<'_> {
    pub fn run(&self, z3: &mut Z3, model: &Model) -> Result<Verdict, ProveError> {
        match self {
            Task::Prove(obligation) if obligation.demand.wants_example() => exemplify(z3, model, obligation),
            Task::Prove(obligation) => exclude(z3, model, obligation),
            Task::FindSubsumers(rule) => {
                let subject = |rule: RuleId| Subject::rule(model, &model[rule]);
                let message = match subsumers(z3, model, *rule) {
                    Ok(others) if others.is_empty() => return Ok(Verdict::Fine),
                    Ok(others) => format!("subsumed by {}", others.into_iter().map(|id| subject(id).name).join(", ")),
                    Err(stall) => undecided("another rule subsumes it", stall)?,
                };
                Ok(Verdict::Note(finding(model, &subject(*rule), message)))
            }
        }
    }
}

/// No goal may be reachable.
fn exclude(
    z3: &mut Z3,
    model: &Model,
    Obligation { subject, demand, goals }: &Obligation,
) -> Result<Verdict, ProveError> {
    let (claim, failure) = demand.words();
    for goal in goals {
        let (message, counterexample) = match find(z3, model, goal, Wanted::Smallest) {
            Ok(None) => continue,
            Ok(Some(witness)) => (failure.into(), Some(Counterexample::new(model, subject.machine, goal, &witness))),
            Err(stall) => {
                let on = goal.event.map(|event| format!(" on `{}`", model[event].name)).unwrap_or_default();
                (undecided(&format!("{claim}{on}"), stall)?, None)
            }
        };
        return Ok(Verdict::Failed(subject.machine, Finding { counterexample, ..finding(model, subject, message) }));
    }
    Ok(Verdict::Fine)
}

/// Some goal must be reachable.
fn exemplify(
    z3: &mut Z3,
    model: &Model,
    Obligation { subject, demand, goals }: &Obligation,
) -> Result<Verdict, ProveError> {
    let (claim, failure) = demand.words();
    let (mut message, mut unconfirmed) = (failure.to_owned(), false);
    for goal in goals {
        match find(z3, model, goal, Wanted::Any) {
            Ok(Some(witness)) if witness.confirmed => return Ok(Verdict::Fine),
            Ok(witness) => unconfirmed |= witness.is_some(),
            Err(stall) => message = undecided(claim, stall)?,
        }
    }
    Ok(match unconfirmed {
        true => Verdict::Note(finding(model, subject, format!("{claim}, but the evaluator confirmed no example"))),
        false => Verdict::Failed(subject.machine, finding(model, subject, message)),
    })
}

fn undecided(question: &str, stall: Stall) -> Result<String, ProveError> {
    match stall {
        Stall::Broken(error) => Err(error),
        _ => Ok(format!("cannot tell whether {question}: {stall}")),
    }
}

fn finding(model: &Model, subject: &Subject, message: String) -> Finding {
    let (place, doc) = (subject.place(model), subject.doc.into());
    Finding { subject: subject.name.clone(), place, doc, message, counterexample: None }
}
