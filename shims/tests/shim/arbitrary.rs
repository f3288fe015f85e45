//! Whatever arrives, nothing panics, the model does not fault, and every event fits its declaration.

use std::time::Duration;

use margay_models::Side::{self, Client, Server};
use margay_models::tree::IntWire;
use margay_shims::Shim;
use margay_shims::wire::Writer;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::forge::{DCID, crypto_frame, long_packet, vector};
use crate::observer::Pin::{Bytes, Int};
use crate::observer::quic;
use crate::pair::{End, Pair, Path};

fn config() -> ProptestConfig {
    let mut config = ProptestConfig::default();
    (config.rng_seed, config.failure_persistence) = (RngSeed::Fixed(1), None);
    config
}

/// Runs of a frame type and integers near the edges, which get further than noise does.
fn payload() -> impl Strategy<Value = Vec<u8>> {
    let edge = select(vec![63, 64, 16_384, 1 << 32, 1 << 60, (1 << 62) - 2, (1 << 62) - 1]);
    let integer = prop_oneof![3 => 0..9_u64, 1 => edge];
    vec((0..0x20_u8, vec(integer, 0..5), select(vec![0, 0, 8, 24]), any::<u8>()), 1..5).prop_map(|frames| {
        let mut bytes = Vec::new();
        for (kind, integers, length, byte) in frames {
            bytes.push(kind);
            integers.into_iter().for_each(|integer| bytes.varint(integer));
            bytes.extend(vec![byte % 2; length]);
        }
        bytes
    })
}

/// Frames with a true length, and bare bytes, made of those that start QPACK's instructions and lines.
fn http3_bytes() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => 0..4_u8, 3 => select(vec![0x10, 0x3f, 0x41, 0x51, 0x7f, 0x80, 0x81, 0xc1, 0xd9, 0xff]), 1 => any::<u8>()];
    (select(vec![None, None, Some(0), Some(1), Some(1), Some(4), Some(5), Some(7)]), vec(byte, 0..14))
        .prop_map(|(kind, bytes)| kind.map_or(bytes.clone(), |kind| [&[kind, bytes.len() as u8], &bytes[..]].concat()))
}

fn changes() -> impl Strategy<Value = Vec<(Index, u8)>> {
    vec(any::<(Index, u8)>(), 0..4)
}

fn changed(mut bytes: Vec<u8>, changes: &[(Index, u8)]) -> Vec<u8> {
    changes.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
    bytes
}

/// An endpoint that has the Initial keys of `DCID`, or will take them from the first packet.
fn opened(side: Side) -> End {
    let mut end = End::new(quic(), side);
    if side == Client {
        end.send("initial_packet", &[("dcid", Bytes(DCID)), ("scid", Bytes(DCID))]);
        end.act("handshake", &[]);
    }
    end.flush(Duration::ZERO);
    end
}

fn initial_to(side: Side, number: u8, payload: &[u8]) -> Vec<u8> {
    long_packet([rustls::Side::Server, rustls::Side::Client][side as usize], 0, number, payload)
}

