//! Unusual ways to open a connection reach the peer as asked, and the handshake still completes.

use margay_models::Side::{Client, Server};
use margay_shims::Shim;

use crate::observer::Pin::{Bytes, Int};
use crate::observer::quic;
use crate::pair::{End, Pair, Path};

const VERSION_2: u64 = 0x6b3343cf;

fn pair() -> Pair {
    Pair::new(quic(), Path::default())
}

#[test]
fn an_edited_client_hello_still_completes_the_handshake() {
    let edits = [
        ("session_id_size", 32),
        ("offers_older_tls", 1),
        ("first_suite", 0x2a2a),
        ("padding", 5000),
        ("key_share", 0),
    ];
    for (field, value) in edits {
        let mut pair = pair();
        pair.client.send("client_hello", &[(field, Int(value))]);
        pair.connect();
        assert_eq!(pair.server.observer.values(Client, "client_hello", field)[0], value, "{field}");
    }
}

#[test]
fn edits_survive_a_hello_retry_request() {
    let mut pair = pair();
    pair.client.send("client_hello", &[("key_share", Int(0)), ("padding", Int(7))]);
    pair.connect();
    assert_eq!(pair.client.observer.values(Server, "server_hello", "retry"), [1, 0]);
    assert_eq!(pair.server.observer.values(Client, "client_hello", "padding"), [7, 7]);
}

#[test]
fn transport_parameters_can_be_left_out_or_misplaced() {
    for draft in [0, 1] {
        let mut pair = pair();
        pair.client.send("parameters_end", &[("present", Int(0)), ("draft_codepoint", Int(draft))]);
        pair.client.act("hello", &[]);
        pair.server.receive(&pair.client.flush(pair.now)[0], pair.now);
        assert_eq!(pair.server.observer.values(Client, "parameters_end", "present"), [0]);
        assert_eq!(pair.server.observer.values(Client, "parameters_end", "draft_codepoint"), [draft]);
    }
}

#[test]
fn a_client_hello_goes_in_pieces_with_the_last_first() {
    let mut pair = pair();
    pair.client.act("split_crypto", &[100, 1]);
    pair.connect();
    assert_eq!(pair.server.observer.values(Client, "crypto", "offset")[..3], [200, 100, 0]);
    assert_eq!(pair.broken(), []);
}

#[test]
fn the_first_packet_chooses_the_version() {
    let mut pair = pair();
    pair.client
        .send("initial_packet", &[("dcid", Bytes(b"original")), ("scid", Bytes(b"me")), ("version", Int(VERSION_2))]);
    pair.connect();
    assert!(pair.client.observer.values(Server, "long_packet", "version").iter().all(|version| *version == VERSION_2));
    assert_eq!(pair.server.observer.values(Client, "available_version", "version"), [VERSION_2]);
    assert!(pair.client.endpoint.negotiated().contains(&("version", "2".into())));
    assert_eq!(pair.broken(), []);
}

#[test]
fn early_data_is_accepted_with_a_fresh_ticket_only() {
    for stale in [0, 1] {
        let mut pair = Pair::established();
        pair.reconnect();
        pair.client.send("client_hello", &[("resumes", Int(1)), ("early_data", Int(1)), ("stale", Int(stale))]);
        pair.client.send("data_blocked", &[("level", Int(1))]);
        pair.connect();
        assert_eq!(pair.client.observer.values(Server, "server_hello", "resumed"), [1]);
        assert_eq!(pair.client.observer.values(Server, "encrypted_extensions", "accepts_early_data"), [1 - stale]);
        // A server does not read what it has rejected, and gets it again in 1-RTT.
        assert_eq!(pair.server.observer.values(Client, "data_blocked", "level")[0], if stale == 0 { 1 } else { 3 });
    }
}

#[test]
fn early_data_that_the_server_cannot_read_is_sent_again_in_1_rtt() {
    let mut pair = Pair::established();
    pair.reconnect();
    pair.server = End::new(quic(), Server);
    pair.client.send("client_hello", &[("resumes", Int(1)), ("early_data", Int(1))]);
    pair.client.send("data_blocked", &[("level", Int(1))]);
    pair.connect();
    assert_eq!(pair.client.observer.values(Client, "data_blocked", "level"), [1, 3]);
    assert_eq!(pair.server.observer.values(Client, "data_blocked", "level"), [3]);
}

#[test]
fn long_integers_read_as_the_same_values() {
    let (mut pair, shortening_integers) = (pair(), 9);
    pair.client.act("stop", &[shortening_integers]);
    pair.connect();
    pair.client.send("max_stream_data", &[("id", Int(0)), ("maximum", Int(5))]);
    // The header, then the type, two integers and the tag.
    assert_eq!(pair.client.flush(pair.now)[0].len(), 13 + 1 + 2 * 8 + 16);
    assert_eq!(pair.client.observer.spelt(Client, "max_stream_data"), ["max_stream_data { id: 0, maximum: 5 }"]);
    assert_eq!(pair.server.observer.values(Client, "initial_max_streams_bidi", "value"), [100]);
    assert_eq!(pair.broken(), []);
}
