//! Two endpoints keep a connection going, and break no rule by themselves.

use std::time::Duration;

use margay_models::Side::{Client, Server};
use margay_shims::quic::Suite;
use margay_shims::{Ending, Shim, Uptake};

use crate::observer::Pin::{Bytes, Int};
use crate::observer::quic;
use crate::pair::{End, Pair, Path};

#[test]
fn a_handshake_completes_with_each_cipher_suite() {
    for suite in [Suite::Aes128Gcm, Suite::Aes256Gcm, Suite::Chacha20Poly1305] {
        let mut pair = Pair::new(quic(), Path::default());
        pair.client.send("client_hello", &[("first_suite", Int(suite as u64)), ("only_suite", Int(1))]);
        pair.connect();
        for end in [&pair.client, &pair.server] {
            assert!(end.endpoint.negotiated().contains(&("cipher_suite", suite.name().into())));
        }
        assert_eq!(pair.broken(), []);
    }
}

#[test]
fn loss_duplication_and_reordering_make_neither_side_break_a_rule() {
    for seed in 0..60 {
        let mut pair = Pair::new(quic(), Path { delay_ms: 5, jitter_ms: 80, loss: 0.2, duplication: 0.2, seed });
        pair.server = End::with_chain(quic(), Server, [1, 12][seed as usize % 2]);
        pair.client.act("cid_length", &[[8, 0, 20][seed as usize % 3]]);
        pair.connect();
        pair.client.act("request", &[]);
        pair.client.send("stream", &[("id", Int(4)), ("length", Int(5))]);
        pair.client.send("reset_stream", &[("id", Int(4)), ("final_size", Int(5))]);
        pair.server.send("new_connection_id", &[("retire_prior_to", Int(1))]);
        pair.run();
        assert_eq!(pair.broken(), [], "seed {seed}");
        assert!(pair.server.observer.values(Client, "stream", "fin").contains(&1), "seed {seed}");
        assert!(pair.server.observer.values(Client, "retire_connection_id", "sequence").contains(&0), "seed {seed}");
    }
}

#[test]
fn either_side_follows_the_others_key_updates() {
    let mut pair = Pair::established();
    for generation in 1..=4 {
        let end = if generation % 2 == 1 { &mut pair.client } else { &mut pair.server };
        end.send("short_packet", &[("generation", Int(generation))]);
        pair.run();
        assert_eq!(pair.client.observer.values(Server, "short_packet", "generation").last(), Some(&generation));
        assert_eq!(pair.server.observer.values(Client, "short_packet", "generation").last(), Some(&generation));
    }
    assert_eq!(pair.broken(), []);
}

#[test]
fn a_client_that_holds_its_finished_still_feeds_the_amplification_limit() {
    let mut pair = Pair::new(quic(), Path::default());
    pair.server = End::with_chain(quic(), Server, 30);
    pair.client.act("hello", &[]);
    while let sent @ [_, ..] = &pair.client.flush(pair.now)[..] {
        sent.iter().for_each(|datagram| pair.server.receive(datagram, pair.now));
        pair.server.flush(pair.now).iter().for_each(|datagram| pair.client.receive(datagram, pair.now));
    }
    assert_eq!(pair.client.endpoint.awaiting(), None, "the server had to wait for a timeout");
    assert_eq!(pair.client.observer.seen(Client, "handshake_packet").count(), 0);
    assert_eq!([pair.broken(), pair.client.observer.suspected].concat(), []);
}

