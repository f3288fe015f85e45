//! The capture, the qlog and the log that come with a finding, or with every case.

use std::process::Command;

use margay::results::Evidence;
use serde_json::{Value, json};

use crate::command::{Embedded, Workspace};
use crate::fake;

/// A fault that a fake server has, since it ignores every error.
const IGNORED: &str = "frame.handshake_done.from_client";

/// Moves to a second port, with ECN marks, on a second connection.
const JOURNEY: &str = "scenario own.journey {
    handshake;
    reconnect;
    handshake;
    mark(ect_0);
    send ping { path: 1 };
    settle;
}";

/// These fields of each datagram, as tshark reads them with no options but those that make it verify checksums.
fn tshark<const N: usize>(workspace: &Workspace, evidence: &Evidence, fields: [&str; N]) -> Vec<[String; N]> {
    let file = workspace.path("margay-out").join(evidence.pcapng.as_ref().unwrap());
    let mut command = Command::new("tshark");
    command.args(["-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE", "-T", "fields", "-r"]).arg(file);
    // A random port may be one that tshark gives to another protocol.
    command.args(["-o", "udp.try_heuristic_first:TRUE"]);
    let output = command.args(fields.iter().flat_map(|field| ["-e", field])).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let row = |line: &str| Vec::from_iter(line.split('\t').map(String::from)).try_into().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(row).collect()
}

fn qlog(workspace: &Workspace, evidence: &Evidence) -> Value {
    serde_json::from_str(&workspace.read(&format!("margay-out/{}", evidence.qlog.as_ref().unwrap()))).unwrap()
}

#[test]
#[ignore = "needs tshark"]
fn a_findings_capture_opens_decrypted_with_a_comment_on_the_offending_packet() {
    let workspace = Workspace::new();
    let outcome = workspace.run(&format!("test {} --filter {IGNORED}", fake::start(|_| {})));
    let finding = outcome.results().findings.iter().find(|finding| finding.rule == IGNORED).unwrap();
    let rows = tshark(&workspace, &finding.evidence, ["frame.comment", "quic.frame_type", "quic.packet_number"]);
    assert!(rows.iter().all(|[_, frames, _]| !frames.is_empty()));

    let [[comment, frames, number]] = &Vec::from_iter(rows.into_iter().filter(|row| !row[0].is_empty()))[..] else {
        panic!("not exactly one packet has a comment");
    };
    let marked = finding.trace.iter().find(|line| line.note.is_some()).unwrap();
    assert_eq!(marked.packet, format!("1-RTT {number}"));
    assert!(comment.contains(IGNORED) && frames.split(',').any(|frame| frame == "30"), "{comment} {frames}");
}

#[test]
#[ignore = "needs tshark"]
fn a_capture_has_every_connection_with_its_true_addresses_marks_and_checksums() {
    for (address, [host, ecn]) in
        [("127.0.0.1:0", ["ip.dst", "ip.dsfield.ecn"]), ("[::1]:0", ["ipv6.dst", "ipv6.tclass.ecn"])]
    {
        let (workspace, server) = (Workspace::new(), Embedded::start(&format!("quinn {address}")));
        workspace.write("own.vsm", JOURNEY);
        let outcome = workspace.run(&format!("replay own.vsm {} --keep-traces", server.address));
        let fields =
            [host, "udp.dstport", "udp.srcport", ecn, "udp.checksum.status", "ip.checksum.status", "quic.frame_type"];
        let rows = tshark(&workspace, &outcome.results().cases[0].evidence[0], fields);
        assert!(rows.iter().all(|[.., udp, ip, _]| udp == "1" && ip != "0"));

        let server: std::net::SocketAddr = server.address.parse().unwrap();
        let sent =
            Vec::from_iter(rows.iter().filter(|row| row[..2] == [server.ip().to_string(), server.port().to_string()]));
        let ports = std::collections::BTreeSet::from_iter(sent.iter().map(|row| &row[2]));
        assert_eq!((ports.len(), &*sent[0][3], &*sent[sent.len() - 1][3]), (3, "0", "2"));
        let confirmed = rows.iter().filter(|row| row[6].split(',').any(|frame| frame == "30")).map(|row| &row[1]);
        assert_eq!(std::collections::BTreeSet::from_iter(confirmed).len(), 2);
    }
}

#[test]
#[ignore = "needs tshark"]
fn the_comment_is_on_a_packet_that_was_held_back_and_not_on_the_one_that_overtook_it() {
    let workspace = Workspace::new();
    let steps = "hold(1); send handshake_done; send ping; release;";
    workspace.write(
        "own.vsm",
        &format!("scenario own.held {{ handshake; break handshake_done.from_client by {{ {steps} }} }}"),
    );
    let outcome = workspace.run(&format!("replay own.vsm {}", fake::start(|_| {})));
    let finding = outcome.results().findings.iter().find(|finding| finding.rule == IGNORED).unwrap();
    let rows = tshark(&workspace, &finding.evidence, ["frame.comment", "quic.frame_type"]);
    let [_, frames] = rows.iter().find(|[comment, _]| !comment.is_empty()).unwrap();
    assert!(frames.split(',').any(|frame| frame == "30"), "{frames}");
}

