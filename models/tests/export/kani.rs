//! The `cfg(kani)` parts of an export, built against a stand-in for Kani that runs each harness on random values.

use std::process::Command;

use margay_models::Model;
use margay_models::export::{File, Format, export};

use super::workbench::{attempt, awkward, load, quic, run, written};

const COUNTER: &str = "module toy::counter;
    event take { id: u8, amount: u8 }
    machine counter {
        state { taken: map<(Side, u8), u8> }
        /// No more than three are taken.
        invariant small(side: Side, id: u8) { taken[side, id] <= 3 }
        /// Nothing is given back.
        property grows(side: Side, id: u8) { old(taken[side, id]) <= taken[side, id] }
        on take(from, e) {
            /// There is enough left.
            rule enough { require taken[from, e.id] + e.amount <= 3 }
            taken[from, e.id] = taken[from, e.id] + e.amount;
        }
    }";

#[test]
fn every_transition_has_a_harness_and_keeps_its_contract_on_random_values() {
    for (name, model) in [("quic", quic()), ("awkward", awkward()), ("counter", load(COUNTER))] {
        let (passed, printed) = harnesses(name, &model);
        assert!(passed, "{printed}");
        let transitions = model.events.iter().flat_map(|event| &event.transitions);
        let expected = transitions.filter(|t| t.checks.len() + t.updates.len() > 0).count();
        assert_eq!(printed.matches("::harnesses::check_on_").count(), expected);
    }
}

#[test]
fn the_contracts_refuse_a_weakened_guard_a_wrong_update_and_an_overflow() {
    for (name, right, wrong) in [
        ("guard", "e.amount <= 3", "e.amount <= 4"),
        ("update", "= taken[from, e.id] + e.amount", "= e.amount"),
        ("overflow", "taken[from, e.id] + e.amount <= 3", "taken[from, e.id] <= 3 - e.amount + 0 * (e.id - 1)"),
    ] {
        let (passed, printed) = harnesses(name, &load(&COUNTER.replace(right, wrong)));
        assert!(!passed && printed.contains("a postcondition does not hold"), "{name}: {printed}");
    }
}

fn harnesses(name: &str, model: &Model) -> (bool, String) {
    let mut files = export(model, Format::Kani, &[]);
    files.push(File { name: "kani_macros.rs".into(), text: include_str!("kani/macros.rs").into() });
    files.push(File { name: "kani.rs".into(), text: include_str!("kani/library.rs").into() });
    let folder = written(&format!("harnesses-{name}"), &files);
    for arguments in [
        "--crate-type proc-macro kani_macros.rs",
        "--crate-type lib --extern kani_macros kani.rs",
        "--test --cfg kani --extern kani -D warnings -o harnesses src/lib.rs",
    ] {
        run(Command::new("rustc")
            .args(["--edition", "2021", "-L", "."])
            .args(arguments.split(' '))
            .current_dir(&folder));
    }
    attempt(&mut Command::new(folder.join("harnesses")))
}
