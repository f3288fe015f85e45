//! `margay check` on captures as people really make them.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;
use margay::results::{Results, Verdict};
use margay_shims::capture::KeyLog;

use crate::command::{Outcome, Workspace};
use crate::recorded::{self, Datagram, RAW, Recorded, accusations, path};

/// What tshark counts in `curl-nginx`.
const PACKETS: u64 = 59;

fn check(bytes: &[u8], key_log: &str, options: &str) -> Outcome {
    let workspace = Workspace::new();
    std::fs::write(workspace.path("capture"), bytes).unwrap();
    workspace.write("keys", key_log);
    workspace.run(&format!("check capture {options}"))
}

fn has_note(results: &Results, words: &str) -> bool {
    results.notes.iter().any(|note| note.contains(words))
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_packet_of_real_stacks_is_read_and_both_sides_are_judged() {
    for name in recorded::names() {
        let outcome = Workspace::new().run(&format!("check '{0}.pcap' --keylog '{0}.keylog'", path(&name)));
        assert_eq!((outcome.status, &outcome.results().notes[..]), (0, &[][..]), "{name}");
        for case in ["frame.flow.past_stream_limit.server", "application.request_form.incomplete.client"] {
            assert_eq!(outcome.verdicts()[case], Verdict::Pass, "{name}");
        }
    }
}

#[test]
fn every_link_type_gives_the_same_results() {
    let ethernet = |kind: &[u8]| [&[2; 12][..], kind].concat();
    for (name, kind, family) in [("curl-nginx", [0x08, 0x00], 2), ("ngtcp2-ngtcp2", [0x86, 0xdd], 30)] {
        let recorded = Recorded::named(name);
        let links = [
            (1, ethernet(&kind)),
            (1, ethernet(&[&[0x81, 0, 0, 7][..], &kind].concat())),
            (1, ethernet(&[&[0x88, 0xa8, 0, 7, 0x81, 0, 0, 8][..], &kind].concat())),
            (113, [&[0; 14][..], &kind].concat()),
            (276, [&kind[..], &[0; 18]].concat()),
            (0, vec![family, 0, 0, 0]),
            (108, vec![0, 0, 0, family]),
            (if family == 2 { 228 } else { 229 }, Vec::new()),
        ];
        let plain = recorded.check();
        assert!(plain.packets >= PACKETS);
        for (link, header) in links {
            let results = recorded::check(&recorded.pcap(link, &header), &recorded.key_log);
            assert_eq!((results.packets, accusations(&results)), (plain.packets, accusations(&plain)), "{link}");
        }
    }
}

#[test]
fn secrets_may_lie_in_the_capture_even_at_its_end() {
    let recorded = Recorded::named("curl-nginx");
    for position in [0, recorded.datagrams.len()] {
        let outcome = check(&recorded.pcapng(position), "", "");
        assert_eq!((outcome.status, outcome.results().packets, outcome.results().notes.len()), (0, PACKETS, 0));
    }
}

#[test]
fn a_gzipped_capture_is_read_from_standard_input() {
    let workspace = Workspace::new();
    std::fs::write(workspace.path("in"), gzipped(&Recorded::named("curl-nginx").pcapng(0))).unwrap();
    let output = workspace.command("check -").stdin(File::open(workspace.path("in")).unwrap()).output().unwrap();
    let outcome = workspace.finish("check -", output);
    assert_eq!((outcome.status, outcome.results().packets), (0, PACKETS));
}

#[test]
fn an_interrupted_check_of_a_pipe_keeps_what_it_has_judged() {
    let (workspace, file) = (Workspace::new(), crowd(60).pcapng(0));
    let mut child = workspace.command("check -").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    // That is far more than a pipe holds, so margay has read most of it.
    child.stdin.as_mut().unwrap().write_all(&file).unwrap();
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    let outcome = workspace.finish("check -", child.wait_with_output().unwrap());
    assert_eq!((outcome.status, outcome.results().interrupted, outcome.results().connections), (130, true, 60));
}

#[test]
fn a_key_log_may_be_saved_by_any_editor_and_end_in_mid_line() {
    let recorded = Recorded::named("curl-nginx");
    let saved = format!(
        "\u{feff}# keys\r\n\r\n{}CLIENT_TRAFFIC_SECRET_0 12",
        recorded.key_log.to_uppercase().replace('\n', " \r\n")
    );
    let outcome = check(&recorded.pcap(RAW, &[]), &saved, "--keylog keys");
    assert_eq!(outcome.results().packets, PACKETS);
    assert!(has_note(outcome.results(), "line 8 of keys"));
}

#[test]
fn without_keys_the_initial_packets_are_judged_and_it_says_so() {
    let recorded = Recorded::named("curl-nginx");
    let other = Recorded::named("curl-aioquic").key_log;
    for (options, advice) in [("", "give --keylog"), ("--keylog keys", "other connections")] {
        let outcome = check(&recorded.pcap(RAW, &[]), &other, options);
        assert_eq!((outcome.status, outcome.verdicts()["datagram.size.client_initial.client"]), (0, Verdict::Pass));
        assert!(!outcome.verdicts().contains_key("frame.flow.past_stream_limit.server"));
        assert!(outcome.stdout.contains("only the Initial packets") && outcome.stdout.contains(advice));
    }
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_judged_up_to_the_cut() {
    let recorded = Recorded::named("curl-nginx");
    for file in [recorded.pcap(RAW, &[]), recorded.pcapng(0), gzipped(&recorded.pcapng(0))] {
        let outcome = check(&file[..file.len() * 2 / 3], &recorded.key_log, "--keylog keys");
        assert!(outcome.status == 0 && outcome.stdout.contains("cut off"));
        assert!((10..PACKETS).contains(&outcome.results().packets));
        for end in (100..file.len()).step_by(997) {
            assert_eq!(recorded::check(&file[..end], &recorded.key_log).count(Verdict::Fail), 0);
        }
    }
}

#[test]
fn a_record_of_absurd_length_ends_the_reading() {
    let recorded = Recorded::named("curl-nginx");
    let results = recorded::check(&[recorded.pcap(RAW, &[]), vec![0xee; 100]].concat(), &recorded.key_log);
    assert!(results.packets == PACKETS && has_note(&results, "damaged after 57 records"));
}

#[test]
fn other_traffic_is_passed_over_and_alone_gives_nothing_to_judge() {
    let mut recorded = Recorded::named("curl-nginx");
    let (source, destination) = ("10.0.0.1:5004".parse().unwrap(), "10.0.0.2:443".parse().unwrap());
    let payloads = [vec![], vec![0x80; 1300], [vec![0x80], vec![0; 171]].concat(), vec![0x41; 60]];
    let others = payloads.map(|payload| Datagram { source, destination, payload, cut: 0 });
    let quic = std::mem::replace(&mut recorded.datagrams, others.to_vec());
    let outcome = check(&recorded.pcap(RAW, &[]), "", "");
    assert!(outcome.status == 3 && outcome.stderr.contains("nothing to judge"));

    recorded.datagrams.splice(2..2, quic);
    let results = recorded.check();
    assert!(results.packets == PACKETS && has_note(&results, "Passed over 4 UDP datagrams"));
}

#[test]
fn a_capture_that_starts_in_mid_connection_gives_nothing_to_judge() {
    let mut recorded = Recorded::named("curl-nginx");
    recorded.datagrams.drain(..12);
    let outcome = check(&recorded.pcap(RAW, &[]), &recorded.key_log, "--keylog keys");
    assert!(outcome.status == 3 && outcome.stdout.contains("whose start was not captured"));
}

#[test]
fn files_of_the_wrong_kind_are_refused_by_name_and_never_quoted() {
    let recorded = Recorded::named("curl-nginx");
    check(recorded.key_log.as_bytes(), "", "").assert_refused(2, "cannot read capture: it is neither a pcap");
    check(&recorded.pcap(RAW, &[]), "", "--keylog absent").assert_refused(2, "cannot read absent");
    let outcome = check(&recorded.pcap(RAW, &[]), "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n", "--keylog keys");
    outcome.assert_refused(2, "keys:1: this is no key log");
    assert!(!outcome.stderr.contains("PRIVATE"));
}

/// Copies of one connection from other ports, with their datagrams taking turns.
fn crowd(count: u16) -> Recorded {
    let one = Recorded::named("curl-nginx");
    let client = one.datagrams[0].source;
    let copies = one.datagrams.iter().flat_map(|datagram| {
        (1..=count).map(move |port| {
            let mut copy = datagram.clone();
            if copy.source == client { &mut copy.source } else { &mut copy.destination }.set_port(port);
            copy
        })
    });
    Recorded { datagrams: copies.collect(), key_log: one.key_log.clone() }
}

#[test]
fn connections_with_the_same_ids_are_told_apart_by_their_addresses() {
    let results = crowd(30).check();
    assert_eq!((results.connections, results.packets, results.count(Verdict::Fail)), (30, 30 * PACKETS, 0));
}

#[test]
fn connections_that_share_their_addresses_are_told_apart_by_their_ids() {
    let [mut one, mut other] = ["ngtcp2-haproxy", "ngtcp2-quic-go-gso"].map(Recorded::named);
    let (packets, clients) =
        (one.check().packets + other.check().packets, [&one, &other].map(|r| r.datagrams[0].source));
    for (index, mut datagram) in other.datagrams.drain(..).enumerate() {
        *(if datagram.source == clients[1] { &mut datagram.source } else { &mut datagram.destination }) = clients[0];
        one.datagrams.insert(2 * index, datagram);
    }
    one.key_log += &other.key_log;
    let results = one.check();
    assert_eq!((results.connections, results.packets, results.notes.len()), (2, packets, 0));
}

#[test]
fn connections_past_the_limit_of_memory_are_given_up_and_counted() {
    let (crowd, mut checker, mut keys) = (crowd(30), recorded::checker(), KeyLog::default());
    keys.read(crowd.key_log.as_bytes()).unwrap();
    checker.memory = 1 << 20;
    let results = checker.check(&crowd.pcap(RAW, &[])[..], &mut keys).unwrap().results;
    assert!(has_note(&results, "--memory") && results.packets < 30 * PACKETS && results.count(Verdict::Fail) == 0);
}

#[test]
fn no_key_and_no_payload_is_written() {
    let live = Workspace::new();
    let steps = "use http3; send field_line { name: b\"Hush\", value: b\"hush-value\" }; provoke h3_headers;
        provoke new_token { token: b\"hush\" }; provoke application_close { reason: x\"68757368ff\" };";
    live.write("s.vsm", &format!("scenario leak {{ {steps} }}"));
    live.run("replay s.vsm --keep-traces --path /hush");
    let file = live.path("margay-out/evidence/cases/leak.pcapng");
    let key_log = Recorded::read(&std::fs::read(&file).unwrap()).key_log;

    let workspace = Workspace::new();
    let outcome = workspace.run(&format!("check -v '{}'", file.display()));
    for case in ["application.field.capitals", "frame.new_token.from_client", "frame.close_frame.reason_not_text"] {
        assert!(outcome.verdicts()[&*format!("{case}.client")] >= Verdict::Warn, "{case}");
    }
    let files = std::fs::read_dir(workspace.path("margay-out")).unwrap();
    let written = String::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
    let written = (written + &outcome.stdout + &outcome.stderr).to_lowercase();
    let keys = key_log.split_whitespace().filter(|word| word.len() >= 64).map(|word| &word[..8]);
    for secret in keys.chain(["hush", "68757368"]) {
        assert!(!written.contains(secret), "{secret}");
    }
}
