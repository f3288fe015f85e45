//! What a run measures beside its verdicts.

use std::time::Duration;

use crate::command::{Embedded, Workspace, margay};
use crate::fake;

/// A server whose child takes a second of CPU time and 50 MB, and then idles.
const HEAVY_CHILD: &str = r#"
protocol: minip
server:
  command:
    - sh
    - -c
    - |
      sh -c 'big=$(head -c 50000000 /dev/zero | tr "\0" x); (ulimit -t 1; while :; do :; done); touch ready; sleep 600' &
      until [ -e ready ]; do sleep 0.1; done
      exec "$0" embedded ping-pong-server "$1"
    - "{{margay}}"
    - "{{host}}:{{port}}"
"#;

#[test]
fn the_handshake_and_the_round_trip_show_the_servers_delay() {
    let address = fake::start(|turn| {
        if turn.is("client_hello") {
            std::thread::sleep(Duration::from_millis(40));
        } else if turn.is("ping") {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    let outcome = margay(&format!("test {address} --filter handshake.probe"));
    let timings = &outcome.results().timings;
    assert!(timings.handshake_ms.unwrap() >= 40.0 && (5.0..40.0).contains(&timings.round_trip_ms.unwrap()));
    assert!(timings.throughput.is_none() && timings.cpu_seconds.is_none() && timings.peak_memory_bytes.is_none());
}

#[test]
fn a_response_gives_a_throughput_only_if_it_is_large_enough() {
    let workspace = Workspace::new();
    let large = Embedded::start("quinn 127.0.0.1:0");
    for (address, is_measured) in [(large.address.clone(), true), (fake::start(|_| {}).to_string(), false)] {
        // The download comes before the cases, of which the rate lets hardly any start.
        let mut run = workspace.command(&format!("test {address} --rate 20"));
        let outcome = crate::interruption::interrupt_after(&workspace, &mut run, Duration::from_secs(2), &[]);
        let throughput = outcome.results().timings.throughput;
        assert_eq!(throughput.is_some_and(|found| found.bytes >= 250_000 && found.seconds > 0.0), is_measured);
    }
}

#[test]
fn the_cpu_time_and_memory_of_a_server_include_its_children() {
    let workspace = Workspace::new();
    workspace.write("heavy.yaml", HEAVY_CHILD);
    let outcome = workspace.run("test --iut heavy.yaml --filter probe");
    let timings = &outcome.results().timings;
    assert!((0.9..5.0).contains(&timings.cpu_seconds.unwrap()), "{timings:?}");
    assert!(timings.peak_memory_bytes.unwrap() > 50_000_000, "{timings:?}");
}

#[test]
fn the_cpu_time_of_a_client_is_that_of_all_its_starts() {
    let script = r#"(ulimit -t 1; while :; do :; done); exec "$0" embedded quinn-client "$1" --ca "$2""#;
    let outcome = margay(&format!(
        "test --client --filter handshake.probe -- sh -c '{script}' {{{{margay}}}} {{{{url}}}} {{{{ca}}}}"
    ));
    let results = outcome.results();
    let each = results.timings.cpu_seconds.unwrap() / results.connections as f64;
    assert!(results.connections > 1 && (0.9..1.5).contains(&each), "{each}");
}
