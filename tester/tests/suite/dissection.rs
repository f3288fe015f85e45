//! margay and tshark read the same packets and frames in each record.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use margay_models::{Blobs, Event, Model};
use margay_shims::Io;
use margay_shims::capture::{self, Item, KeyLog};
use margay_shims::quic::{Directory, Observer, Vocabulary};

use crate::recorded::{self, path};

/// tshark's fields, each with the event and the field that are its counterpart.
const FIELDS: [(&str, &str, &str); 12] = [
    ("quic.packet_number", "packet", "number"),
    ("quic.padding_length", "padding", "length"),
    ("quic.ack.largest_acknowledged", "ack", "largest"),
    ("quic.ack.first_ack_range", "ack", "first_range"),
    ("quic.ack.gap", "ack_range", "gap"),
    ("quic.crypto.offset", "crypto", "offset"),
    ("quic.crypto.length", "crypto", "length"),
    ("quic.stream.stream_id", "stream", "id"),
    ("quic.stream.fin", "stream", "fin"),
    ("quic.nci.sequence", "new_connection_id", "sequence"),
    ("quic.rci.sequence", "retire_connection_id", "sequence"),
    ("quic.cc.error_code.app", "application_close", "code"),
];

/// By the number of the record: the types of its frames, and then the values of each field.
type Dissection = BTreeMap<u64, Vec<Vec<u64>>>;

fn by_tshark(name: &str) -> Dissection {
    let mut command = Command::new("tshark");
    command.args(["-r", &(path(name) + ".pcap"), "-o", &format!("tls.keylog_file:{}.keylog", path(name)), "-Tfields"]);
    let fields = ["frame.number", "quic.frame_type"].into_iter().chain(FIELDS.map(|(field, ..)| field));
    let output = command.args(fields.map(|field| format!("-e{field}"))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let number = |text: &str| text.replace("True", "1").replace("False", "0").parse::<u64>().unwrap();
    let row = |line: &str| {
        let mut columns =
            Vec::from_iter(line.split('\t').map(|cell| Vec::from_iter(cell.split_terminator(',').map(number))));
        // The low bits of these types are flags.
        columns[1].iter_mut().for_each(|kind| {
            *kind = match *kind {
                3 | 0x13 | 0x17 => *kind - 1,
                8..=15 => 8,
                other => other,
            }
        });
        (columns.remove(0)[0], columns)
    };
    String::from_utf8(output.stdout).unwrap().lines().map(row).filter(|(_, columns)| !columns[1].is_empty()).collect()
}

fn by_margay(name: &str, model: &Arc<Model>) -> Dissection {
    let (words, mut keys) = (Arc::new(Vocabulary::new(model.clone()).unwrap()), KeyLog::default());
    keys.read(&std::fs::read(path(name) + ".keylog").unwrap()[..]).unwrap();
    let (mut directory, mut observers, mut blobs) = (Directory::default(), Vec::new(), Blobs::default());
    let mut records = BTreeMap::<u64, Vec<Event>>::new();
    let each = |item: Item| {
        let Item::Record(record) = item else { return };
        let udp = record.udp().unwrap();
        let (number, from) = directory.find(&udp, |number| observers.get(number as usize)).unwrap_or_else(|| {
            observers.push(Observer::new(words.clone(), &udp));
            (observers.len() as u64 - 1, margay_models::Side::Client)
        });
        // The time tells which record a packet was in, even if it had to wait for its keys.
        let (observer, now, mut events) =
            (&mut observers[number as usize], Duration::from_micros(record.number), Vec::new());
        observer.read(from, &udp, false, &keys, &mut Io { now, blobs: &mut blobs, events: &mut events });
        directory.update(number, observer);
        for (time, packet) in observer.packets(&events).filter_map(|packet| Some((observer.time_of(packet)?, packet))) {
            records.entry(time).or_default().extend_from_slice(packet);
        }
    };
    capture::read(std::fs::File::open(path(name) + ".pcap").unwrap(), "quic", each).unwrap();

    let is_a = |event: &Event, name| model.is_a(event.kind, model.event_named(name).unwrap());
    let kind = |event: &Event| match &*model[event.kind].name {
        "padding" => Some(0),
        "ack" => Some(2),
        "crypto" => Some(6),
        "stream" => Some(8),
        _ => model[event.kind].tag.filter(|_| is_a(event, "frame")),
    };
    let columns = |events: Vec<Event>| {
        let values = FIELDS.map(|(_, name, field)| {
            let events = events.iter().filter(|event| is_a(event, name));
            events.map(|event| event.fields[model[event.kind].field_named(field).unwrap()]).collect()
        });
        [events.iter().filter_map(kind).collect()].into_iter().chain(values).collect()
    };
    records.into_iter().map(|(number, events)| (number, columns(events))).collect()
}

#[test]
#[ignore = "needs tshark"]
fn margay_and_tshark_agree_frame_by_frame() {
    let model = Arc::new(Model::load(Vec::new()).unwrap());
    // tshark does not split such records.
    for name in recorded::names().iter().filter(|name| !name.ends_with("-gso")) {
        let (ours, theirs) = (by_margay(name, &model), by_tshark(name));
        assert!(theirs.len() > 30, "{name}");
        for number in ours.keys().chain(theirs.keys()) {
            assert_eq!(ours.get(number), theirs.get(number), "{name}, frame {number}");
        }
    }
}
