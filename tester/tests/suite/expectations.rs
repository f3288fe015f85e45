//! `--expect` and `--update-expect`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::LazyLock;

use margay::expect::{self, ExpectFile, Names};
use margay::results::Verdict::{self, Fail, Inconclusive, Pass, Skipped, Warn};
use margay::results::{Entry, Finding, Results};
use margay_models::{Model, Side};

use crate::command::Workspace;
use crate::fake;
use crate::made_up::{finding, results};

/// A rule whose only case has its name.
const DONE: &str = "frame.handshake_done.from_client";
/// A rule with several cases, and two of them.
const LIMIT: &str = "frame.streams.past_limit";
const STOP: &str = "frame.streams.past_limit.stop_sending";
const BLOCKED: &str = "frame.streams.past_limit.stream_data_blocked";
const WALK: &str = "frame.walk.frames";

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::load(Vec::new()).unwrap());

/// The results as judged, and the file afterwards.
fn judged(text: &str, mut run: Results, update: bool) -> (Results, String) {
    let (workspace, names) = (Workspace::new(), Names::of(&MODEL));
    workspace.write("known.txt", text);
    let file = ExpectFile::read(&workspace.path("known.txt"), &names, update).unwrap();
    expect::judge(&mut run, file, &names, update).unwrap();
    (run, workspace.read("known.txt"))
}

/// The exit status, and then the new entries after `+` and the stale ones after `-`.
fn compared(text: &str, run: Results) -> String {
    let (run, _) = judged(text, run, false);
    let spell = |sign, entries: &[Entry]| String::from_iter(entries.iter().map(|entry| format!(" {sign}{entry}")));
    let found = run.expectations.as_ref().unwrap();
    format!("{}{}{}", run.outcome().exit_status(), spell('+', &found.new), spell('-', &found.stale))
}

/// A run in which a walk passes, and the one case has this verdict.
fn done(verdict: Verdict) -> Results {
    results(&[(DONE, verdict), (WALK, Pass)], verdict.is_fault().then(|| finding(DONE, verdict, &[DONE])))
}

#[test]
fn a_listed_verdict_allows_for_itself_and_milder_ones_and_is_stale_once_disproved() {
    for (listed, found, expected) in [
        ("fail", Fail, "0"),
        ("fail", Warn, "0 -fail X"),
        ("fail", Inconclusive, "0"),
        ("fail", Skipped, "0"),
        ("fail", Pass, "0 -fail X"),
        ("? fail", Pass, "0"),
        ("? fail", Fail, "0"),
        ("warn", Fail, "1 +fail X"),
        ("? warn", Fail, "1 +fail X"),
        ("inconclusive", Inconclusive, "0"),
        ("inconclusive", Pass, "0 -inconclusive X"),
        ("inconclusive", Fail, "1 +fail X -inconclusive X"),
        ("# fail", Inconclusive, "3 +inconclusive X"),
        ("# fail", Warn, "0 +warn X"),
    ] {
        assert_eq!(compared(&format!("{listed} {DONE}"), done(found)).replace(DONE, "X"), expected, "{listed}");
    }
    assert_eq!(compared("", Results { strict: true, ..done(Warn) }), format!("1 +warn {DONE}"));
    assert_eq!(compared(&format!("warn {DONE}"), Results { strict: true, ..done(Warn) }), "0");
}

#[test]
fn a_known_fault_does_not_hide_the_same_rule_broken_in_another_case() {
    let run = || results(&[(STOP, Fail), (BLOCKED, Fail)], [finding(LIMIT, Fail, &[STOP, BLOCKED])]);
    assert_eq!(compared(&format!("fail {STOP}"), run()), format!("1 +fail {BLOCKED}"));
    let (judged, _) = judged(&format!("fail {STOP}"), run(), false);
    assert_eq!([judged.cases[0].known, judged.cases[1].known], [true, false]);
    assert_eq!(compared(&format!("fail {LIMIT}"), run()), "0");
}

#[test]
fn a_fault_seen_in_passing_is_listed_by_its_rule_whichever_case_saw_it() {
    let run = || results(&[(WALK, Fail)], [finding(LIMIT, Fail, &[WALK])]);
    assert_eq!(compared(&format!("fail {WALK}"), run()), format!("1 +fail {LIMIT}"));
    assert_eq!(compared(&format!("fail {STOP}"), run()), "0");
    let (judged, text) = judged("", run(), true);
    assert!(text == format!("fail {LIMIT}\n") && judged.cases[0].known);
}

#[test]
fn a_known_wrong_answer_does_not_excuse_a_crash() {
    let crashed = || results(&[(STOP, Fail)], [Finding { died: true, ..finding(STOP, Fail, &[STOP]) }]);
    for listed in [STOP, LIMIT] {
        assert_eq!(compared(&format!("fail {listed}"), crashed()), format!("1 +fail {STOP}.died"));
    }
    let listed = format!("fail {STOP}.died");
    assert_eq!(compared(&listed, crashed()), "0");
    assert_eq!(compared(&listed, results(&[(STOP, Pass)], [])), format!("0 -{listed}"));
}

