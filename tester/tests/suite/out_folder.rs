//! What margay may replace or remove in the folder of `--out`.

use std::fs;
use std::os::unix::fs::symlink;

use margay::results::Verdict::{Fail, Pass};
use margay::results::{Attachment, Results};

use crate::command::{ROOT, Workspace};
use crate::made_up::{finding, results, save};

/// With a counterexample and a pcapng for each rule.
fn failing(rules: &[&str]) -> Results {
    let mut run = results(&[("case", Fail)], rules.iter().map(|rule| finding(rule, Fail, &[])));
    for finding in &mut run.findings {
        let path = format!("evidence/{}.pcapng", finding.rule);
        finding.evidence.pcapng = Some(path.clone());
        run.attachments.push(Attachment { path, bytes: b"packets".into() });
    }
    run
}

fn names(workspace: &Workspace, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(workspace.path(folder)).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn the_last_runs_files_go_and_the_users_stay() {
    let workspace = Workspace::new();
    save(&workspace.path(""), failing(&["a", "b"]), &[]);
    assert_eq!(workspace.read("evidence/a.pcapng"), "packets");
    workspace.write("counterexamples/mine.vsm", "mine");
    workspace.write("counterexamples/b.vsm", "edited");

    save(&workspace.path(""), results(&[("case", Pass)], []), &[]);
    let kept = ["counterexamples", "junit.xml", "margay.manifest", "report.html", "results.json", "summary.md"];
    assert_eq!(names(&workspace, ""), kept);
    assert_eq!(names(&workspace, "counterexamples"), ["b.vsm", "mine.vsm"]);
}

#[test]
fn a_file_whose_name_is_taken_gets_another_and_the_same_one_next_time() {
    let workspace = Workspace::new();
    save(&workspace.path(""), failing(&["a"]), &[]);
    workspace.write("counterexamples/a.vsm", "edited");
    workspace.write("precious", "precious");
    for (link, target) in [("evidence/a.pcapng", "../precious"), ("evidence/a.2.pcapng", "../absent")] {
        let _ = fs::remove_file(workspace.path(link));
        symlink(target, workspace.path(link)).unwrap();
    }
    for _ in 0..2 {
        let saved = save(&workspace.path(""), failing(&["a"]), &[]);
        assert_eq!(saved.findings[0].counterexample.as_deref(), Some("counterexamples/a.2.vsm"));
        assert_eq!(saved.findings[0].evidence.pcapng.as_deref(), Some("evidence/a.3.pcapng"));
    }
    assert_eq!([workspace.read("counterexamples/a.vsm"), workspace.read("precious")], ["edited", "precious"]);
    assert!(!workspace.path("absent").exists());
}

#[test]
fn a_run_on_one_of_the_last_runs_files_leaves_them_all_until_the_next() {
    for input in ["counterexamples/a.vsm", "evidence/a.pcapng"] {
        let workspace = Workspace::new();
        save(&workspace.path(""), failing(&["a", "b"]), &[]);
        save(&workspace.path(""), results(&[("case", Pass)], []), &[workspace.path(input)]);
        assert_eq!(names(&workspace, "counterexamples"), ["a.vsm", "b.vsm"]);
        assert_eq!(names(&workspace, "evidence"), ["a.pcapng", "b.pcapng"]);
        save(&workspace.path(""), failing(&["c"]), &[]);
        assert_eq!(names(&workspace, "counterexamples"), ["c.vsm"]);
    }
}

#[test]
fn whatever_is_in_the_way_of_the_reports_stops_the_run_before_it_starts() {
    for name in ["results.json", "report.html", "junit.xml", "summary.md", "margay.manifest", "counterexamples"] {
        let workspace = Workspace::new();
        workspace.write(name, "{}");
        workspace.run("test --out .").assert_refused(2, &format!("{name} is there already"));
        assert_eq!((names(&workspace, ""), workspace.read(name)), (vec![name.to_owned()], "{}".into()));

        fs::remove_file(workspace.path(name)).unwrap();
        symlink("elsewhere", workspace.path(name)).unwrap();
        workspace.run("test --out .").assert_refused(2, "is a symbolic link");
    }
}

#[test]
fn an_edited_report_is_not_overwritten() {
    let workspace = Workspace::new();
    save(&workspace.path("out"), failing(&["a"]), &[]);
    workspace.write("out/summary.md", "my remarks");
    workspace.run("test --out out").assert_refused(2, "summary.md is there already, and has been edited");
}

#[test]
fn a_manifest_cannot_reach_outside_its_folder() {
    let workspace = Workspace::new();
    save(&workspace.path("out"), failing(&["a"]), &[]);
    workspace.write("outside", "packets");
    symlink("..", workspace.path("out/up")).unwrap();
    let manifest = workspace.read("out/margay.manifest");
    let line = manifest.lines().find(|line| line.ends_with("a.pcapng")).unwrap();
    let paths = ["../outside".into(), "up/outside".into(), workspace.path("outside").display().to_string()];
    let forged = paths.map(|path: String| line.replace("evidence/a.pcapng", &path) + "\n");
    workspace.write("out/margay.manifest", &(manifest + &forged.concat()));
    save(&workspace.path("out"), failing(&[]), &[]);
    assert_eq!(workspace.read("outside"), "packets");
}

#[test]
fn a_run_that_cannot_start_leaves_no_verdicts_for_ci_to_publish() {
    let workspace = Workspace::new();
    save(&workspace.path("out"), results(&[("case", Pass)], []), &[]);
    assert_eq!(workspace.run("test --out out --cert absent --key absent").status, 2);
    assert_eq!(names(&workspace, "out"), ["margay.manifest", "report.html", "results.json"]);
}

#[test]
fn a_users_own_authority_is_not_overwritten() {
    let workspace = Workspace::new();
    workspace.write("ca.pem", "mine");
    workspace.run("test --client --listen 127.0.0.1:0 --out .").assert_refused(2, "ca.pem is there already");
    assert_eq!(workspace.read("ca.pem"), "mine");
}

#[test]
fn an_export_replaces_the_last_one_but_no_file_of_the_users() {
    let workspace = Workspace::new();
    let export = format!("model export '{ROOT}/models/minip' --to rust --out");
    workspace.write("Cargo.toml", "mine");
    workspace.run(&format!("{export} .")).assert_refused(2, "Cargo.toml is there already");
    assert_eq!(names(&workspace, ""), ["Cargo.toml"]);

    assert_eq!(workspace.run(&format!("{export} out")).status, 0);
    let all = names(&workspace, "out/src/machines").len();
    assert_eq!(workspace.run(&format!("{export} out --machine turns")).status, 0);
    assert!(names(&workspace, "out/src/machines").len() < all);
}
