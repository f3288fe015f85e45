//! `margay report`.

use margay::results::Results;
use margay::results::Verdict::{self, Fail, Inconclusive, Pass, Skipped, Warn};
use pulldown_cmark::{Event, Options, Parser};
use serde_json::{Value, json};

use crate::command::Workspace;
use crate::made_up::{finding, results, save};

/// Each case that fails or warns has a finding of its name.
pub fn save_run(workspace: &Workspace, folder: &str, name: &str, cases: &[(&str, Verdict)]) {
    let faults = cases.iter().filter(|(_, verdict)| verdict.is_fault());
    let run = results(cases, faults.map(|(id, verdict)| finding(id, *verdict, &[id])));
    save(&workspace.path(folder), Results { implementation: Some(name.into()), ..run }, &[]);
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[test]
fn two_runs_show_what_changed_and_a_fault_that_was_not_judged_is_not_fixed() {
    let workspace = Workspace::new();
    let before = [("a", Pass), ("b", Fail), ("c", Warn), ("d", Fail), ("e", Fail), ("f", Fail), ("g", Fail)];
    let after = [("a", Fail), ("b", Pass), ("c", Fail), ("d", Warn), ("e", Inconclusive), ("g", Fail), ("h", Pass)];
    save_run(&workspace, "old", "ours", &before);
    save_run(&workspace, "new", "ours", &after);

    let json: Value = serde_json::from_str(&workspace.run("report old new/results.json --json").stdout).unwrap();
    for kind in ["findings", "cases"] {
        let change =
            |name| json[kind].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()["change"].clone();
        let changes = Value::from_iter(before.map(|(name, _)| change(name)));
        assert_eq!(changes, json!(["new", "fixed", "new", "changed", "unjudged", "unjudged", null]));
    }
    let text = lines(&workspace.run("report old new").stdout);
    assert_eq!(text[..3], ["Findings: new old new", "a pass fail no close", "c warn fail no close"]);
    assert!(text.last().unwrap().starts_with("Findings: 2 new, 1 fixed, 1 changed, 2 unjudged."));
}

#[test]
fn a_matrix_leads_with_the_faults_that_differ_and_leaves_out_what_all_pass() {
    let workspace = Workspace::new();
    for (folder, name, verdict) in [("1", "one", Pass), ("2", "two", Fail), ("3", "three", Skipped)] {
        save_run(&workspace, folder, name, &[("all_fail", Fail), ("all_pass", Pass), ("mixed", verdict)]);
    }
    let outcome = workspace.run("report 1 2 3 --out both");
    let expected = ["Findings one two three", "mixed pass fail -", "all_fail fail fail fail", ""];
    assert_eq!((outcome.status, &lines(&outcome.stdout)[..4]), (0, &expected.map(String::from)[..]));
    assert!(!outcome.stdout.contains("all_pass") && workspace.run("report 1 2 3 -v").stdout.contains("all_pass"));
    assert!(workspace.read("both/comparison.md").contains("| `mixed` | pass | **fail** | skipped |"));
    assert!(workspace.read("both/comparison.html").contains("all_pass"));
    assert_eq!(lines(&workspace.run("report 1 2 --matrix").stdout)[0], "Findings one two");
}

#[test]
fn results_that_cannot_be_read_are_refused_with_the_reason() {
    let workspace = Workspace::new();
    workspace.run("report .").assert_refused(2, ". holds no results.json");
    workspace.run("report absent").assert_refused(2, "cannot read absent");
    workspace.run("report /dev/zero").assert_refused(2, "is not a file");
    for (text, words) in [
        (r#"{"format": 1, "cases": ["#, "is damaged"),
        (r#"{"format": 1}"#, "missing field"),
        (r#"{"format": 2, "cases": {}}"#, "is in format 2"),
    ] {
        workspace.write("results.json", text);
        workspace.run("report .").assert_refused(2, words);
    }
}

#[test]
fn what_a_results_file_says_stays_plain_text() {
    let (workspace, forged) = (Workspace::new(), "\x1b[2J\u{9b}\n`\\|<img src=forged>[forged](x)");
    save_run(&workspace, "old", "ours", &[("a", Pass)]);
    let mut run = results(&[(forged, Fail)], []);
    (run.implementation, run.notes, run.cases[0].reason) = (Some(forged.into()), vec![forged.into()], forged.into());
    workspace.write("new.json", &run.to_json());

    for options in ["", "--matrix", "--json"] {
        let mut command = workspace.command(&format!("report old new.json --out out {options}"));
        let printed = String::from_utf8(command.env("CLICOLOR_FORCE", "1").output().unwrap().stdout).unwrap();
        let [markdown, page] = ["out/comparison.md", "out/comparison.html"].map(|name| workspace.read(name));
        for text in [&printed, &markdown, &page] {
            assert!(text.contains("forged") && !text.contains("\x1b[2J") && !text.contains('\u{9b}'), "{text}");
        }
        let is_markup = |event: &Event| !matches!(event, Event::Code(_) | Event::Text(_));
        let mut markup = Parser::new_ext(&markdown, Options::all()).filter(is_markup);
        assert!(!page.contains("<img") && markup.all(|event| !format!("{event:?}").contains("forged")), "{markdown}");
    }
}