#[test]
fn a_rule_is_stale_only_after_a_run_of_every_case() {
    let cases = MODEL.cases(Side::Client);
    let mut whole = results(&Vec::from_iter(cases.iter().map(|case| (case.name.as_str(), Pass))), []);
    whole.exercised.rules.insert(LIMIT.into());
    let filtered = Results { cases: whole.cases[1..].to_vec(), ..whole.clone() };
    let stopped = Results { interrupted: true, ..whole.clone() };
    let outcomes = [whole, filtered, stopped].map(|run| compared(&format!("fail {LIMIT}"), run));
    assert_eq!(outcomes, [&format!("0 -fail {LIMIT}"), "0", "130"]);
}

#[test]
fn in_a_capture_one_sides_fault_does_not_excuse_the_other() {
    let ids = Side::BOTH.map(|side| format!("{DONE}.{side}"));
    let findings = Side::BOTH.map(|side| Finding { side, ..finding(DONE, Fail, &[&ids[side as usize]]) });
    let run = Results { capture: true, ..results(&[(&ids[0], Fail), (&ids[1], Fail)], findings) };
    assert_eq!(compared(&format!("fail {DONE}.client"), run), format!("1 +fail {DONE}.server"));
}

#[test]
fn an_update_keeps_comments_order_line_endings_and_what_was_not_judged() {
    let before = format!(
        "\u{feff}# Ours\n\n# Reported upstream\nwarn\t{DONE}  # why\n? fail {STOP}\nfail {WALK} # my bug\n\
         fail frame.walk.requests\nfail frame.walk.credit\n"
    );
    let cases = [(DONE, Fail), (STOP, Pass), (BLOCKED, Warn), (WALK, Pass), ("frame.walk.credit", Pass)];
    let run = results(&cases, [finding(DONE, Fail, &[DONE]), finding(LIMIT, Warn, &[BLOCKED])]);
    let (run, after) = judged(&before.replace('\n', "\r\n"), run, true);
    let expected = format!(
        "\u{feff}# Ours\n\n# Reported upstream\nfail\t{DONE}  # why\n? fail {STOP}\nwarn {BLOCKED}\n\
         # no longer seen: fail {WALK} # my bug\nfail frame.walk.requests\n"
    );
    assert_eq!((run.outcome().exit_status(), after), (0, expected.replace('\n', "\r\n")));
}

#[test]
fn a_run_that_was_stopped_or_tested_nothing_updates_nothing() {
    let text = format!("fail {WALK}\n");
    for (run, status) in [
        (Results { interrupted: true, ..done(Fail) }, 130),
        (Results { error: Some("no answer".into()), ..results(&[], []) }, 3),
        (results(&[(DONE, Inconclusive), (WALK, Inconclusive)], []), 3),
    ] {
        let (run, after) = judged(&text, run, true);
        assert_eq!((run.outcome().exit_status(), &after), (status, &text));
    }
}

#[test]
fn a_mistake_is_named_with_its_line_before_the_run() {
    let workspace = Workspace::new();
    workspace.run("test --expect known.txt").assert_refused(2, "there is no known.txt; add --update-expect");
    for (line, words) in [
        (format!("fial {DONE}"), "`fial` is not a verdict; did you mean `fail`?"),
        (format!("{DONE} fail"), "a line starts with `fail`, `warn` or `inconclusive`"),
        (format!("fail {DONE}s"), &format!("there is no case or rule `{DONE}s`; did you mean `{DONE}`?")),
        (format!("fail {DONE} because"), "`because` follows the name"),
        ("fail".into(), "the name of a case or a rule has to follow"),
    ] {
        workspace.write("known.txt", &format!("# fine\n{line}\n"));
        workspace.run("test --expect known.txt --update-expect").assert_refused(2, &format!("known.txt:2: {words}"));
    }
    workspace.run("test --expect /dev/zero").assert_refused(2, "larger than the limit");
}

#[test]
fn ci_passes_on_a_known_fault_and_says_when_it_is_mended() {
    let (workspace, faulty) = (Workspace::new(), fake::start(|_| {}));
    let options = format!("--filter {DONE} --expect known.txt");
    assert_eq!(workspace.run(&format!("test {faulty} {options} --update-expect")).status, 0);
    assert!(workspace.read("known.txt").ends_with(&format!("\n\nfail {DONE}\n")));

    let known = workspace.run(&format!("test {faulty} {options}"));
    assert!(known.status == 0 && known.only_finding().known && known.stdout.contains("1 finding, 1 known"));
    assert!(!workspace.read("margay-out/junit.xml").contains("<failure"));

    let mended = workspace.run(&format!("test {options}"));
    assert!(mended.status == 0 && mended.stdout.contains("Stale in known.txt"));
    for name in ["junit.xml", "summary.md", "report.html"] {
        assert!(workspace.read(&format!("margay-out/{name}")).contains(&format!("fail {DONE}")));
    }
}

#[test]
fn an_update_goes_through_a_link_and_keeps_the_files_mode() {
    let workspace = Workspace::new();
    workspace.write("real.txt", &format!("fail {DONE}\n"));
    fs::set_permissions(workspace.path("real.txt"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("real.txt", workspace.path("known.txt")).unwrap();
    assert_eq!(workspace.run(&format!("test --filter {DONE} --expect known.txt --update-expect")).status, 0);
    let mode = fs::metadata(workspace.path("real.txt")).unwrap().permissions().mode() & 0o777;
    assert_eq!((workspace.read("real.txt").as_str(), mode), ("", 0o600));
}
