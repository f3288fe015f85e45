//! The decoder against bytes that the shim did not write.

use std::time::Duration;

use margay_models::Side::{self, Client, Server};
use margay_shims::quic::{Decoder, Level, Request, Suite, Vocabulary};

use crate::forge::{client_initial, client_secret, crypto_frame, long_packet, vector};
use crate::observer::{Observer, quic};

fn decoder() -> Decoder {
    Decoder::new(Vocabulary::new(quic()).unwrap().into(), Request::default().into())
}

fn decode(datagrams: &[(Side, Vec<u8>)]) -> Observer {
    let (mut decoder, mut observer) = (decoder(), Observer::new(quic(), None));
    for (from, datagram) in datagrams {
        observer.watch(Duration::ZERO, |io| decoder.datagram(*from, &datagram.clone().into(), io));
    }
    observer
}

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

fn frames(payload: &str) -> String {
    decode(&[(Client, client_initial(0, &bytes(payload)))]).spelt(Client, "frame").join("; ")
}

#[test]
fn the_initial_packets_of_rfc_9001_are_read() {
    let seen = decode(&[(Client, vector("client_packet")), (Server, vector("server_packet"))]);
    assert_eq!(seen.values(Client, "initial_packet", "number"), [2]);
    assert_eq!(
        seen.spelt(Client, "frame"),
        ["crypto { offset: 0, length: 241, differs: false }", "padding { length: 917 }"]
    );
    assert_eq!(seen.values(Client, "parameter", "tag"), [4, 5, 7, 8, 1, 9, 15, 6]);
    assert_eq!(seen.values(Client, "initial_max_data", "value"), [(1 << 62) - 1]);
    assert_eq!(seen.values(Client, "max_idle_timeout", "value"), [30_000]);
    assert_eq!(seen.values(Server, "initial_packet", "number"), [1]);
    assert_eq!(
        seen.spelt(Server, "server_hello"),
        ["server_hello { end: 90, suite: 4865, retry: false, tls_version: 772, resumed: false }"]
    );
}

#[test]
fn the_retry_of_rfc_9001_is_valid_until_a_bit_changes() {
    let mut changed = vector("retry_packet");
    changed[16] ^= 1;
    let seen = decode(&[(Client, vector("client_packet")), (Server, vector("retry_packet")), (Server, changed)]);
    assert_eq!(
        seen.spelt(Server, "retry")[0],
        r#"retry { dcid: x"", scid: x"f067a5502a4262b5", token: x"746f6b656e", tag_valid: true, version: 1, bits: 15 }"#
    );
    assert_eq!(seen.values(Server, "retry", "tag_valid"), [1, 0]);
}

