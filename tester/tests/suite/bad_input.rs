//! Each mistake gets one clear line and its own exit status.

use std::net::UdpSocket;

use crate::command::{Embedded, Workspace, margay};

#[test]
fn a_closed_port_is_reported_as_such() {
    // Connected elsewhere, the socket holds the port while the system refuses all others.
    let holder = UdpSocket::bind("127.0.0.1:0").unwrap();
    holder.connect(holder.local_addr().unwrap()).unwrap();
    let outcome = margay(&format!("test {}", holder.local_addr().unwrap()));
    outcome.assert_refused(3, "nothing listens on UDP at 127.0.0.1:");
    assert!(outcome.results().cases.is_empty() && outcome.results().error.is_some());
}

#[test]
fn a_port_that_never_answers_is_reported_as_such() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    margay(&format!("test {}", silent.local_addr().unwrap())).assert_refused(3, "no answer from 127.0.0.1:");
}

#[test]
fn no_common_alpn_names_what_was_offered() {
    let server = Embedded::start("quinn 127.0.0.1:0");
    let outcome = margay(&format!("test {} --alpn doq", server.address));
    outcome.assert_refused(3, "TLS_NO_APPLICATION_PROTOCOL");
    outcome.assert_refused(3, "offered the ALPN doq");
}

#[test]
fn bad_usage_is_refused_before_anything_is_sent() {
    for (line, words) in [
        ("test 127.0.0.1", "it has no port"),
        ("test http://127.0.0.1:1/", "only https"),
        ("test --filter handshake_don.", "no case matches `handshake_don.`; did you mean `handshake_done`?"),
        ("test --filter frame --filter nothing_like_it", "no case matches `nothing_like_it`"),
        ("test --iut quiin", "did you mean `quinn`?"),
        ("test --iut ping_pong:lazy", "its variants are functional, random"),
        ("test --iut absent.yaml", "absent.yaml: No such file"),
        ("test --path no-slash", "a path starts with `/`"),
        ("test --sni 'a b'", "`a b` is not a server name"),
        ("test --model absent.vsm", "cannot read absent.vsm"),
        ("test --cert absent.pem --key absent.pem", "cannot use absent.pem"),
        ("test --out /dev/null/below", "cannot write /dev/null/below"),
        ("replay absent.vsm", "cannot read absent.vsm"),
        ("explain frame.handshake_done.from_clint", "did you mean `frame.handshake_done.from_client`?"),
        ("model prove --z3 absent-z3", "install"),
        ("model export --to tla --machine absent", "there is no machine `absent`"),
    ] {
        margay(line).assert_refused(2, words);
    }
}

#[test]
fn a_missing_program_comes_with_how_to_install_it() {
    let workspace = Workspace::new();
    let output = workspace.command("test --iut quic-go").env("PATH", workspace.path("")).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        message.contains("needs the program `caddy`") && message.contains("to install it: micromamba"),
        "{message}"
    );
}

#[test]
fn a_server_that_exits_at_once_is_quoted() {
    let workspace = Workspace::new();
    workspace
        .write("broken.yaml", "server:\n  install: make it\n  command: [sh, -c, 'echo no such module >&2; exit 4']\n");
    workspace
        .run("test --iut broken.yaml")
        .assert_refused(3, "exit status: 4, after writing \"no such module\"; to install it: make it");
}

#[test]
fn a_mistake_in_an_implementation_file_names_its_place() {
    let workspace = Workspace::new();
    workspace.write("a.yaml", "server:\n  comand: [x]\n");
    workspace
        .run("test --iut a.yaml")
        .assert_refused(2, "unknown field `comand`, expected one of `install`, `variants`, `command`, `environment`, `input`, `jobs` at line 2");
    workspace.write("a.yaml", "server:\n  command: [x, '{{prot}}']\n");
    workspace.run("test --iut a.yaml").assert_refused(2, "`{{prot}}`: undefined value; the placeholders are");
}

#[test]
fn a_mistake_in_a_model_has_its_file_line_column_and_a_hint() {
    let workspace = Workspace::new();
    workspace.write("mine.vsm", "machine mine {\n    on stream(from, f) { steer f.ofset > 0; }\n}\n");
    for line in ["model check mine.vsm", "test --model mine.vsm"] {
        let outcome = workspace.run(line);
        assert_eq!(
            (outcome.status, outcome.stderr.lines().next()),
            (2, Some("error: mine.vsm:2:34: there is no field `ofset`"))
        );
        assert!(outcome.stderr.contains("did you mean `offset`?"));
    }
}

#[test]
fn a_file_without_scenarios_is_no_replay() {
    let workspace = Workspace::new();
    workspace.write("empty.vsm", "// nothing\n");
    workspace.run("replay empty.vsm").assert_refused(2, "holds no scenario");
}

#[test]
fn a_run_that_only_skips_has_tested_nothing() {
    assert_eq!(margay("test --filter retired_zero_length").status, 3);
}
