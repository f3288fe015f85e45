//! A run that is stopped by a signal.

use std::process::{Command, Stdio};
use std::time::Duration;

use margay::results::Verdict;

use crate::command::{Embedded, Outcome, Workspace};
use crate::fake;

/// Sends SIGINT to the other processes, and a moment later to the run.
pub fn interrupt_after(workspace: &Workspace, run: &mut Command, time: Duration, others: &[u32]) -> Outcome {
    let run = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::thread::sleep(time);
    let pids = Vec::from_iter(others.iter().chain([&run.id()]).map(u32::to_string)).join(" ");
    let script = format!("for pid in {pids}; do kill -INT $pid; sleep 0.01; done");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    let outcome = workspace.finish("", run.wait_with_output().unwrap());
    assert_eq!((outcome.status, outcome.results().interrupted), (130, true));
    outcome
}

#[test]
fn the_verdicts_and_findings_so_far_are_kept_and_the_other_cases_are_inconclusive() {
    let workspace = Workspace::new();
    let model = "scenario own.fails { handshake; break handshake_done.from_client; }
        scenario own.passes { handshake; }
        scenario own.waits { handshake; pause 9000; }
        scenario own.never_starts perilous { handshake; }";
    workspace.write("own.vsm", model);
    let mut run = workspace.command(&format!("replay own.vsm {}", fake::start(|_| {})));
    let outcome = interrupt_after(&workspace, &mut run, Duration::from_secs(4), &[]);
    let verdicts = Vec::from_iter(outcome.verdicts().into_values());
    assert_eq!(verdicts, [Verdict::Fail, Verdict::Inconclusive, Verdict::Pass, Verdict::Inconclusive]);
    assert_eq!(outcome.results().cases[3].reason, "the run was interrupted");
    let finding = outcome.results().findings.iter().find(|finding| finding.rule.ends_with("from_client")).unwrap();
    assert!(workspace.path("margay-out").join(finding.evidence.pcapng.as_ref().unwrap()).exists());
}

#[test]
fn a_server_that_the_same_signal_ends_is_not_accused() {
    let (workspace, server) = (Workspace::new(), Embedded::start("ping-pong-server 127.0.0.1:0"));
    let model = "module minip; scenario own.pings { while true { together(2); send ping; send timestamp; pause 3; } }";
    workspace.write("own.vsm", model);
    let mut run = workspace.command(&format!("replay own.vsm {}", server.address));
    let outcome = interrupt_after(&workspace, &mut run, Duration::from_secs(1), &[server.child.id()]);
    assert!(outcome.results().findings.is_empty());
    assert_eq!(outcome.verdicts()["own.pings"], Verdict::Inconclusive);
}

#[test]
fn exploring_counts_the_walks_that_have_ended() {
    let workspace = Workspace::new();
    let mut run = workspace.command("explore --time 1h --jobs 4");
    let outcome = interrupt_after(&workspace, &mut run, Duration::from_secs(3), &[]);
    let results = outcome.results();
    let walks: usize = results.cases.iter().map(|case| case.tries).sum();
    assert!(results.count(Verdict::Pass) > 0 && walks as u64 <= results.connections);
}

#[test]
fn a_wait_for_a_client_ends_with_every_case_inconclusive() {
    let workspace = Workspace::new();
    let mut run = workspace.command("test --client --listen 127.0.0.1:0 --filter retry");
    let outcome = interrupt_after(&workspace, &mut run, Duration::from_secs(1), &[]);
    let results = outcome.results();
    assert!(!results.cases.is_empty() && results.count(Verdict::Inconclusive) == results.cases.len());
}