#[test]
fn frames_written_out_from_rfc_9000_are_read() {
    let samples = [
        ("00 00 00 01", "padding { length: 3 }; ping"),
        (
            "02 0a 05 00 02",
            "ack { largest: 10, first_range: 2, delay: 5, ecn: false, ect0_count: 0, ect1_count: 0, ce_count: 0 }",
        ),
        (
            "03 14 00 02 01 02 03 00 01 07 08 09 01",
            "ack { largest: 20, first_range: 1, delay: 0, ecn: true, ect0_count: 7, ect1_count: 8, ce_count: 9 }; \
             ack_range { previous: 19, gap: 2, length: 3 }; \
             ack_range { previous: 12, gap: 0, length: 1 }; ping",
        ),
        ("04 08 410c 7bbd", "reset_stream { id: 8, code: 268, final_size: 15293 }"),
        ("05 04 07", "stop_sending { id: 4, code: 7 }"),
        ("06 09 02 aabb 01", "crypto { offset: 9, length: 2, differs: false }; ping"),
        ("07 02 aabb", r#"new_token { token: x"aabb", shows_id: false }"#),
        ("08 04 010101", "stream { id: 4, offset: 0, length: 3, fin: false, differs: false, composed: false }"),
        ("0b 04 01 aa 01", "stream { id: 4, offset: 0, length: 1, fin: true, differs: false, composed: false }; ping"),
        ("0d 04 25", "stream { id: 4, offset: 37, length: 0, fin: true, differs: false, composed: false }"),
        ("0e 04 25 02 aabb", "stream { id: 4, offset: 37, length: 2, fin: false, differs: false, composed: false }"),
        ("10 9d7f3e7d", "max_data { maximum: 494878333 }"),
        ("11 04 4025", "max_stream_data { id: 4, maximum: 37 }"),
        ("12 05 13 06", "max_streams { uni: false, maximum: 5 }; max_streams { uni: true, maximum: 6 }"),
        ("14 c2197c5eff14e88c", "data_blocked { limit: 151288809941952652 }"),
        ("15 04 09", "stream_data_blocked { id: 4, limit: 9 }"),
        ("16 05 17 06", "streams_blocked { uni: false, limit: 5 }; streams_blocked { uni: true, limit: 6 }"),
        (
            "18 02 01 02 aabb 000102030405060708090a0b0c0d0e0f",
            r#"new_connection_id { sequence: 2, retire_prior_to: 1, cid: x"aabb", token: x"000102030405060708090a0b0c0d0e0f", belated: false }"#,
        ),
        ("19 03", "retire_connection_id { sequence: 3 }"),
        ("1a 0001020304050607", r#"path_challenge { data: x"0001020304050607" }"#),
        ("1b 0001020304050607", r#"path_response { data: x"0001020304050607" }"#),
        ("1c 0a 06 02 6869", r#"connection_close { code: 10, frame_type: 6, reason: x"6869" }"#),
        ("1d 4100 02 6869", r#"application_close { code: 256, reason: x"6869" }"#),
        ("1e", "handshake_done"),
        ("3a 0101", r#"unknown_frame { type: 58, rest: x"0101" }"#),
        ("4001", "ping { long_type: true }"),
        ("01 11 04 40", "ping; max_stream_data { truncated: true, id: 4, maximum: 0 }"),
    ];
    for (payload, expected) in samples {
        assert_eq!(frames(payload), expected);
    }
}

#[test]
fn an_ack_that_claims_more_ranges_than_it_has_is_cut_short() {
    assert!(
        frames("02 3f 00 ffffffffffffffff 00 00 00").ends_with("truncated: true, previous: 0, gap: 0, length: 0 }")
    );
}

#[test]
fn stream_data_differs_only_where_it_contradicts_earlier_data() {
    let seen = decode(&[(Client, client_initial(0, &bytes("0e 00 01 02 bbcc  0a 00 04 aabbccdd  0e 00 03 02 00ee")))]);
    assert_eq!(seen.values(Client, "stream", "differs"), [0, 0, 1]);
}

#[test]
fn a_tls_message_is_reported_once_when_its_last_gap_is_filled() {
    let hello = &vector("client_payload")[4..];
    let pieces = [crypto_frame(100, &hello[100..]), crypto_frame(0, &hello[..50]), crypto_frame(40, &hello[40..120])];
    let mut datagrams: Vec<_> = pieces.iter().zip(0..).map(|(piece, n)| (Client, client_initial(n, piece))).collect();
    assert_eq!(decode(&datagrams[..2]).seen(Client, "tls_message").count(), 0);
    datagrams.push((Client, client_initial(3, &crypto_frame(0, hello))));
    assert_eq!(decode(&datagrams).values(Client, "client_hello", "end"), [241]);
}

#[test]
fn a_hello_retry_request_is_known_by_its_random() {
    let random = "cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c";
    let message = bytes(&format!("02 000028 0303 {random} 00 1301 00 0000"));
    let retry = long_packet(rustls::Side::Server, 0, 0, &crypto_frame(0, &message));
    assert_eq!(
        decode(&[(Client, client_initial(0, &[1])), (Server, retry)]).values(Server, "server_hello", "retry"),
        [1]
    );
}

#[test]
fn a_copy_of_a_packet_is_not_reported_but_a_reuse_of_its_number_is() {
    let seen = decode(&[[1], [1], [0]].map(|payload| (Client, client_initial(7, &payload))));
    assert_eq!(seen.spelt(Client, "frame"), ["ping", "padding { length: 1 }"]);
    assert!(seen.broken.contains(&(Client, "packet.number.reused".into())));
}

#[test]
fn a_coalesced_0_rtt_packet_is_read_once_its_secret_comes() {
    let (mut decoder, mut seen) = (decoder(), Observer::new(quic(), None));
    let early = long_packet(rustls::Side::Client, 1, 5, &bytes("0b 00 01 aa"));
    let datagram = [client_initial(0, &[0; 1200]), early].concat();
    seen.watch(Duration::ZERO, |io| decoder.datagram(Client, &datagram.into(), io));
    assert_eq!(seen.seen(Client, "protected").count(), 1);

    decoder.install(Client, Level::ZeroRtt, Suite::Aes128Gcm, &client_secret());
    seen.watch(Duration::ZERO, |io| decoder.reopen(io));
    assert_eq!(seen.values(Client, "zero_rtt_packet", "number"), [5]);
    assert_eq!(seen.values(Client, "zero_rtt_packet", "coalesced"), [1]);
    assert_eq!(seen.values(Client, "stream", "level"), [Level::ZeroRtt as u64]);
    assert_eq!(seen.broken, []);
}

#[test]
fn bytes_that_fill_a_datagram_after_its_last_packet_break_no_rule() {
    for filler in [&[0x00][..], &[0x5a], &[0xff], &[0xc0, 0, 0, 0, 0, 0, 0], &[0xf0, 0, 0, 0, 1, 0, 0]] {
        let datagram = client_initial(0, &[1]).into_iter().chain(filler.iter().copied().cycle()).take(1200).collect();
        let seen = decode(&[(Client, datagram)]);
        assert_eq!(seen.values(Client, "packet", "datagram_size"), [1200]);
        assert_eq!((seen.events.len(), seen.broken), (3, Vec::new()), "{filler:x?}");
    }
}

#[test]
fn version_negotiation_and_unknown_versions_are_read_as_rfc_8999_lays_them_out() {
    let seen = decode(&[
        (Client, bytes("80 1a2a3a4a 02 aabb 01 cc ffff")),
        (Server, bytes("95 00000000 01 cc 02 aabb 00000001 6b3343cf")),
    ]);
    assert_eq!(
        seen.spelt(Client, "unknown_version"),
        [r#"unknown_version { version: 438975050, dcid: x"aabb", scid: x"cc", datagram_size: 12, bits: 0 }"#]
    );
    assert_eq!(
        seen.spelt(Server, "version_negotiation"),
        [r#"version_negotiation { dcid: x"cc", scid: x"aabb", list_size: 8, first: 1, bits: 21 }"#]
    );
    assert_eq!(seen.values(Server, "listed_version", "version"), [1, 0x6b3343cf]);
}

#[test]
fn a_packet_with_a_changed_bit_is_damaged_and_yields_no_frames() {
    let mut damaged = vector("server_packet");
    damaged[40] ^= 1;
    let seen = decode(&[(Client, vector("client_packet")), (Server, damaged)]);
    assert_eq!(seen.spelt(Server, "protected"), ["damaged_packet { runt: false, next_phase: false }"]);
    assert_eq!(seen.seen(Server, "frame").count(), 0);
}
