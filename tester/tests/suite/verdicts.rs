//! Verdicts on servers whose faults are known because they were planted.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use margay::results::Verdict;
use margay_models::{Model, Side};
use margay_shims::Shim;

use crate::command::{Workspace, margay};
use crate::fake::{self, PROTOCOL_VIOLATION};

const HANDSHAKE_DONE: &str = "frame.handshake_done.from_client";

/// Every case that completes the handshake, breaks a rule, and expects a close.
fn cases_that_expect_a_close() -> Vec<String> {
    let model = Model::load(Vec::new()).unwrap();
    let closes = |case: &margay_models::tree::Scenario| {
        let duty = case.broken_rule().and_then(|rule| model[rule].duty.as_ref());
        duty.is_some_and(|duty| !duty.drops) && case.steps.iter().any(|step| step.text == "handshake;")
    };
    model.cases(Side::Client).into_iter().filter(closes).map(|case| case.name).collect()
}

fn verdicts_on_those(address: std::net::SocketAddr) -> Vec<(String, Verdict)> {
    let cases = cases_that_expect_a_close();
    assert!(cases.len() > 50);
    let filters: String = cases.iter().map(|name| format!(" --filter {name}")).collect();
    let outcome = margay(&format!("test {address}{filters}"));
    assert_ne!(outcome.status, 0);
    cases.into_iter().map(|name| (name.clone(), outcome.verdicts()[name.as_str()])).collect()
}

#[test]
fn a_server_that_ignores_every_error_passes_no_case_that_expects_a_close() {
    let verdicts = verdicts_on_those(fake::start(|_| {}));
    let (skipped, judged): (Vec<_>, Vec<_>) = verdicts.iter().partition(|(_, verdict)| *verdict == Verdict::Skipped);
    assert_eq!(Vec::from_iter(judged.iter().filter(|(_, verdict)| *verdict < Verdict::Warn)), [] as [&&_; 0]);
    // It has no extensions, and resumes nothing.
    assert!(skipped.len() * 3 < judged.len(), "{skipped:?}");
}

#[test]
fn a_server_that_closes_every_connection_passes_no_case_that_expects_a_close() {
    let closes_at_once = fake::start(|turn| {
        if turn.is("short_packet") {
            turn.close(PROTOCOL_VIOLATION);
        }
    });
    assert!(verdicts_on_those(closes_at_once).iter().all(|(_, verdict)| *verdict != Verdict::Pass));
}

#[test]
fn a_server_that_closes_on_whatever_comes_after_the_setup_is_found_out_by_the_twin() {
    // The stimulus of this case, and the PING that is its twin, are the first packets after the fence.
    let address = fake::start(|turn| {
        if turn.is("frame") && !turn.is("ack") && turn.field("level") == 3 && turn.field("packet") > 5 {
            turn.close(PROTOCOL_VIOLATION);
        }
    });
    assert_ne!(margay(&format!("test {address} --filter {HANDSHAKE_DONE}")).verdicts()[HANDSHAKE_DONE], Verdict::Pass);
}

fn verdict_on_closing_with(code: u64) -> (Verdict, i32, i32) {
    let address = fake::start(move |turn| {
        if turn.is("max_streams") && turn.field("maximum") > 1 << 60 {
            turn.close(code);
        }
    });
    let [plain, strict] =
        ["", "--strict"].map(|flag| margay(&format!("test {address} --filter streams.limit_too_large.bidi {flag}")));
    (plain.results().cases[0].verdict, plain.status, strict.status)
}

#[test]
fn the_named_code_and_a_generic_one_pass_and_any_other_warns() {
    let [frame_encoding_error, internal_error, flow_control_error] = [0x07, 0x01, 0x03];
    for code in [frame_encoding_error, internal_error, PROTOCOL_VIOLATION] {
        assert_eq!(verdict_on_closing_with(code), (Verdict::Pass, 0, 0));
    }
    assert_eq!(verdict_on_closing_with(flow_control_error), (Verdict::Warn, 0, 1));
}

#[test]
fn a_limit_that_is_one_too_strict_fails_on_the_twin() {
    let address = fake::start(|turn| {
        if turn.is("max_streams") && turn.field("maximum") >= 1 << 60 {
            turn.close(0x07);
        }
    });
    let workspace = Workspace::new();
    let outcome = workspace.run(&format!("test {address} --filter streams.limit_too_large.bidi"));
    let finding = outcome.only_finding();
    assert_eq!((outcome.status, finding.rule.as_str()), (1, "frame.streams.limit_too_large.bidi.twin"));
    let saved = workspace.read(&format!("margay-out/{}", finding.counterexample.as_ref().unwrap()));
    assert!(saved.contains("send max_streams { uni: false, maximum: 1152921504606846976 };"), "{saved}");
}

