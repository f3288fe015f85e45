//! Servers with which no connection can be established. None of them is accused, and none passes.

use crate::outcome::Outcome;
use crate::server::{Server, varints};

const CASE: &str = "handshake.probe";

fn random_bytes(length: usize) -> Vec<u8> {
    rand::random_iter().take(length).collect()
}

#[test]
fn garbage_for_an_answer_is_no_connection() {
    let server = Server::raw(|| {
        |datagram: Option<&[u8]>| {
            let Some(echo) = datagram else { return Vec::new() };
            let behind = |start: &[u8]| [start, &random_bytes(600)].concat();
            let headers = [&b"\x40"[..], b"\xc0\0\0\0\x01\0\0\0\x40\xff", b"\xc0\0\0\0\x01\xff", b"HTTP/1.1 400"];
            headers.map(behind).into_iter().chain([Vec::new(), vec![0; 9000], echo.to_vec()]).collect()
        }
    });
    Outcome::of_case(CASE, &server).assert_untested("an answer to the first Initial never came");
}

#[test]
fn a_flood_of_the_largest_datagrams_is_no_connection() {
    let server = Server::raw(|| |_: Option<&[u8]>| vec![vec![0x40; 65_000]; 32]);
    Outcome::of_case(CASE, &server).assert_untested("cannot connect");
}

#[test]
fn a_flood_of_the_smallest_packets_is_no_connection() {
    let server = Server::raw(|| |_: Option<&[u8]>| vec![b"\xc0\0\0\0\x01\0\0\0\0".repeat(7000); 2]);
    Outcome::of_case(CASE, &server).assert_untested("cannot connect");
}

#[test]
fn silence_in_the_middle_of_the_handshake_is_no_connection() {
    let server =
        Server::quic(|connection| connection.flush().into_iter().filter(|one| one[0] & 0xb0 == 0x80).collect());
    Outcome::of_case(CASE, &server).assert_untested("the rest of the handshake never came");
}

#[test]
fn a_handshake_that_trickles_in_without_end_is_given_up() {
    let server = Server::quic(|connection| {
        connection.flush();
        connection.turn += 1;
        // One more byte of a message that claims to have 16 MiB.
        let frame = [varints(&[connection.turn - 1, 1]), vec![0xff]].concat();
        connection.send("unknown_frame", &[("type", 0x06)], &[("rest", &frame)]);
        connection.neglect();
        connection.flush()
    });
    Outcome::of_case(CASE, &server).assert_untested("the rest of the handshake never came");
}

#[test]
fn an_endless_run_of_retries_is_given_up() {
    let server = Server::quic(|connection| {
        let (dcid, scid, token) = (connection.client_id(), random_bytes(8), random_bytes(40));
        connection.send(
            "retry",
            &[("tag_valid", 1), ("version", 1)],
            &[("dcid", &dcid), ("scid", &scid), ("token", &token)],
        );
        connection.flush().into_iter().filter(|one| one[0] & 0xf0 == 0xf0).collect()
    });
    Outcome::of_case(CASE, &server).assert_untested("an answer to the first Initial never came");
}

#[test]
fn an_endless_run_of_version_negotiation_is_given_up() {
    let server = Server::quic(|connection| {
        connection.flush();
        connection.neglect();
        let dcid = connection.client_id();
        connection.send("version_negotiation", &[("list_size", 400)], &[("dcid", &dcid)]);
        connection.flush()
    });
    Outcome::of_case(CASE, &server).assert_untested("does not speak QUIC version 1");
}
