//! `list`, `explain` and `model`.

use serde_json::Value;

use crate::command::{ROOT, Workspace, margay};

fn listed(options: &str) -> Vec<Value> {
    serde_json::from_str(&margay(&format!("list --json {options}")).stdout).unwrap()
}

#[test]
fn there_are_cases_of_every_kind_and_in_every_layer() {
    let cases = listed("");
    assert!(cases.len() >= 150 && listed("--rules").len() >= 120);
    for kind in ["negative", "legal", "walk"] {
        assert!(cases.iter().any(|case| case["kind"] == kind), "{kind}");
    }
    for layer in ["datagram", "protection", "packet", "frame", "security", "application"] {
        assert!(!listed(&format!("--filter '{layer}.*'")).is_empty());
        assert!(!listed(&format!("--rules --filter '{layer}.*'")).is_empty());
    }
}

#[test]
fn every_quic_rule_cites_an_rfc_unless_it_comes_from_a_draft() {
    let is_draft = |rule: &Value| rule["id"].as_str().unwrap().starts_with("frame.ack_frequency");
    let uncited: Vec<Value> =
        listed("--rules").into_iter().filter(|rule| rule["cites"][0].is_null() && !is_draft(rule)).collect();
    assert_eq!(uncited, [] as [Value; 0]);
}

#[test]
fn a_filter_with_a_wildcard_must_match_the_whole_name() {
    assert!(listed("--filter past_stream_limit.as_sender").len() > 1);
    assert_eq!(listed("--filter '*past_stream_limit.as_sender'").len(), 1);
}

#[test]
fn a_rule_is_explained_with_both_duties_its_source_and_its_cases() {
    let text = margay("explain final_size.fin_below_sent").stdout;
    for words in [
        "A FIN does not cut off data",
        "sender    MUST",
        "receiver  SHOULD: a close with FINAL_SIZE_ERROR",
        "https://www.rfc-editor.org/rfc/rfc9000#section-4.5",
        "models/quic/frame/final_size.vsm:",
        "cases     frame.final_size.fin_below_sent",
    ] {
        assert!(text.contains(words), "{words}");
    }
}

#[test]
fn a_case_is_explained_with_its_steps() {
    assert!(margay("explain frame.placement.in_handshake.stream").stdout.contains("with stream { level: handshake };"));
}

#[test]
fn model_check_runs_the_examples() {
    assert_eq!(margay(&format!("model check '{ROOT}/models/tests/quic'")).status, 0);
    let workspace = Workspace::new();
    workspace.write("wrong.vsm", "example wrong { holds handshake_done.from_client: client handshake_done; }");
    let outcome = workspace.run("model check wrong.vsm");
    assert!(outcome.status == 2 && outcome.stderr.contains("trips here"));
}

#[test]
fn an_export_says_so_if_no_verifier_has_run_it() {
    for (format, file, unverified) in
        [("smt", "minip.smt2", false), ("rust", "Cargo.toml", false), ("verus", "Cargo.toml", true)]
    {
        let workspace = Workspace::new();
        let outcome = workspace.run(&format!("model export '{ROOT}/models/minip' --to {format}"));
        assert_eq!((outcome.status, outcome.stdout.lines().count()), (0, 1 + usize::from(unverified)));
        assert!(!workspace.read(&format!("margay-out/{format}/{file}")).is_empty());
    }
}

#[test]
fn the_built_in_files_can_be_written_out_and_loaded_but_an_edit_is_not_overwritten() {
    let workspace = Workspace::new();
    assert_eq!(workspace.run("model files --out .").status, 0);
    assert_eq!(workspace.run("model check models/quic").stdout, margay("model check").stdout);
    workspace.write("models/quic/codes.vsm", "// mine");
    workspace.run("model files --out .").assert_refused(2, "codes.vsm is there already");
    assert_eq!(workspace.read("models/quic/codes.vsm"), "// mine");
}

#[test]
#[ignore = "needs z3"]
fn the_built_in_models_prove_and_a_weakened_one_does_not() {
    let workspace = Workspace::new();
    assert_eq!(workspace.run("model prove").status, 0);
    assert_eq!(workspace.run(&format!("model prove '{ROOT}/models/minip'")).status, 0);

    let original = std::fs::read_to_string(format!("{ROOT}/models/minip/exchange.vsm")).unwrap();
    workspace.write("weak.vsm", &original.replace("require !waiting()", "require pings <= pongs + 1"));
    let outcome = workspace.run("model prove weak.vsm");
    assert!(outcome.status == 1 && outcome.stdout.contains("FAIL turns.one_at_a_time"));
}

#[test]
fn each_counterpart_of_another_testers_case_exists() {
    let page = std::fs::read_to_string(format!("{}/docs/coverage.md", crate::command::ROOT)).unwrap();
    let (_, tables) = page.split_once("### h3spec").unwrap();
    let filters = Vec::from_iter(tables.split('`').skip(1).step_by(2).map(|name| format!("--filter {name}")));
    assert!(filters.len() > 60 && listed(&filters.join(" ")).len() > filters.len());
}

#[test]
fn each_name_of_panther_ivy_selects_cases_or_says_why_not() {
    let table = std::fs::read_to_string(format!("{ROOT}/models/quic/ledger/counterparts.tsv")).unwrap();
    let rows = Vec::from_iter(table.lines().skip(1).map(|line| Vec::from_iter(line.split(['\t', ' ']))));
    assert_eq!(rows.len(), 107);
    for (side, flag) in [("server", ""), ("client", "--client")] {
        let names = rows.iter().filter(|row| row[1..3].contains(&side) && !row[1..3].contains(&"none"));
        assert!(
            listed(&String::from_iter(names.map(|row| format!(" --filter {}", row[0])).chain([format!(" {flag}")])))
                .len()
                > 40
        );
    }
    assert_eq!(listed("--filter quic_server_test_unkown"), listed("--filter quic_server_test_unknown"));
    for row in rows.iter().filter(|row| row[1..3].contains(&"none")) {
        margay(&format!("test --filter {}", row[0])).assert_refused(3, "has no counterpart");
    }
}
