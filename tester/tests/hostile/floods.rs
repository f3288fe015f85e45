//! Servers that establish a connection, and answer a request with too much or too large.

use crate::outcome::Outcome;
use crate::server::{Server, varints};

const CASE: &str = "application.request";
const MAX_VARINT: u64 = (1 << 62) - 1;

/// Answers with `packets` packets in each of `turns` turns. Each has `frames` frames, made from a running number.
fn flood(turns: u64, packets: u64, frames: u64, frame: fn(u64) -> Vec<u8>) -> Outcome {
    let server = Server::after_request(turns, move |connection| {
        for packet in connection.turn * packets..(connection.turn + 1) * packets {
            connection.send_payload(&(packet * frames..(packet + 1) * frames).flat_map(frame).collect::<Vec<_>>());
        }
    });
    Outcome::of_case(CASE, &server)
}

#[test]
fn the_server_that_the_others_are_made_from_passes() {
    let outcome = flood(1, 1, 1, |_| [varints(&[0x0b, 0, 5]), vec![0x01, 3, 0, 0, 0xd9]].concat());
    assert_eq!((outcome.status, &outcome.results["cases"][0]["verdict"]), (0, &"pass".into()), "{}", outcome.printed);
}

#[test]
fn an_ack_of_every_possible_packet_fails() {
    flood(1, 1, 1, |_| varints(&[0x02, MAX_VARINT, MAX_VARINT, 0, MAX_VARINT])).assert_fails("frame.ack.unsent");
}

#[test]
fn acks_with_hundreds_of_unsent_ranges_are_one_finding_for_each_rule() {
    let ack = |n| [varints(&[0x02, MAX_VARINT - n, 0, 500, 0]), vec![1; 998], varints(&[MAX_VARINT; 2])].concat();
    let outcome = flood(10, 10, 1, ack);
    let expected = vec!["frame.ack.unsent", "frame.ack_contents.largest_left_out"];
    assert_eq!((outcome.status, outcome.findings()), (1, expected), "{}", outcome.printed);
}

#[test]
fn stream_data_at_the_last_offset_fails() {
    flood(1, 1, 50, |n| varints(&[0x0e, 4 * n + 3, MAX_VARINT, 2, 0, 0])).assert_fails("frame.flow.offset_overflow");
}

#[test]
fn crypto_data_at_the_last_offset_fails() {
    flood(1, 1, 50, |n| varints(&[0x06, MAX_VARINT - n, 2, 0, 0])).assert_fails("frame.crypto.offset_overflow");
}

#[test]
fn a_flood_of_streams_fails() {
    flood(20, 10, 100, |n| varints(&[0x0a, 4 * n + 3, 1, 0])).assert_fails("frame.streams.past_limit");
}

#[test]
fn a_flood_of_stop_sending_fails() {
    flood(20, 10, 150, |n| varints(&[0x05, 4 * n + 1, 0])).assert_fails("frame.streams.past_limit");
}

fn new_connection_id(sequence: u64, retire_prior_to: u64) -> Vec<u8> {
    [varints(&[0x18, sequence, retire_prior_to, 8]), sequence.to_be_bytes().repeat(3)].concat()
}

#[test]
fn a_flood_of_connection_ids_fails() {
    flood(20, 10, 30, |n| new_connection_id(n + 1, 0)).assert_fails("frame.connection_id.past_limit");
}

#[test]
fn connection_ids_that_are_retired_as_fast_as_they_come_are_warned_of() {
    let outcome = flood(20, 10, 30, |n| new_connection_id(n + 1, n + 1));
    assert!(outcome.findings().contains(&"frame.destination.hasty_retirement"), "{}", outcome.printed);
}

#[test]
fn a_flood_of_path_challenges_is_not_answered_without_end() {
    let outcome = flood(u64::MAX, 10, 120, |n| [&[0x1a][..], &n.to_be_bytes()].concat());
    outcome.assert_fails("datagram.size.path_challenge");
    assert!(outcome.results["packets"].as_u64().unwrap() < 100_000, "{}", outcome.printed);
}

#[test]
fn an_endless_flood_of_legal_frames_is_cut_off_with_no_accusation() {
    let server = Server::after_request(u64::MAX, |connection| {
        connection.neglect();
        (0..20).for_each(|_| connection.send_payload(&[0x01; 1100]));
    });
    Outcome::of_case(CASE, &server).assert_untested("inconclusive");
}

#[test]
fn a_trickle_of_pings_is_no_answer() {
    let server = Server::after_request(u64::MAX, |connection| {
        if connection.turn % 20 == 0 {
            connection.send_payload(&[0x01]);
        }
    });
    Outcome::of_case(CASE, &server).assert_untested("the server did not answer the request");
}
