//! Shrinking, saving and replaying, and models that a user has edited.

use margay::results::Verdict;

use crate::command::{ROOT, Workspace};
use crate::fake::{self, PROTOCOL_VIOLATION};

#[test]
fn a_walk_shrinks_to_the_one_frame_that_the_server_refuses_and_replays() {
    let faulty = fake::start(|turn| {
        if turn.is("streams_blocked") {
            turn.close(PROTOCOL_VIOLATION);
        }
    });
    let workspace = Workspace::new();
    assert_eq!(workspace.run(&format!("test {faulty} --filter walk.credit")).status, 1);

    let file = "margay-out/counterexamples/frame.walk.credit.vsm";
    let saved = workspace.read(file);
    let steps: Vec<&str> = saved.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    assert!(matches!(steps[..], ["handshake;", step] if step.starts_with("send streams_blocked {")), "{saved}");

    let mended = fake::start(|_| {});
    for (address, status, verdict) in [(faulty, 1, Verdict::Fail), (mended, 0, Verdict::Pass)] {
        let replayed = workspace.run(&format!("replay {file} {address}"));
        assert_eq!((replayed.status, replayed.verdicts()["frame.walk.credit"]), (status, verdict));
        assert_eq!(workspace.read(file), saved);
    }
}

#[test]
fn the_printed_command_replays_a_failure_even_from_a_folder_with_an_awkward_name() {
    let (workspace, address) = (Workspace::new(), fake::start(|_| {}));
    let first = workspace.run(&format!("test {address} --filter handshake_done.from_client --out \"it's $HOME\""));
    let command = first.stdout.lines().find_map(|line| line.strip_prefix("  replay    margay ")).unwrap();
    assert_eq!(workspace.run(command).only_finding().rule, "frame.handshake_done.from_client");
}

#[test]
fn a_failure_shows_the_rule_the_source_and_the_offending_packet() {
    let outcome = Workspace::new().run(&format!("test {} --filter handshake_done.from_client", fake::start(|_| {})));
    let lines: Vec<String> =
        outcome.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert_eq!(
        lines[..4],
        [
            "FAIL frame.handshake_done.from_client RFC 9000 §19.20, MUST",
            "Only a server may send HANDSHAKE_DONE.",
            "expected a close with PROTOCOL_VIOLATION",
            "observed the server processed it, and the connection stayed open (3 of 3 tries)",
        ]
    );
    assert!(lines.iter().any(|line| line.contains("→ 1-RTT") && line.ends_with("HANDSHAKE_DONE ◀ breaks the rule")));
    assert!(lines.iter().any(|line| line.contains("← 1-RTT") && line.contains("ACK")));
}

#[test]
fn an_edited_copy_of_a_model_file_changes_the_verdict() {
    let workspace = Workspace::new();
    let command = "test --filter security.parameter.ack_delay_exponent";
    let before = workspace.run(command);
    assert_eq!(before.status, 0);

    let original = std::fs::read_to_string(format!("{ROOT}/models/quic/security/parameters.vsm")).unwrap();
    workspace.write("stricter.vsm", &original.replace("p.value <= 20", "p.value <= 19"));
    let after = workspace.run(&format!("{command} --model stricter.vsm"));
    assert_eq!((after.status, after.only_finding().rule.as_str()), (1, "security.parameter.ack_delay_exponent"));
    assert_ne!(before.results().model_hash, after.results().model_hash);
}
