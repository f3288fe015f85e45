//! What one endpoint is told to send, the other reads as the same event.

use std::time::Duration;

use margay_models::Side::{Client, Server};
use margay_models::tree::{Freedom, Type, Wire};
use margay_shims::Shim;

use crate::observer::Pin::{Bytes, Int};
use crate::observer::{Pin, quic};
use crate::pair::{End, Pair};

/// Every event of a family, with small, middling and large values in the fields that a generator may choose.
fn samples(family: &str, mut check: impl FnMut(&str, &[(&str, Pin)])) {
    let model = quic();
    let family = model.event_named(family).unwrap();
    for declared in model.concrete_events().filter(|id| model.is_a(*id, family)).map(|id| &model[id]) {
        for base in [0, 64, 1 << 40] {
            let own = declared.fields.iter().skip(declared.inherited).filter(|field| field.freedom == Freedom::Free);
            let pins = own.zip(0..).map(|(field, position)| {
                let pin = match (field.domain.ty, field.domain.wire) {
                    (Type::Bytes, Some(Wire::Fixed(length))) => Bytes(&b"0123456789abcdef"[..length]),
                    (Type::Bytes, _) => Bytes(&b"twenty bytes of text"[..base.min(20) as usize]),
                    (Type::Bool, _) => Int(base.min(1)),
                    _ if field.domain.max <= u16::MAX.into() => Int(base.min(900) + 1),
                    // Falling, so that the ranges of an ACK stay above zero.
                    _ => Int(field.domain.max.min(base >> (2 * position))),
                };
                (field.name.as_str(), pin)
            });
            check(&declared.name, &pins.collect::<Vec<_>>());
        }
    }
}

/// Sends one frame, and gives it as it was sent and all the frames that were read.
fn carry(pair: &mut Pair, name: &str, pins: &[(&str, Pin)]) -> (String, Vec<String>) {
    let event = pair.client.send(name, pins);
    pair.server.observer.events.clear();
    pair.server.receive(&pair.client.flush(pair.now)[0], pair.now);
    (pair.client.observer.spell(&event), pair.server.observer.spelt(Client, "frame"))
}

#[test]
fn every_frame_is_read_as_it_was_sent() {
    let mut count = 0;
    samples("frame", |name, pins| {
        let (sent, read) = carry(&mut Pair::established(), name, pins);
        assert_eq!(read.last(), Some(&sent));
        count += 1;
    });
    assert!(count >= 3 * 21, "RFC 9000 has 21 kinds of frame");
}

#[test]
fn a_frame_that_is_cut_short_or_has_a_long_type_is_read_so() {
    for name in ["ack", "crypto", "stream", "max_data", "new_connection_id", "path_challenge", "connection_close"] {
        for flaw in ["truncated", "long_type"] {
            let (_, read) = carry(&mut Pair::established(), name, &[(flaw, Int(1))]);
            assert!(read.last().unwrap().starts_with(&format!("{name} {{ {flaw}: true")), "{read:?}");
        }
    }
}

#[test]
fn every_transport_parameter_is_read_as_it_was_sent() {
    let mut count = 0;
    samples("parameter", |name, pins| {
        let (mut client, mut server) = (End::new(quic(), Client), End::new(quic(), Server));
        let event = client.send(name, pins);
        client.act("hello", &[]);
        server.receive(&client.flush(Duration::ZERO)[0], Duration::ZERO);
        assert_eq!(server.observer.spelt(Client, name), [client.observer.spell(&event)]);
        count += 1;
    });
    assert!(count >= 3 * 17, "RFC 9000 has 17 transport parameters");
}

#[test]
fn a_packets_header_is_read_as_it_was_sent() {
    let fields = [
        ("fixed_bit", 0),
        ("reserved", 2),
        ("number", 70_000),
        ("number_size", 1),
        ("empty", 1),
        ("datagram_size", 99),
    ];
    for (field, value) in fields {
        let mut pair = Pair::established();
        carry(&mut pair, "short_packet", &[(field, Int(value))]);
        assert_eq!(pair.server.observer.values(Client, "short_packet", field), [value], "{field}");
    }
}

#[test]
fn what_cannot_be_sent_is_refused() {
    let mut client = End::new(quic(), Client);
    let ping = client.observer.event(Client, "ping", &[]);
    assert_eq!(
        client.endpoint.send(&ping, &client.observer.monitor.blobs).unwrap_err().0,
        "there are no 1-RTT keys yet"
    );

    let mut client = Pair::established().client;
    for (name, pins) in [("stream", &[("length", Int(2000))][..]), ("max_ack_delay", &[]), ("datagram", &[])] {
        let event = client.observer.event(Client, name, pins);
        assert!(client.endpoint.send(&event, &client.observer.monitor.blobs).is_err(), "{name}");
    }
}
