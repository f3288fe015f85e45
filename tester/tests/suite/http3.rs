//! Verdicts at the application layer, on servers whose HTTP/3 is planted.

use std::time::{Duration, Instant};

use margay::results::Verdict::{self, Fail, Inconclusive, Pass, Skipped, Warn};
use margay_shims::Shim;

use crate::command::margay;
use crate::fake::{self, OK, Turn};

const BAD_REQUEST: &str = "01040000ff04";
const H3_GENERAL_PROTOCOL_ERROR: u64 = 0x101;
const H3_FRAME_UNEXPECTED: u64 = 0x105;
const H3_REQUEST_CANCELLED: u64 = 0x10c;
const H3_MESSAGE_ERROR: u64 = 0x10e;

fn verdict(case: &str, behave: impl Fn(&mut Turn) + Send + 'static) -> Verdict {
    margay(&format!("test {} --filter '*.{case}'", fake::start_bare(behave))).results().cases[0].verdict
}

fn reset(turn: &mut Turn, code: u64) {
    turn.send("reset_stream", &[("id", turn.field("id")), ("code", code)]);
}

/// On a server that serves each request unless it has a name with capitals.
fn verdict_on_refusing(refuse: fn(&mut Turn)) -> Verdict {
    verdict("field.capitals", move |turn| {
        if turn.is("field_line") {
            *turn.memory |= turn.field("capitals");
        } else if turn.is("h3_end") {
            if std::mem::take(turn.memory) == 1 { refuse(turn) } else { turn.write(turn.field("id"), OK, true) }
        }
    })
}

#[test]
fn a_malformed_request_passes_with_a_stream_error_or_a_close() {
    assert_eq!(verdict_on_refusing(|turn| reset(turn, H3_MESSAGE_ERROR)), Pass);
    assert_eq!(verdict_on_refusing(|turn| reset(turn, H3_GENERAL_PROTOCOL_ERROR)), Pass);
    assert_eq!(verdict_on_refusing(|turn| turn.send("application_close", &[("code", H3_MESSAGE_ERROR)])), Pass);
}

#[test]
fn another_refusal_warns() {
    assert_eq!(verdict_on_refusing(|turn| turn.write(turn.field("id"), BAD_REQUEST, true)), Warn);
    assert_eq!(verdict_on_refusing(|turn| reset(turn, H3_REQUEST_CANCELLED)), Warn);
}

#[test]
fn serving_it_fails_and_so_does_leaving_it() {
    assert_eq!(verdict_on_refusing(|turn| turn.write(turn.field("id"), OK, true)), Fail);
    assert_eq!(verdict_on_refusing(|_| {}), Fail);
}

#[test]
fn a_server_that_refuses_every_request_is_found_out_by_the_twin() {
    let refuses = |code| {
        move |turn: &mut Turn| {
            if turn.is("h3_end") {
                reset(turn, code)
            }
        }
    };
    assert_eq!(verdict("field.capitals", refuses(H3_MESSAGE_ERROR)), Fail);
    assert_eq!(verdict("field.capitals", refuses(H3_REQUEST_CANCELLED)), Inconclusive);
}

#[test]
fn an_application_that_never_runs_is_not_accused_on_the_word_of_its_transport() {
    assert_eq!(verdict("control.second_settings", |_| {}), Inconclusive);
}

#[test]
fn an_application_that_reads_late_is_waited_for() {
    // It looks at its streams at the first packet after 400 ms, which is longer than the transport is given to close.
    let start = Instant::now();
    let is_late = move |turn: &Turn| start.elapsed() > Duration::from_millis(*turn.memory + 400);
    let late = move |turn: &mut Turn| {
        if turn.is("h3_settings") && turn.field("end") > 5 {
            *turn.memory = start.elapsed().as_millis() as u64;
        } else if *turn.memory > 0 && is_late(turn) && !turn.endpoint.has_closed() {
            turn.send("application_close", &[("code", H3_FRAME_UNEXPECTED)]);
        } else if *turn.memory == 0 && turn.is("h3_end") {
            turn.write(turn.field("id"), OK, true);
        }
    };
    assert_eq!(verdict("control.second_settings", late), Pass);
}

#[test]
fn content_is_held_only_against_a_server_that_waits_for_it() {
    let answers_at = |event| {
        move |turn: &mut Turn| {
            if turn.is(event) {
                turn.write(turn.field("id"), OK, true)
            }
        }
    };
    assert_eq!(verdict("content.too_short", answers_at("field_section_end")), Skipped);
    assert_eq!(verdict("content.too_short", answers_at("h3_end")), Warn);
}

#[test]
fn a_code_of_http3_stands_for_none_of_the_transport() {
    let closes = |turn: &mut Turn| {
        if turn.is("handshake_done") {
            turn.send("application_close", &[("code", H3_GENERAL_PROTOCOL_ERROR)]);
        }
    };
    assert_eq!(verdict("handshake_done.from_client", closes), Warn);
}

/// Promises `GET https://a/` with each response, as push 0, 1, … up to `last`.
fn pushes_up_to(last: u64) -> impl Fn(&mut Turn) {
    move |turn| {
        if turn.is("h3_end") {
            let (id, push) = (turn.field("id"), turn.field("id") / 4);
            let promise = if push <= last { format!("0509{push:02x}0000d1d7c1500161") } else { String::new() };
            turn.write(id, &(promise + OK), true);
        }
    }
}

#[test]
fn a_server_that_pushes_is_held_to_the_limit_and_to_goaway() {
    assert_eq!(verdict("push.promise_past_limit", pushes_up_to(0)), Pass);
    assert_eq!(verdict("push.promise_past_limit", pushes_up_to(1)), Fail);
    assert_eq!(verdict("push.none_after_goaway", pushes_up_to(0)), Pass);
    assert_eq!(verdict("push.none_after_goaway", pushes_up_to(1)), Fail);
}

#[test]
fn a_response_that_is_never_ended_fails() {
    let answers = |fin| {
        move |turn: &mut Turn| {
            if turn.is("h3_end") {
                turn.write(0, "01060000d9540131000161", fin)
            }
        }
    };
    assert_eq!([true, false].map(|fin| verdict("response.to_its_end", answers(fin))), [Pass, Fail]);
}
