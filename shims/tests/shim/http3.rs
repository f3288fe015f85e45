//! HTTP/3's streams, from one endpoint to the other.

use margay_models::Side::{Client, Server};

use crate::observer::Pin::{Bytes, Int};
use crate::pair::{End, Pair, Path};

const SHUFFLED: u64 = 2;

fn write(end: &mut End, id: u64, text: &str, fin: bool) {
    end.send("h3_bytes", &[("id", Int(id)), ("data", Bytes(&hex::decode(text).unwrap())), ("fin", Int(fin.into()))]);
}

fn fields(end: &End, from: margay_models::Side) -> Vec<String> {
    let text = |field| end.observer.values(from, "field_line", field).into_iter();
    let spell = |handle| String::from_utf8_lossy(end.observer.monitor.blobs.get(handle)).into_owned();
    text("name").zip(text("value")).map(|(name, value)| format!("{}={}", spell(name), spell(value))).collect()
}

#[test]
fn a_blocked_section_holds_up_its_stream_until_the_entries_come_and_is_then_acknowledged() {
    let mut pair = Pair::with_tables(Path::default());
    // GET, https, two entries past the Base; then two bytes of content.
    write(&mut pair.client, 0, "01060381d1d7101100026869", true);
    pair.run();
    assert_eq!((fields(&pair.server, Client).len(), pair.server.observer.seen(Client, "h3_data").count()), (0, 0));

    write(&mut pair.client, 6, "023fbd01c00f7777772e6578616d706c652e636f6dc10c2f73616d706c652f70617468", false);
    pair.run();
    let expected = [":method=GET", ":scheme=https", ":authority=www.example.com", ":path=/sample/path"];
    assert_eq!(fields(&pair.server, Client), expected);
    assert_eq!(pair.server.observer.values(Client, "h3_data", "length"), [2]);
    assert_eq!(pair.server.observer.values(Client, "h3_end", "cut_short"), [0]);
    assert_eq!(pair.client.observer.values(Server, "qpack_ack", "stream"), [0]);
    assert_eq!(pair.broken(), []);
}

#[test]
fn a_message_in_shuffled_pieces_over_a_bad_path_reads_as_it_was_written() {
    for seed in 0..20 {
        let mut pair = Pair::with_tables(Path { delay_ms: 10, jitter_ms: 10, loss: 0.1, duplication: 0.1, seed });
        pair.client.act("split_streams", &[1 + seed % 7, SHUFFLED]);
        pair.client.send("field_line", &[("huffman", Int(1))]);
        pair.client.send("h3_headers", &[("id", Int(0)), ("fin", Int(0))]);
        pair.client.send("h3_data", &[("id", Int(0)), ("length", Int(70))]);
        pair.client.send("h3_unknown_frame", &[("id", Int(0)), ("payload", Bytes(b"\x04\x00"))]);
        pair.client.send("field_line", &[("value", Bytes(b"2"))]);
        pair.client.send("h3_headers", &[("id", Int(0)), ("bare", Int(1))]);
        pair.run();
        let expected = [":method=GET", ":scheme=https", ":authority=localhost", ":path=/", "x-margay=1", "x-margay=2"];
        assert_eq!(fields(&pair.server, Client), expected);
        assert_eq!(pair.server.observer.values(Client, "h3_data", "length"), [70]);
        assert_eq!(pair.server.observer.values(Client, "h3_end", "cut_short"), [0]);
        assert_eq!(pair.broken(), []);
    }
}

/// The rules that the server breaks by writing this in answer to a GET.
fn broken_by(response: &str) -> Vec<String> {
    let mut pair = Pair::established();
    pair.client.act("request", &[]);
    pair.run();
    write(&mut pair.server, 0, response, true);
    pair.run();
    pair.client.observer.broken.iter().map(|(_, rule)| rule.trim_start_matches("application.").into()).collect()
}

#[test]
fn the_bytes_of_a_response_are_judged() {
    let none: [&str; 0] = [];
    // 103; 200 with a content-length of 2; the content in two frames; trailers.
    assert_eq!(broken_by("01030000d801060000d954013200016100016201030000c2"), none);
    assert_eq!(broken_by("01060000d9540133000161"), ["content.too_short"]);
    assert_eq!(broken_by("01030000d9000261"), ["layout.cut_by_fin"]);
    assert_eq!(broken_by("01070000d921580131"), ["field.capitals"]);
    assert_eq!(broken_by("01070000d92178010a"), ["field.breaks_line"]);
    assert_eq!(broken_by("01030000c2"), ["response_form.bad_status"]);
    assert_eq!(broken_by("01050000d9ff24"), ["qpack_section.bad_static_index"]);
    assert_eq!(broken_by("01040000d951"), ["qpack_section.garbled"]);
    assert_eq!(broken_by(""), ["sequence.no_response"]);
}