#[test]
#[ignore = "needs tshark"]
fn the_last_step_is_marked_even_on_a_connection_that_is_too_long_to_trace() {
    let address = fake::start(|turn| {
        if turn.is("data_blocked") {
            turn.close(fake::PROTOCOL_VIOLATION);
        }
    });
    let workspace = Workspace::new();
    let steps = "handshake; while numbers.next[me, one_rtt] < 1500 { send ping; settle; } send data_blocked;";
    workspace.write("own.vsm", &format!("scenario own.long {{ {steps} }}"));
    let outcome = workspace.run(&format!("replay own.vsm {address}"));
    let finding = outcome.results().findings.iter().find(|finding| finding.rule == "own.long").unwrap();
    let rows = tshark(&workspace, &finding.evidence, ["frame.comment", "quic.frame_type"]);
    let [_, frames] = rows.iter().find(|[comment, _]| !comment.is_empty()).unwrap();
    assert!(rows.len() > 1500 && frames.split(',').any(|frame| frame == "20"), "{frames}");
}

#[test]
#[ignore = "needs tshark"]
fn a_clients_connection_and_a_plain_protocols_are_recorded_too() {
    let workspace = Workspace::new();
    let outcome = workspace.run("test --client --filter handshake.probe --keep-traces");
    let rows = tshark(&workspace, &outcome.results().cases[0].evidence[0], ["quic.stream.stream_id"]);
    assert!(rows.iter().any(|[streams]| streams.split(',').any(|id| id == "0")));

    let outcome = workspace.run("test --iut ping_pong:vulnerable");
    let rows = tshark(&workspace, &outcome.only_finding().evidence, ["udp.length", "frame.comment"]);
    assert!(rows.iter().any(|[length, comment]| length == "1009" && comment.contains("was the last step")));
}

#[test]
fn a_qlog_has_the_packets_the_parameters_and_the_mark_in_the_order_of_their_times() {
    let workspace = Workspace::new();
    let outcome = workspace.run(&format!("test {} --filter {IGNORED}", fake::start(|_| {})));
    let finding = outcome.results().findings.iter().find(|finding| finding.rule == IGNORED).unwrap();
    let file = qlog(&workspace, &finding.evidence);
    assert_eq!([&file["qlog_version"], &file["qlog_format"]], ["0.3", "JSON"]);
    let events = file["traces"][0]["events"].as_array().unwrap();
    assert!(events.iter().map(|event| event["time"].as_f64().unwrap()).is_sorted());

    let parameters = Vec::from_iter(events.iter().filter(|event| event["name"] == "transport:parameters_set"));
    assert_eq!([&parameters[0]["data"]["owner"], &parameters[1]["data"]["owner"]], ["local", "remote"]);
    let first = &events[0]["data"]["header"];
    assert_eq!(parameters[1]["data"]["original_destination_connection_id"], first["dcid"]);

    let marked = &events[events.iter().position(|event| event["name"] == "simulation:marker").unwrap() - 1];
    assert_eq!([&marked["name"], &marked["data"]["header"]["packet_type"]], ["transport:packet_sent", "1RTT"]);
    assert!(marked["data"]["frames"].as_array().unwrap().contains(&json!({"frame_type": "handshake_done"})));
}

#[test]
fn traces_are_kept_only_on_request_with_the_twins_and_one_qlog_trace_for_each_connection() {
    let workspace = Workspace::new();
    workspace.write("own.vsm", JOURNEY);
    let line = format!("test --model own.vsm --filter own.journey --filter {IGNORED}");
    assert!(workspace.run(&line).results().cases.iter().all(|case| case.evidence.is_empty()));
    assert!(!workspace.path("margay-out/evidence/cases").exists());

    let outcome = workspace.run(&format!("{line} --keep-traces"));
    let [negative, journey] = &outcome.results().cases[..] else { panic!("other cases ran") };
    let closes = |evidence| qlog(&workspace, evidence).to_string().contains("protocol_violation");
    assert_eq!(Vec::from_iter(negative.evidence.iter().map(closes)), [true, false]);
    assert_eq!(qlog(&workspace, &journey.evidence[0])["traces"].as_array().unwrap().len(), 2);
}

#[test]
fn the_close_reason_is_kept_as_it_came() {
    const REASON: &str = "<b>\u{1b}[2J\0";
    let address = fake::start(|turn| {
        if turn.is("data_blocked") {
            let reason = turn.blobs.intern(REASON.as_bytes());
            turn.send("connection_close", &[("code", fake::PROTOCOL_VIOLATION), ("reason", reason)]);
        }
    });
    let workspace = Workspace::new();
    workspace.write("own.vsm", "scenario own.refused { handshake; send data_blocked; }");
    let outcome = workspace.run(&format!("replay own.vsm {address}"));
    let finding = outcome.results().findings.iter().find(|finding| finding.rule == "own.refused").unwrap();
    assert_eq!(finding.close_reason.as_deref(), Some(REASON));
}

#[test]
fn a_clients_log_is_the_end_of_what_it_printed_in_that_try() {
    let workspace = Workspace::new();
    let script = r#"seq 100000; echo "port $1"; exec "$0" embedded quinn-client "$2" --ca "$3""#;
    let command = format!("sh -c '{script}' {{{{margay}}}} {{{{port}}}} {{{{url}}}} {{{{ca}}}}");
    let outcome = workspace.run(&format!("test --client --filter handshake.probe --keep-traces -- {command}"));
    let log = workspace.read(&format!("margay-out/{}", outcome.results().cases[0].evidence[0].log.as_ref().unwrap()));
    assert!(log.starts_with("[margay left out") && log.contains("\n100000\nport ") && log.len() < 70_000);
    assert_eq!(log.matches("\nport ").count(), 1);
}
