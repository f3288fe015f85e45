//! How fast the QUIC model loads, judges and generates: `cargo bench -p margay-models`.

use std::sync::Arc;
use std::time::Duration;

use divan::Bencher;
use divan::counter::ItemsCount;
use margay_models::generate::{Generator, Walk};
use margay_models::run::Monitor;
use margay_models::{Event, Model, Side, Source};

/// A client may open a hundred streams, with all the credit that there is.
const OPENING: &str = "example opening {
    client initial_packet { dcid: random(8), scid: random(8) };
    server initial_packet { dcid: opening.source[client], scid: random(8) };
    server initial_max_data { value: MAX_VARINT };
    server initial_max_stream_data_bidi_remote { value: MAX_VARINT };
    server initial_max_streams_bidi { value: 100 };
    server negotiated { protocol: h3, request_size: 30 };
}
example data {
    client short_packet;
    client stream { id: 0, length: 1000 };
}";

fn main() {
    divan::main();
}

/// A monitor after the opening, and a packet with a STREAM frame that could come next.
fn opened() -> (Monitor, Vec<Event>) {
    let model = Arc::new(Model::load(vec![Source::new("opening", OPENING)]).unwrap());
    let (mut monitor, mut next) = (Monitor::new(model.clone(), None).unwrap(), Vec::new());
    for example in &model.examples {
        for (from, pattern) in example.lines.iter().flat_map(|line| &line.event) {
            let event = Generator { monitor: &mut monitor, from: *from, locals: &[] }.literal(pattern).unwrap();
            match example.name.as_str() {
                "opening" => drop(monitor.observe(&event, Duration::ZERO).unwrap()),
                _ => next.push(event),
            }
        }
    }
    (monitor, next)
}

#[divan::bench]
fn load() -> Model {
    Model::load(Vec::new()).unwrap()
}

#[divan::bench(args = [1_000, 100_000], sample_count = 10)]
fn judge_stream_packets(bencher: Bencher, packets: u64) {
    bencher.counter(ItemsCount::new(packets)).with_inputs(opened).bench_values(|(mut monitor, mut events)| {
        let field = |event: &Event, name| monitor.model()[event.kind].field_named(name).unwrap();
        let (number, offset) = (field(&events[0], "number"), field(&events[1], "offset"));
        for index in 0..packets {
            (events[0].fields[number], events[1].fields[offset]) = (index, index * 1000);
            for event in &events {
                assert!(monitor.observe(event, Duration::ZERO).unwrap().violations.is_empty());
            }
        }
    });
}

#[divan::bench(args = [100, 1_000], sample_count = 10)]
fn walk(bencher: Bencher, steps: u64) {
    bencher.counter(ItemsCount::new(steps)).with_inputs(opened).bench_values(|(mut monitor, _)| {
        let names = ["stream", "reset_stream", "max_data", "max_stream_data", "max_streams", "ping"];
        let (kinds, mut walk) = (names.map(|name| monitor.model().event_named(name).unwrap()), Walk::new(1));
        for _ in 0..steps {
            let mut generator = Generator { monitor: &mut monitor, from: Side::Client, locals: &[] };
            let event = generator.wander(&mut walk, &kinds).unwrap();
            monitor.observe(&event, Duration::ZERO).unwrap();
        }
    });
}
