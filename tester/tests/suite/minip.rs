//! A protocol with no Rust of its own, and the ping_pong programs that speak it.

use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Duration;

use margay::embedded::ping_pong::{self, Variant};
use margay::results::Verdict;
use margay_models::run::Monitor;
use margay_models::{Model, Side};
use margay_shims::{Io, plain};

use crate::command::{Outcome, ROOT, margay};

fn test(iut: &str) -> Outcome {
    margay(&format!("test --model '{ROOT}/models/minip' --iut {iut}"))
}

fn failures(variant: &str) -> Vec<String> {
    let outcome = test(&format!("ping_pong:{variant}"));
    assert_eq!(outcome.status, 1);
    outcome.results().findings.iter().map(|finding| finding.rule.clone()).collect()
}

#[test]
fn the_functional_server_passes_every_case() {
    let outcome = test("ping_pong");
    assert_eq!((outcome.status, outcome.results().count(Verdict::Pass)), (0, outcome.results().cases.len()));
}

#[test]
fn the_random_server_answers_unasked() {
    assert_eq!(failures("random"), ["exchange.turns.unasked"]);
}

#[test]
fn the_flaky_server_leaves_a_ping_unanswered() {
    assert_eq!(failures("flaky"), ["exchange.turns.unanswered"]);
}

#[test]
fn the_failing_server_pings_and_never_answers() {
    assert_eq!(failures("fail"), ["exchange.roles.ping_from_server", "exchange.turns.unanswered"]);
}

#[test]
fn the_vulnerable_server_dies() {
    assert_eq!(failures("vulnerable"), ["format.datagram.unknown_type.oversized"]);
}

/// Answers a client with `pong`, and returns the first rule that it breaks and whether it ended well.
fn judge_client(variant: Variant, pong: &[u8]) -> (Option<String>, bool) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let client = std::thread::spawn(move || ping_pong::ping(address, variant));

    let model = Arc::new(Model::load_or("minip", Vec::new()).unwrap());
    let (format, mut monitor) =
        (plain::Format::new(model.clone()).unwrap(), Monitor::new(model.clone(), None).unwrap());
    let mut broken = Vec::new();
    let mut judge = |from, datagram: &[u8]| {
        let mut events = Vec::new();
        format
            .decode(from, datagram, &mut Io { now: Duration::ZERO, blobs: &mut monitor.blobs, events: &mut events })
            .unwrap();
        for event in &events {
            let violations = monitor.observe(event, Duration::ZERO).unwrap().violations;
            broken
                .extend(violations.iter().filter(|_| from == Side::Client).map(|found| model[found.rule].name.clone()));
        }
    };
    // It answers only once the client has fallen quiet, so that a second PING cannot hide behind the PONG.
    socket.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    let (mut buffer, mut asker) = ([0; 100], None);
    while !client.is_finished() {
        if let Ok((length, from)) = socket.recv_from(&mut buffer) {
            judge(Side::Client, &buffer[..length]);
            asker = Some(from);
        } else if let Some(asker) = asker.take() {
            judge(Side::Server, pong);
            socket.send_to(pong, asker).unwrap();
        }
    }
    (broken.into_iter().next(), client.join().unwrap().is_ok())
}

#[test]
fn the_same_model_tells_the_clients_apart() {
    let pong = b"\x02pong\x03\0\0\0\0\0\0\0\0";
    assert_eq!(judge_client(Variant::Functional, pong), (None, true));
    for (variant, rule) in [
        (Variant::Random, "exchange.turns.second_ping"),
        (Variant::Flaky, "format.datagram.no_timestamp"),
        (Variant::Fail, "exchange.roles.pong_from_client"),
    ] {
        assert_eq!(judge_client(variant, pong), (Some(rule.into()), true));
    }
    assert_eq!(judge_client(Variant::Functional, &[0x7f; 65]), (None, true));
    assert_eq!(judge_client(Variant::Vulnerable, &[0x7f; 65]), (None, false));
}