#[test]
fn a_fault_in_every_handshake_is_one_finding_and_leaves_the_cases_their_verdicts() {
    let address = fake::start(|turn| {
        if turn.is("stream") && turn.field("id") == 2 {
            turn.send("new_token", &[]);
        } else if turn.is("handshake_done") {
            turn.close(PROTOCOL_VIOLATION);
        }
    });
    let outcome = margay(&format!(
        "test {address} --filter {HANDSHAKE_DONE} --filter handshake.probe --filter streams.lower_limit"
    ));
    let finding = outcome.only_finding();
    assert_eq!((finding.rule.as_str(), finding.cases.len(), outcome.status), ("frame.new_token.empty", 3, 1));
    assert_eq!(finding.cites, ["9000:19.7#1"]);
    assert_eq!(Vec::from_iter(outcome.verdicts().into_values()), [Verdict::Pass, Verdict::Pass, Verdict::Fail]);
}

#[test]
fn a_server_that_sends_past_its_credit_is_caught() {
    let address = fake::start(|_| {});
    let outcome = margay(&format!("test {address} --filter '*past_stream_limit.as_sender'"));
    assert_eq!(outcome.only_finding().rule, "frame.flow.past_stream_limit");
    assert_eq!(outcome.results().cases[0].verdict, Verdict::Fail);
}

#[test]
fn a_close_that_blames_nobody_is_no_verdict() {
    let connection_refused = 0x02;
    let address = fake::start(move |turn| {
        if turn.is("max_streams") {
            turn.close(connection_refused);
        }
    });
    let outcome = margay(&format!("test {address} --filter streams.limit_too_large --filter streams.lower_limit"));
    assert_eq!((outcome.status, outcome.results().count(Verdict::Inconclusive)), (3, 3));
    assert!(outcome.results().findings.is_empty());
}

#[test]
fn a_case_does_not_pass_on_a_try_that_broke_its_rule() {
    // Only one try gets the close that the case needs, and a fake server never repeats a close.
    let has_closed = AtomicBool::new(false);
    let address = fake::start(move |turn| {
        if turn.is("unknown_frame") && !has_closed.swap(true, Ordering::Relaxed) {
            turn.close(PROTOCOL_VIOLATION);
        }
    });
    let outcome = margay(&format!("test {address} --filter lingering.close_not_repeated"));
    assert_ne!(outcome.results().cases[0].verdict, Verdict::Pass);
}

#[test]
fn a_case_on_timing_that_never_reached_its_point_runs_again_after_the_others() {
    const MODEL: &str = r#"module quic::frame::promise;
        machine promise {
            /// A server that sends MAX_STREAMS goes on to send MAX_DATA.
            obligation broken(side: Side) within 50 cites "9000:4.6";
            on max_streams(from, f) { if from == server { owe broken(server); } }
            on max_data(from, f) { meet broken(from); }
        }
        scenario promise.broken { handshake; send data_blocked; settle; }"#;
    let tries = AtomicUsize::new(0);
    let address = fake::start(move |turn| {
        if turn.is("data_blocked") && tries.fetch_add(1, Ordering::Relaxed) >= 3 {
            turn.send("max_streams", &[]);
        }
    });
    let workspace = Workspace::new();
    workspace.write("promise.vsm", MODEL);
    let outcome = workspace.run(&format!("test {address} --model promise.vsm --filter promise.broken"));
    assert_eq!(outcome.verdicts()["frame.promise.broken"], Verdict::Fail);
}

#[test]
fn a_silence_that_is_allowed_does_not_pass_a_case_that_awaits_something() {
    const MODEL: &str = r#"module quic::frame::excuse;
        machine excuse { on data_blocked(from, f) { risk drop; } }
        scenario excuse.awaited { handshake; provoke data_blocked; await closing.ended else "no close came"; }"#;
    let address = fake::start(|turn| {
        let acknowledging = 0;
        if turn.is("data_blocked") {
            turn.endpoint.act("stop", &[acknowledging]).unwrap();
            turn.endpoint.proceed();
        }
    });
    let workspace = Workspace::new();
    workspace.write("excuse.vsm", MODEL);
    let outcome = workspace.run(&format!("test {address} --model excuse.vsm --filter excuse.awaited"));
    let case = &outcome.results().cases[0];
    assert_eq!((case.verdict, &*case.reason), (Verdict::Inconclusive, "no close came"));
}
