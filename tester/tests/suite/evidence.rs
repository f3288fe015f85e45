//! What a verdict needs to have seen.

use std::sync::atomic::{AtomicUsize, Ordering};

use margay::results::Verdict;

use crate::command::Workspace;
use crate::fake;

/// The verdict of a case in which the server answers with a limit of 1 or 2, under a rule that forbids 2.
fn verdict(mark: &str, limits: impl Fn(usize) -> Option<u64> + Send + 'static) -> Verdict {
    let asked = AtomicUsize::new(0);
    let address = fake::start(move |turn| {
        if turn.is("data_blocked")
            && let Some(limit) = limits(asked.fetch_add(1, Ordering::Relaxed))
        {
            turn.send("max_data", &[("maximum", limit)]);
        }
    });
    let workspace = Workspace::new();
    let model = format!(
        "machine own {{ on max_data(from, f) {{
            /// Not two.
            rule r {mark} {{ require f.maximum != 2 }}
        }} }}
        scenario own.r {{ handshake; send data_blocked; }}"
    );
    workspace.write("own.vsm", &model);
    workspace.run(&format!("replay own.vsm {address}")).results().cases[0].verdict
}

#[test]
fn one_breach_is_proof_unless_the_rule_is_circumstantial() {
    let only_at_first = |turn| Some(if turn == 0 { 2 } else { 1 });
    assert_eq!(verdict("", only_at_first), Verdict::Fail);
    assert_eq!(verdict("circumstantial", only_at_first), Verdict::Pass);
    assert_eq!(verdict("circumstantial", |_| Some(2)), Verdict::Fail);
}

#[test]
fn a_case_in_which_its_rule_never_came_up_is_no_pass() {
    assert_eq!(verdict("", |_| Some(1)), Verdict::Pass);
    assert_eq!(verdict("", |_| None), Verdict::Inconclusive);
}

#[test]
fn a_skip_is_tried_again_only_if_it_rests_on_something_not_having_come() {
    let asked = AtomicUsize::new(0);
    let misses_the_first = fake::start(move |turn| {
        if turn.is("data_blocked") && asked.fetch_add(1, Ordering::Relaxed) > 0 {
            turn.send("max_data", &[("maximum", 1 << 30)]);
        }
    });
    let workspace = Workspace::new();
    let model = r#"
        scenario own.absent { handshake; need flow.connection_limit[me] == 1 << 30 else "too little"; }
        scenario own.awaited {
            handshake;
            send data_blocked;
            pause 100 until flow.connection_limit[me] == 1 << 30;
            need flow.connection_limit[me] == 1 << 30 else "none came";
        }"#;
    workspace.write("own.vsm", model);
    let outcome = workspace.run(&format!("replay own.vsm {misses_the_first}"));
    let cases = Vec::from_iter(outcome.results().cases.iter().map(|case| (case.verdict, case.tries)));
    assert_eq!(cases, [(Verdict::Skipped, 1), (Verdict::Pass, 3)]);
}

#[test]
fn a_case_that_missed_its_own_fault_runs_again_and_relieves_the_others() {
    let asked = AtomicUsize::new(0);
    let right_only_at_first = fake::start(move |turn| {
        if turn.is("data_blocked") {
            turn.send("max_data", &[("maximum", 1 + asked.fetch_add(1, Ordering::Relaxed).min(1) as u64)]);
        }
    });
    let workspace = Workspace::new();
    let model = "machine own { on max_data(from, f) {
            /// Not two.
            rule r circumstantial { require f.maximum != 2 }
        } }
        scenario own.r { handshake; send data_blocked; }
        scenario other.case { handshake; send data_blocked; }";
    workspace.write("own.vsm", model);
    let outcome = workspace.run(&format!("replay own.vsm {right_only_at_first} --jobs 1"));
    assert_eq!(outcome.verdicts(), [("other.case", Verdict::Pass), ("own.r", Verdict::Fail)].into());
}

#[test]
fn an_unanswered_request_is_a_fault_only_if_the_plainest_is_answered() {
    let answers_whole_frames = fake::start_bare(|turn| {
        if turn.is("stream") && turn.field("id") == 0 && turn.field("offset") == 0 && turn.field("fin") == 1 {
            turn.write(0, fake::OK, true);
        }
    });
    for (address, verdict) in [(answers_whole_frames, Verdict::Fail), (fake::start_bare(|_| {}), Verdict::Inconclusive)]
    {
        let outcome = Workspace::new().run(&format!("test {address} --filter '*.request.backwards'"));
        assert_eq!(outcome.results().cases[0].verdict, verdict);
    }
}
