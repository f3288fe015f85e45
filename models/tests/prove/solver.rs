//! The solver as an outside program: missing, undecided, slow, or fed the exported script.

use std::process::Command;
use std::time::Duration;

use margay_models::Model;
use margay_models::prove::{Options, ProveError, prove, smt};

use crate::{CREDIT, assert_fails, edited, load};

#[test]
fn a_missing_solver_is_an_error_that_says_how_to_install_it() {
    let folder = tempfile::tempdir().unwrap();
    let error = prove(&load(CREDIT), &Options { z3: folder.path().join("z3"), ..Options::default() }).unwrap_err();
    assert!(matches!(error, ProveError::Missing(_)) && error.to_string().contains("apt install z3"), "{error}");
}

#[test]
#[ignore = "needs z3"]
fn a_claim_that_is_too_hard_for_z3_fails() {
    let text = "module toy; event e { a: u20, b: u20, c: u20 }
        machine m {
            state { solved: bool }
            invariant fermat { !solved }
            on e(from, e) { solved = e.a > 0 && e.b > 0 && e.a * e.a * e.a + e.b * e.b * e.b == e.c * e.c * e.c; }
        }";
    let report = prove(&load(text), &Options { timeout: Duration::from_millis(300), ..Options::default() }).unwrap();
    let fermat = report.failures.iter().find(|failure| failure.subject == "m.fermat");
    assert!(fermat.is_some_and(|failure| failure.message.contains("cannot tell")), "{report}");
}

/// What the script expects, and what z3 answers, for each query.
fn run_script(model: &Model) -> Vec<(String, String)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, smt(model)).unwrap();
    let output = Command::new("z3").arg("-smt2").arg(file.path()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{text}");
    text.lines().collect::<Vec<_>>().chunks(2).map(|pair| (pair[0].to_owned(), pair[1].to_owned())).collect()
}

fn surprises(answers: &[(String, String)]) -> Vec<&str> {
    let surprising = answers.iter().filter(|(title, answer)| !title.starts_with(&format!("expect {answer}:")));
    surprising.map(|(title, _)| &**title).collect()
}

#[test]
#[ignore = "needs z3"]
fn the_exported_script_gets_the_answers_that_it_expects() {
    let answers = run_script(&Model::load(vec![]).unwrap());
    assert!(answers.len() > 100);
    assert_eq!(surprises(&answers), [""; 0]);
}

#[test]
#[ignore = "needs z3"]
fn the_exported_script_shows_a_planted_mistake() {
    let answers = run_script(&load(&edited(CREDIT, "- used.sum(from)", "")));
    assert_eq!(surprises(&answers), ["expect unsat: credit.within_limit: the invariant is kept on data"]);
}

/// One test for all the stand-ins, written before any is run: a script that is open for writing cannot be executed.
#[test]
#[cfg(unix)]
fn a_solver_that_does_not_decide_proves_nothing() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let stand_in = |name: &str, on_check: &str| {
        let z3 = folder.path().join(name);
        let script = format!(
            "#!/bin/sh\nwhile read -r line; do case $line in\n'(check-sat)') {on_check};;\n\
             '(get-info'*) echo '(:reason-unknown \"{name}\")';;\n\
             '(echo'*) echo \"$line\" | cut -d'\"' -f2;;\nesac; done\n"
        );
        std::fs::write(&z3, script).unwrap();
        std::fs::set_permissions(&z3, std::fs::Permissions::from_mode(0o755)).unwrap();
        Options { z3, timeout: Duration::from_millis(100), jobs: 1 }
    };
    let (unknown, late) = (stand_in("incomplete", "echo unknown"), stand_in("timeout", "echo unknown"));
    let (hung, crashed) = (stand_in("hung", "exec sleep 60"), stand_in("crashed", "exit 1"));
    let confused = stand_in("confused", "echo '(error \"no\")'; echo unsat");

    let model = load("module toy; machine m { state { x: u8 } invariant zero { x == 0 } }");
    assert_fails(&prove(&model, &unknown).unwrap(), &[("m.zero", "`unknown` (incomplete)")]);
    assert_fails(&prove(&model, &late).unwrap(), &[("m.zero", "ran out of time")]);
    assert_fails(&prove(&model, &hung).unwrap(), &[("m.zero", "ran out of time")]);
    assert!(matches!(prove(&model, &crashed), Err(ProveError::Stopped)));
    assert!(matches!(prove(&model, &confused), Err(ProveError::Reply(_))));
}
