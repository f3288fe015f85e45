//! Servers that margay starts: that they die with it, and that it outlives them.

use std::process::Command;
use std::time::Duration;

use margay::results::Verdict;

use crate::command::{Embedded, Workspace, margay};

/// A server with a child of its own. Both write down their process IDs.
const FAMILY: &str = r#"
protocol: minip
server:
  command:
    - sh
    - -c
    - 'sleep 600 & echo $! $$ > pids.tmp; mv pids.tmp pids; exec "$0" embedded ping-pong-server "$1" --variant "$2"'
    - "{{margay}}"
    - "{{host}}:{{port}}"
    - "{{variant}}"
  variants: [functional, flaky]
"#;

fn eventually(what: &str, done: impl Fn() -> bool) {
    let came = (0..2000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        done()
    });
    assert!(came, "{what}");
}

fn assert_family_is_gone(workspace: &Workspace) {
    for pid in workspace.read("pids").split_whitespace() {
        // An orphan stays a zombie where nothing reaps it.
        let state = || Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        eventually("a process was left behind", || matches!(state().trim_ascii().first(), None | Some(b'Z')));
    }
}

#[test]
fn no_process_outlives_a_run() {
    let workspace = Workspace::new();
    workspace.write("family.yaml", FAMILY);
    assert_eq!(workspace.run("test --iut family.yaml --filter probe").status, 0);
    assert_family_is_gone(&workspace);
}

#[test]
fn no_process_outlives_a_run_that_is_interrupted_or_killed() {
    for (signal, status) in [("-INT", Some(130)), ("-TERM", Some(130)), ("-KILL", None)] {
        let workspace = Workspace::new();
        workspace.write("family.yaml", FAMILY);
        let mut run =
            workspace.command("test --iut family.yaml:flaky").env("TMPDIR", workspace.path("")).spawn().unwrap();
        eventually("the server did not start", || workspace.path("pids").exists());
        assert!(Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap().success());
        assert_eq!(run.wait().unwrap().code(), status);
        assert_family_is_gone(&workspace);
    }
}

/// Kills the vulnerable server, in the midst of the other cases.
const KILLER: &str =
    "scenario a.killer { break datagram.unknown_type by { send unknown_message { rest: random(100) }; } }";

#[test]
fn the_case_that_kills_a_server_is_found_among_the_others_which_keep_their_verdicts() {
    let workspace = Workspace::new();
    workspace.write("killer.vsm", KILLER);
    let outcome = workspace.run("test --iut ping_pong:vulnerable --model killer.vsm");
    let failed: Vec<&str> =
        outcome.verdicts().into_iter().filter(|(_, verdict)| *verdict != Verdict::Pass).map(|(id, _)| id).collect();
    assert_eq!(failed, ["a.killer", "format.datagram.unknown_type.oversized"]);
    assert!(outcome.results().findings.iter().all(|finding| finding.observed.contains("overflowed a buffer")));
    for finding in &outcome.results().findings {
        let log = workspace.read(&format!("margay-out/{}", finding.evidence.log.as_ref().unwrap()));
        assert!(log.starts_with("listening on") && log.contains("overflowed a buffer"), "{log}");
        assert!(finding.evidence.pcapng.is_some() && finding.trace.iter().any(|line| line.note.is_some()));
    }
}

#[test]
fn a_server_that_margay_cannot_restart_gets_its_other_verdicts_before_a_perilous_case() {
    let server = Embedded::start("ping-pong-server 127.0.0.1:0 --variant vulnerable");
    let outcome = margay(&format!("test {} --model '{}/models/minip'", server.address, crate::command::ROOT));
    assert_eq!(outcome.only_finding().rule, "format.datagram.unknown_type.oversized");
    assert_eq!(outcome.results().count(Verdict::Pass), outcome.results().cases.len() - 1);
}

#[test]
fn a_death_among_many_cases_names_the_suspects_and_accuses_none() {
    let (workspace, server) = (Workspace::new(), Embedded::start("ping-pong-server 127.0.0.1:0 --variant vulnerable"));
    workspace.write("killer.vsm", &format!("module minip::mine; {KILLER}"));
    let outcome = workspace.run(&format!("test {} --model killer.vsm", server.address));
    let finding = outcome.only_finding();
    assert!(finding.rule == "server.died" && finding.observed.contains("mine.a.killer"));
    assert_eq!((outcome.status, outcome.results().count(Verdict::Fail)), (1, 0));
}

#[test]
fn the_rate_spaces_out_connections() {
    let server = Embedded::start("quinn 127.0.0.1:0");
    let outcome = margay(&format!("test {} --filter frame.direction --rate 20", server.address));
    assert!(outcome.results().seconds >= (outcome.results().connections - 1) as f64 / 20.0);
}