/// Gives how many of the peer's packets opened.
fn endure(end: &mut End, datagrams: impl IntoIterator<Item = Vec<u8>>) -> usize {
    end.observer.events.clear();
    for (datagram, second) in datagrams.into_iter().zip(0..) {
        end.receive(&datagram, Duration::from_secs(second));
        end.flush(Duration::from_secs(second));
    }
    let model = quic();
    for event in &end.observer.events {
        for (field, value) in model[event.kind].fields.iter().zip(&event.fields) {
            assert!(field.domain.admits(*value), "{} of {}", field.name, end.observer.spell(event));
        }
        let [brief, full] = [false, true].map(|full| end.endpoint.describe(event, &end.observer.monitor.blobs, full));
        assert!(full.is_some() || brief.is_none());
    }
    end.observer.seen(end.side.other(), "packet").count()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn noise_never_opens_as_a_packet(
        start in select(vec![&b""[..], b"\x40", b"\xc0\0\0\0\x01\0\0\0", b"\xe0\0\0\0\x01\0\0", b"\xf0\0\0\0\x01\0\0", b"\x80\0\0\0\0\0"]),
        tails in vec(vec(prop_oneof![any::<u8>(), 0..24_u8], 0..80), 1..8),
    ) {
        let Pair { client, server, .. } = Pair::established();
        for mut end in [opened(Client), opened(Server), client, server] {
            prop_assert_eq!(endure(&mut end, tails.iter().map(|tail| [start, tail].concat())), 0);
        }
    }

    #[test]
    fn any_payload_of_an_initial_packet_is_endured(payloads in vec(prop_oneof![payload(), vec(any::<u8>(), 0..60)], 1..8)) {
        for side in Side::BOTH {
            let packets = payloads.iter().zip(0..).map(|(payload, number)| initial_to(side, number, payload));
            prop_assert!(endure(&mut opened(side), packets) > 0);
        }
    }

    #[test]
    fn any_payload_of_a_1_rtt_packet_is_endured(payloads in vec(payload(), 1..24), from in select(&Side::BOTH[..])) {
        let Pair { client, server, .. } = Pair::established();
        let (mut sender, mut receiver) = if from == Client { (client, server) } else { (server, client) };
        for payload in &payloads {
            sender.send("unknown_frame", &[("type", Int(payload[0].into())), ("rest", Bytes(&payload[1..]))]);
        }
        let datagrams = sender.flush(Duration::ZERO);
        prop_assert_eq!(endure(&mut receiver, datagrams), payloads.len());
    }

    #[test]
    fn any_bytes_on_the_streams_of_http3_are_endured(
        writes in vec((select(vec![0, 4, 3, 7, 11, 15]), http3_bytes(), any::<bool>()), 1..24),
    ) {
        let Pair { mut client, mut server, .. } = Pair::with_tables(Path::default());
        for (id, data, fin) in &writes {
            server.send("h3_bytes", &[("id", Int(*id)), ("data", Bytes(data)), ("fin", Int((*fin && id & 2 == 0).into()))]);
        }
        prop_assert_eq!(endure(&mut client, server.flush(Duration::ZERO)), writes.len());
    }

    #[test]
    fn a_changed_hello_is_endured(changes in changes(), again in any::<bool>()) {
        for (side, hello) in [(Server, &vector("client_payload")[4..]), (Client, &vector("server_payload")[9..])] {
            let frames = [0, hello.len() as u8].map(|offset| crypto_frame(offset, &changed(hello.to_vec(), &changes)));
            let packets = frames.iter().zip(0..=again.into()).map(|(frame, number)| initial_to(side, number, frame));
            prop_assert!(endure(&mut opened(side), packets) > 0);
        }
    }

    #[test]
    fn any_tls_messages_in_handshake_packets_are_endured(
        parameters in payload(),
        messages in vec((select(vec![4, 8, 11, 13, 15, 20, 24, 99]), vec(0..4_u8, 0..40)), 0..3),
        changes in changes(),
    ) {
        let (mut client, mut server) = (opened(Client), End::new(quic(), Server));
        let now = client.endpoint.timer().unwrap();
        server.receive(&client.flush(now)[0], now);
        for datagram in server.flush(now).iter().filter(|datagram| datagram[0] & 0x30 == 0) {
            client.receive(datagram, now);
        }

        let mut extensions = b"\x00\x10\x00\x05\x00\x03\x02h3\x00\x39".to_vec();
        extensions.prefixed(&parameters, IntWire::BigEndian(2));
        let (mut first, mut stream) = (Vec::new(), Vec::new());
        first.prefixed(&extensions, IntWire::BigEndian(2));
        for (kind, body) in [(8, changed(first, &changes))].into_iter().chain(messages) {
            stream.push(kind);
            stream.prefixed(&body, IntWire::BigEndian(3));
        }
        let frame = crypto_frame(0, &stream);
        server.send("unknown_frame", &[("level", Int(2)), ("type", Int(0x06)), ("rest", Bytes(&frame[1..]))]);
        prop_assert_eq!(endure(&mut client, server.flush(now)), 1);
        prop_assert!(client.observer.seen(Server, "tls_message").count() > 0);
    }
}
