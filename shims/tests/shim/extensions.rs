//! A user's own frames and transport parameters need a model file and no Rust.

use margay_models::Side::{Client, Server};

use crate::observer::Pin::{Bytes, Int};
use crate::observer::{load, quic};
use crate::pair::{End, Pair, Path};

const EXTENSION: &str = r#"
event max_note_size: parameter tag 0x7e57 { value: varint }
event note: frame tag 0x7e58 { urgent: flag, channel: u16, text: bytes[varint] }

machine notes {
    state { limit: map<Side, varint> }
    on max_note_size(from, p) { limit[other(from)] = p.value; }
    on note(from, f) {
        /// A note fits the receiver's limit.
        rule too_long { require f.text.len() <= limit[from] }
    }
}
"#;

fn connected() -> Pair {
    let mut pair = Pair::new(load(EXTENSION), Path::default());
    pair.server.send("max_note_size", &[("value", Int(2))]);
    pair.connect();
    pair
}

#[test]
fn a_declared_frame_and_parameter_are_carried_and_judged() {
    let mut pair = connected();
    assert_eq!(pair.client.observer.spelt(Server, "max_note_size"), ["max_note_size { value: 2 }"]);
    pair.client.send("note", &[("urgent", Int(1)), ("channel", Int(7)), ("text", Bytes(b"hi"))]);
    pair.run();
    assert_eq!(pair.server.observer.spelt(Client, "note"), [r#"note { urgent: true, channel: 7, text: x"6869" }"#]);
    assert_eq!(pair.broken(), []);

    pair.client.send("note", &[("text", Bytes(b"hi!"))]);
    pair.run();
    assert_eq!(pair.server.observer.broken, [(Client, "notes.too_long".into())]);
}

#[test]
fn a_peer_without_the_declarations_sees_the_declared_bytes() {
    let mut pair = Pair::new(load(EXTENSION), Path::default());
    pair.server = End::new(quic(), Server);
    pair.client.send("max_note_size", &[("value", Int(15_293))]);
    pair.connect();
    pair.client.send("note", &[("urgent", Int(1)), ("channel", Int(7)), ("text", Bytes(b"hi"))]);
    pair.run();
    let seen = &pair.server.observer;
    assert_eq!(seen.values(Client, "unknown_parameter", "tag"), [0x7e57]);
    assert_eq!(seen.spelt(Client, "unknown_parameter"), [r#"unknown_parameter { value: x"7bbd" }"#]);
    assert_eq!(seen.spelt(Client, "unknown_frame"), [r#"unknown_frame { type: 32345, rest: x"0007026869" }"#]);
}
