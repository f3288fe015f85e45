//! margay as the server: starting clients, waiting for them, and what their exits mean.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use margay::results::{Results, Verdict};
use margay_models::Side;

use crate::command::{BINARY, Outcome, Workspace, margay};

const SLOW_CASES: &str = "
    scenario legal against client { use established; pause 1500; }
    scenario negative against client {
        use established;
        pause 1500;
        break new_token.empty by { send new_token { token: x\"\" }; } twin { send new_token; }
    }";

/// On the embedded client, whose shell kills it after 600 ms and then does this.
fn cut_short(ending: &str) -> Outcome {
    let workspace = Workspace::new();
    workspace.write("slow.vsm", SLOW_CASES);
    let script = format!("\"$0\" embedded quinn-client \"$1\" --ca \"$2\" & sleep 0.6; kill -9 $!; {ending}");
    workspace.run(&format!("replay slow.vsm --client -- sh -c '{script}' {BINARY} {{{{url}}}} {{{{ca}}}}"))
}

#[test]
fn a_client_that_exits_early_is_inconclusive_whatever_its_status() {
    for ending in ["exit 0", "exit 1"] {
        let outcome = cut_short(ending);
        assert_eq!((outcome.status, outcome.results().count(Verdict::Inconclusive)), (3, 2));
    }
}

#[test]
fn a_client_that_crashes_fails() {
    let outcome = cut_short("kill -SEGV $$");
    assert_eq!((outcome.status, outcome.results().count(Verdict::Fail)), (1, 2));
    assert!(outcome.results().findings[0].observed.contains("SIGSEGV"));
}

#[test]
fn a_command_that_never_connects_gets_one_message_with_its_last_words() {
    let outcome = margay("test --client -- sh -c 'echo no such option >&2; echo try --help >&2; exit 4'");
    outcome.assert_refused(3, "`sh` made no connection: it ended with exit status: 4");
    assert!(outcome.stderr.contains("no such option / try --help"));
    margay("test --client -- no-such-client {{url}}").assert_refused(3, "`no-such-client`, which was not found");
    margay("test --client -- sh {{urll}}").assert_refused(3, "the placeholders are");
}

#[test]
fn no_shell_sees_a_commands_arguments() {
    let workspace = Workspace::new();
    workspace.run("test --client -- echo '$(touch made); {{host}}'").assert_refused(3, "$(touch made); 127.0.0.1");
    assert!(!workspace.path("made").exists());
}

#[test]
fn a_client_that_trusts_another_authority_is_told_which() {
    let workspace = Workspace::new();
    workspace.write("other.pem", &margay::implementation::Authority::new(&[]).unwrap().trust.pem);
    let outcome = workspace.run(&format!("test --client -- {BINARY} embedded quinn-client {{{{url}}}} --ca other.pem"));
    outcome.assert_refused(3, "has to trust {{ca}}");
}

#[test]
fn a_role_that_does_not_fit_is_refused() {
    let workspace = Workspace::new();
    workspace.write("slow.vsm", SLOW_CASES);
    workspace.run("replay slow.vsm").assert_refused(2, "give --client");
    margay("test --iut curl").assert_refused(2, "give --client");
    margay("test --client --iut nginx").assert_refused(2, "leave out --client");
    margay("test --filter quic_client_test_retry").assert_refused(2, "give --client");
}

#[test]
fn listening_serves_one_case_to_each_connection_and_says_which() {
    let workspace = Workspace::new();
    let cases = "--filter handshake.probe --filter new_token.empty";
    let mut command = workspace.command(&format!("test --client --listen 127.0.0.1:0 --json {cases}"));
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut announced, mut clients) = (Vec::new(), Vec::new());
    for line in BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if let Some((address, case)) = line.strip_prefix("connect to ").and_then(|rest| rest.split_once(" for ")) {
            announced.push(case.to_owned());
            let mut client =
                workspace.command(&format!("embedded quinn-client https://{address}/ --ca margay-out/ca.pem"));
            clients.push(client.stderr(Stdio::null()).spawn().unwrap());
        }
    }
    clients.iter_mut().for_each(|client| drop(client.kill().and_then(|()| client.wait())));
    let results: Results = serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!((results.side, results.count(Verdict::Pass), results.cases.len()), (Side::Client, 2, 2));
    assert_eq!(announced.len() as u64, results.connections);
    assert_eq!(announced.iter().filter(|case| *case == "frame.new_token.empty").count(), 2);
}

#[test]
fn a_client_can_be_explored() {
    let outcome = margay("explore --client --time 2s");
    assert!(outcome.results().count(Verdict::Pass) > 0 && outcome.results().connections > 20);
}
