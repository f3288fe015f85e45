//! Proofs through z3.
//!
//! The proof is an induction over events, for all machines at once: a step may assume the types and invariants of
//! every machine. Each obligation is a list of goals, of which none may be reachable (a broken invariant, an overflow)
//! or one must be (a broken rule). A goal becomes a query with no quantifier, which assumes only what is true, so that
//! `unsat` is a proof. An answer of `sat` is replayed on the evaluator before it is believed.

mod commands;
mod counterexample;
mod goal;
mod interpreter;
mod memory;
mod moment;
mod obligations;
mod query;
mod replay;
mod report;
mod script;
mod search;
mod subsumption;
mod term;
mod translate;
mod verdict;
mod wishes;
mod witness;
mod z3;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

pub use counterexample::Counterexample;
pub use interpreter::{Interpretation, Interpreter};
pub use report::{Finding, MachineSummary, Report};
pub use script::smt;

use crate::tree::{MachineId, Model, RuleId};
use verdict::{Task, Verdict};
use z3::Z3;

#[derive(Debug, Clone)]
pub struct Options {
    /// The solver: a path, or a name to look up in `PATH`.
    pub z3: PathBuf,
    /// The time allowed for each query.
    pub timeout: Duration,
    /// How many solvers run at once.
    pub jobs: usize,
}

impl Default for Options {
    fn default() -> Options {
        let jobs = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(8);
        Options { z3: "z3".into(), timeout: Duration::from_secs(10), jobs }
    }
}

/// The solver could not be used. A proof that fails is a [`Report`], not one of these.
#[derive(Debug, thiserror::Error)]
pub enum ProveError {
    #[error(
        "cannot find `{}`, the solver that proofs need; install it with `apt install z3`, `brew install z3` or \
         `pip install z3-solver`",
        .0.display()
    )]
    Missing(PathBuf),
    #[error("cannot run {}: {cause}", program.display())]
    Unrunnable { program: PathBuf, cause: io::Error },
    #[error("z3 stopped before it answered")]
    Stopped,
    #[error("z3 gave an unexpected answer: {0}")]
    Reply(String),
}

/// Tries every obligation of every machine.
pub fn prove(model: &Model, options: &Options) -> Result<Report, ProveError> {
    let started = Instant::now();
    let obligations = obligations::all(model);
    let summaries = model.machines.iter().enumerate().map(|(id, machine)| MachineSummary {
        name: machine.name.clone(),
        invariants: machine.invariants.len(),
        properties: machine.properties.len(),
        rules: model.rules.iter().filter(|rule| rule.machine == MachineId(id)).count(),
        obligations: obligations.iter().filter(|obligation| obligation.subject.machine == MachineId(id)).count(),
        failed: 0,
    });
    let (mut machines, mut failures, mut notes): (Vec<_>, _, _) = (summaries.collect(), Vec::new(), Vec::new());

    let rules = (0..model.rules.len()).map(RuleId).map(Task::FindSubsumers);
    let tasks: Vec<Task> = obligations.into_iter().map(Task::Prove).chain(rules).collect();
    for verdict in run_all(&tasks, model, options)? {
        match verdict {
            Verdict::Fine => {}
            Verdict::Note(finding) => notes.push(finding),
            Verdict::Failed(machine, finding) => {
                machines[machine.0].failed += 1;
                failures.push(finding);
            }
        }
    }
    Ok(Report { machines, failures, notes, elapsed: started.elapsed() })
}

/// The verdicts are in the order of the tasks.
fn run_all(tasks: &[Task], model: &Model, options: &Options) -> Result<Vec<Verdict>, ProveError> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, Verdict)>, ProveError> {
        let mut z3 = Z3::start(options)?;
        let claimed =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|at| *at < tasks.len());
        claimed.map(|index| Ok((index, tasks[index].run(&mut z3, model)?))).collect()
    };
    let batches: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs.min(tasks.len()).max(1)).map(|_| scope.spawn(work)).collect();
        let results =
            workers.into_iter().map(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        results.collect::<Result<_, _>>()
    })?;
    let mut verdicts: Vec<_> = batches.into_iter().flatten().collect();
    verdicts.sort_by_key(|(index, _)| *index);
    Ok(verdicts.into_iter().map(|(_, verdict)| verdict).collect())
}
