//! Rules and updates that say nothing, and rules that say nothing new.

use crate::{assert_fails, edited, report};

fn handling(statements: &str) -> String {
    format!(
        "module toy; event e {{ n: u8 }} event f {{ n: u8 }}
         machine m {{ state {{ x: u8 }} invariant small {{ x < 9 }} on e(from, e) {{ {statements} }} }}"
    )
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_cannot_be_broken_fails() {
    for guard in ["e.n <= 255", "x < 9"] {
        assert_fails(&report(&handling(&format!("rule r {{ require {guard} }}"))), &[("m.r", "never be broken")]);
    }
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_cannot_hold_fails() {
    assert_fails(&report(&handling("rule r { require e.n > 255 }")), &[("m.r", "never hold")]);
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_never_applies_fails() {
    let report = report(&handling("if x > 9 { rule r { require e.n > 1 } }"));
    assert_fails(&report, &[("m.r", "never hold"), ("m.r", "never be broken")]);
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_only_a_distant_instance_of_an_invariant_makes_unbreakable_fails() {
    let text = "module toy; event e { n: u8 }
        machine m {
            state { seen: set<u8> }
            invariant no_gaps(n: u8) { n > 0 && n in seen => n - 1 in seen }
            on e(from, e) { rule r { require 6 not in seen || 0 in seen } }
        }";
    assert_fails(&report(text), &[("m.r", "never be broken")]);
}

#[test]
#[ignore = "needs z3"]
fn checks_that_contradict_each_other_do_not_prove_an_update() {
    let report = report(&handling("rule low { require e.n < 5 } rule high { require e.n > 5 } x = 200;"));
    assert_fails(&report, &[("m.x", "vacuous")]);
}

#[test]
#[ignore = "needs z3"]
fn a_timed_obligation_must_be_both_owed_and_met() {
    let text = "module toy; event ask { n: u8 } event answer { n: u8 }
        machine m {
            obligation reply(side: Side, n: u8) within 100;
            on ask(from, e) { owe reply(other(from), e.n); }
            on answer(from, e) { meet reply(from, e.n); }
        }";
    assert_fails(&report(text), &[]);
    assert_fails(&report(&edited(text, "owe reply(other(from), e.n);", "")), &[("m.reply", "never be owed")]);
    assert_fails(&report(&edited(text, "meet reply(from, e.n);", "cancel reply;")), &[("m.reply", "never be met")]);
}

#[test]
#[ignore = "needs z3"]
fn a_subsumed_rule_is_named_but_is_no_failure() {
    let text = "module toy; event e { n: u8 } event f { n: u8 }
        machine a { on e(from, e) { rule strict { require e.n < 5 } } }
        machine b { on e(from, e) { rule lax { require e.n < 9 } rule unrelated { require e.n != 2 } } }";
    let subsumed = report(text);
    assert!(subsumed.passed());
    let notes: Vec<_> = subsumed.notes.iter().map(|note| (&*note.subject, &*note.message)).collect();
    assert_eq!(notes, [("b.lax", "subsumed by a.strict")]);

    let also_elsewhere = report(&edited(text, "machine b { on e", "machine b { on e | f"));
    assert!(also_elsewhere.notes.is_empty(), "{also_elsewhere}");
}
