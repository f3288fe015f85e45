//! The prover, on the built-in model and on small models with planted mistakes.

#[path = "prove/agreement.rs"]
mod agreement;
#[path = "prove/mistakes.rs"]
mod mistakes;
#[path = "prove/solver.rs"]
mod solver;
#[path = "prove/vacuity.rs"]
mod vacuity;

use margay_models::prove::{Options, Report, prove};
use margay_models::{Model, Source};

/// A model that proves. Tests plant mistakes in it.
const CREDIT: &str = "module toy;
event grant { amount: u32 }
event data { id: u8, end: u32 }
machine credit {
    state {
        limit: map<Side, u32>,
        used: map<(Side, u8), u32>,
    }
    /// The streams add up to no more than the limit.
    invariant within_limit(side: Side) { used.sum(side) <= limit[side] }
    property never_falls(side: Side) { old(limit[side]) <= limit[side] }
    on grant(from, e) { limit[other(from)] = max(limit[other(from)], e.amount); }
    on data(from, e) {
        rule past_limit { require saturating_sub(e.end, used[from, e.id]) <= limit[from] - used.sum(from) }
        used[from, e.id] = max(used[from, e.id], e.end);
    }
}";

/// Gives each rule the description that the language insists on.
fn load(text: &str) -> Model {
    let text = &text.replace(" rule ", "\n/// A rule.\nrule ").replace(" obligation ", "\n/// A duty.\nobligation ");
    Model::load(vec![Source::new("toy.vsm", text)]).unwrap_or_else(|mistake| panic!("{mistake}"))
}

fn report(text: &str) -> Report {
    prove(&load(text), &Options { jobs: 1, ..Options::default() }).unwrap()
}

fn edited(text: &str, from: &str, to: &str) -> String {
    assert_eq!(text.matches(from).count(), 1, "`{from}` must occur once");
    text.replace(from, to)
}

/// Checks that exactly these subjects fail, each with a message that contains the given words.
#[track_caller]
fn assert_fails(report: &Report, expected: &[(&str, &str)]) {
    assert_eq!(report.passed(), expected.is_empty(), "{report}");
    assert_eq!(report.failures.len(), expected.len(), "{report}");
    for (failure, (subject, words)) in report.failures.iter().zip(expected) {
        assert!(failure.subject == *subject && failure.message.contains(words), "{report}");
        assert!(failure.counterexample.iter().all(|counterexample| counterexample.confirmed), "{report}");
    }
}

#[test]
#[ignore = "needs z3"]
fn the_built_in_model_proves_and_each_example_replays() {
    let report = prove(&Model::load(vec![]).unwrap(), &Options::default()).unwrap();
    assert_fails(&report, &[]);
    assert!(report.notes.iter().all(|note| note.message.starts_with("subsumed")), "{report}");
}

#[test]
#[ignore = "needs z3"]
fn the_model_that_mistakes_are_planted_in_proves() {
    assert_fails(&report(CREDIT), &[]);
}
