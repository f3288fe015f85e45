//! The shim for protocols that a model lays out by itself.

use std::time::Duration;

use margay_models::Side::{Client, Server};
use margay_shims::plain::{Endpoint, Format};
use margay_shims::{Ending, Shim, Uptake};

use crate::observer::Pin::{Bytes, Int};
use crate::observer::{Observer, Pin, load};

const FULL: &str = "module toy;
    event message { given tag: varint, truncated: bool, given first: bool, given last: bool }
    event numbers: message tag 0x01 { big: u16, little: u32le, count: varint }
    event strings: message tag 0x4000 { fixed: bytes[2], short: bytes[u8], long: bytes[u16le], rest: bytes }
    event switch: message tag 0x06 { on: flag }
    event unknown_message: message { given rest: bytes }";
const BARE: &str = "module toy; event message { given tag: u8 } event word: message tag 1 { value: u16 }";

fn client(text: &str) -> (Endpoint, Observer) {
    let model = load(text);
    (Endpoint::new(Format::new(model.clone()).unwrap().into(), Client), Observer::new(model, Some(Client)))
}

fn read(text: &str, datagram: &str) -> (Endpoint, Observer) {
    let ((mut endpoint, mut seen), datagram) = (client(text), hex::decode(datagram.replace(' ', "")).unwrap());
    seen.watch(Duration::ZERO, |io| endpoint.receive(&datagram.into(), io));
    (endpoint, seen)
}

/// The datagrams that these messages become, with the first `together` in one.
fn written(together: u64, messages: &[(&str, &[(&str, Pin)])]) -> Vec<String> {
    let (mut endpoint, mut seen) = client(FULL);
    endpoint.act("together", &[together]).unwrap();
    for (name, pins) in messages {
        let event = seen.event(Client, name, pins);
        endpoint.send(&event, &seen.monitor.blobs).unwrap();
    }
    std::iter::from_fn(|| seen.watch(Duration::ZERO, |io| endpoint.transmit(io)))
        .map(|sent| hex::encode(sent.bytes))
        .collect()
}

#[test]
fn integers_are_big_endian_little_endian_or_variable_as_declared() {
    let datagram = "010102060504037bbd";
    let pins = [("big", Int(0x0102)), ("little", Int(0x0304_0506)), ("count", Int(15_293))];
    assert_eq!(written(1, &[("numbers", &pins)]), [datagram]);
    assert_eq!(
        read(FULL, datagram).1.spelt(Server, "message"),
        ["numbers { big: 258, little: 50595078, count: 15293 }"]
    );
}

#[test]
fn strings_are_fixed_counted_or_all_that_remains() {
    let datagram = "80004000aa0001bb0200ccddeeff";
    let pins = [
        ("fixed", Bytes(b"\xaa")),
        ("short", Bytes(b"\xbb")),
        ("long", Bytes(b"\xcc\xdd")),
        ("rest", Bytes(b"\xee\xff")),
    ];
    assert_eq!(written(1, &[("strings", &pins)]), [datagram]);
    assert_eq!(
        read(FULL, datagram).1.spelt(Server, "message"),
        [r#"strings { fixed: x"aa00", short: x"bb", long: x"ccdd", rest: x"eeff" }"#]
    );
}

#[test]
fn messages_share_a_datagram_and_know_their_place_in_it() {
    let (on, off) = (("switch", &[("on", Int(1))][..]), ("switch", &[][..]));
    assert_eq!(written(2, &[on, off, on]), ["0706", "07"]);
    let (endpoint, seen) = read(FULL, "07 06 07");
    assert_eq!(
        ["on", "first", "last"].map(|field| seen.values(Server, "switch", field)),
        [[1, 0, 1], [1, 0, 0], [0, 0, 1]]
    );
    assert_eq!(endpoint.uptake(), Uptake::Answered);
}

#[test]
fn a_message_that_is_cut_short_keeps_its_whole_fields() {
    assert_eq!(written(1, &[("numbers", &[("truncated", Int(1))])]), ["01000000000000"]);
    let seen = read(FULL, "01 0102 0304").1;
    assert_eq!(seen.spelt(Server, "message"), ["numbers { truncated: true, big: 258, little: 0, count: 0 }"]);
}

#[test]
fn an_unknown_tag_takes_the_rest_of_the_datagram() {
    assert_eq!(written(1, &[("unknown_message", &[("tag", Int(9)), ("rest", Bytes(b"\x06"))])]), ["0906"]);
    let seen = read(FULL, "06 09 0606").1;
    assert_eq!(seen.spelt(Server, "message"), ["switch { on: false }", r#"unknown_message { rest: x"0606" }"#]);
    assert_eq!(seen.values(Server, "message", "tag"), [6, 9]);
    assert_eq!(read(FULL, "").1.spelt(Server, "message"), [r#"unknown_message { rest: x"" }"#]);
}

#[test]
fn bytes_that_the_model_has_no_words_for_end_the_connection_unjudged() {
    for (datagram, cause) in [("02", "the tag 0x2"), ("", "no whole tag"), ("01 00", "cut a `word` short")] {
        let (endpoint, seen) = read(BARE, datagram);
        assert!(matches!(endpoint.ending(), Some(Ending::Stuck(reason)) if reason.contains(cause)), "{cause}");
        assert_eq!(seen.events, []);
    }
}

#[test]
fn a_model_without_a_tagged_message_is_refused() {
    let error = Format::new(load("module toy; event message { given tag: bool }")).err().unwrap();
    assert!(error.to_string().contains("`event message { given tag: u8 }`"));
}