#[test]
fn a_client_follows_the_first_retry_and_no_other() {
    let (mut client, mut server) = (End::new(quic(), Client), End::new(quic(), Server));
    client.send("initial_packet", &[("dcid", Bytes(b"original")), ("scid", Bytes(b"client"))]);
    server.receive(&client.flush(Duration::ZERO)[0], Duration::ZERO);
    for (scid, tag_valid) in [(b"forged", 0), (b"former", 1), (b"latter", 1)] {
        let pins =
            [("dcid", Bytes(b"client")), ("scid", Bytes(scid)), ("token", Bytes(scid)), ("tag_valid", Int(tag_valid))];
        server.send("retry", &pins);
        client.receive(&server.flush(Duration::ZERO).pop().unwrap(), Duration::ZERO);
    }
    assert_eq!(client.flush(Duration::ZERO).len(), 1);
    let former = client.observer.monitor.blobs.intern(b"former");
    assert_eq!(client.observer.values(Client, "initial_packet", "token"), [0, former]);
    assert_eq!(client.observer.values(Client, "initial_packet", "dcid")[1], former);
    assert_eq!(client.observer.values(Client, "initial_packet", "number"), [0, 1]);
    assert!(client.observer.broken.iter().all(|(side, _)| *side == Server));
}

#[test]
fn version_negotiation_ends_a_connection_unless_an_unknown_version_asked_for_it() {
    for asked in [false, true] {
        let mut client = End::new(quic(), Client);
        if asked {
            client.send("unknown_version", &[]);
        }
        client.act("handshake", &[]);
        client.flush(Duration::ZERO);
        client.receive(b"\xc0\0\0\0\0\0\0\x1a\x2a\x3a\x4a", Duration::ZERO);
        assert_eq!(client.endpoint.ending().is_none(), asked);
    }
}

#[test]
fn a_long_round_trip_is_learnt_so_that_later_frames_go_out_once() {
    let mut pair = Pair::new(quic(), Path { delay_ms: 300, ..Path::default() });
    pair.connect();
    pair.client.send("max_data", &[]);
    pair.run();
    assert_eq!(pair.client.observer.seen(Client, "max_data").count(), 1);
}

#[test]
fn timeouts_during_the_handshake_do_not_slow_the_first_retransmission_after_it() {
    let (mut client, mut server) = (End::new(quic(), Client), End::new(quic(), Server));
    client.act("handshake", &[]);
    let mut now = Duration::ZERO;
    server.receive(&client.flush(now)[0], now);
    server.flush(now).iter().for_each(|datagram| client.receive(datagram, now));
    let finished = client.flush(now);
    let first_timeout = client.endpoint.timer().unwrap();
    for _ in 0..3 {
        now = client.endpoint.timer().unwrap();
        client.flush(now);
    }
    finished.iter().for_each(|datagram| server.receive(datagram, now));
    server.flush(now).iter().for_each(|datagram| client.receive(datagram, now));
    client.flush(now);
    assert!(client.endpoint.is_established());
    assert_eq!(client.endpoint.timer(), Some(now + first_timeout));
}

#[test]
fn a_stimulus_is_processed_only_if_its_own_packet_is_acknowledged() {
    for (loss, uptake) in [(0.0, Uptake::Processed), (1.0, Uptake::PassedOver)] {
        let mut pair = Pair::established();
        pair.client.endpoint.begin_stimulus();
        pair.client.send("ping", &[]);
        pair.client.endpoint.end_stimulus();
        pair.path.loss = loss;
        pair.run();
        pair.path.loss = 0.0;
        pair.client.endpoint.fence();
        pair.run();
        assert_eq!(pair.client.endpoint.uptake(), uptake);
    }
}

#[test]
fn a_peer_that_calls_for_answers_without_end_gets_the_endpoint_stuck() {
    let mut pair = Pair::established();
    for stream in 0..1000 {
        pair.server.send("stop_sending", &[("id", Int(4 * stream + 1))]);
    }
    pair.server.flush(pair.now).iter().for_each(|datagram| pair.client.receive(datagram, pair.now));
    assert!(matches!(pair.client.endpoint.ending(), Some(Ending::Stuck(reason)) if reason.contains("answers at once")));
    assert_eq!(pair.client.flush(pair.now).len(), 0);
}

#[test]
fn a_close_ends_the_connection_with_its_code_and_reason() {
    let mut pair = Pair::established();
    pair.server.send("connection_close", &[("code", Int(0x0a)), ("reason", Bytes(b"why"))]);
    pair.run();
    assert_eq!(pair.client.endpoint.ending(), Some(&Ending::Closed { code: 0x0a, reason: "why".into() }));
    assert_eq!(pair.broken(), []);
}
