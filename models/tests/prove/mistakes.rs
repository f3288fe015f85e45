//! Each kind of mistake gets a counterexample that the evaluator confirms, and its correct twin proves.

use crate::{CREDIT, assert_fails, edited, report};

const SEATS: &str = "module toy;
event take { low: u16, high: u16 }
event free { low: u16, high: u16 }
machine seats {
    state { taken: ranges, top: u17 }
    invariant at_most_three { taken.count(0, 65535) <= 3 }
    invariant below_top(n: u16) { taken.contains(n) => n < top }
    on take(from, e) {
        rule backwards { require e.low <= e.high }
        if e.low <= e.high {
            rule full { require taken.count(0, 65535) - taken.count(e.low, e.high) + e.high - e.low < 3 }
        }
        taken.insert(e.low, e.high);
        top = max(top, e.high + 1);
    }
    on free(from, e) { taken.remove(e.low, e.high); }
}";

fn machine(body: &str) -> String {
    format!(
        "module toy; enum Colour {{ red, green }} event e {{ n: u64, colour: Colour, name: bytes }}
         machine m {{ {body} }}"
    )
}

#[test]
#[ignore = "needs z3"]
fn a_weakened_guard_is_shown_with_the_smallest_state_and_event() {
    let report = report(&edited(CREDIT, "- used.sum(from)", "- used.sum(from) + 1"));
    let text = report.to_string();
    let expected = "        machine  invariants  properties  rules  obligations
FAIL    credit            1           1      1           11

FAIL credit.within_limit  toy.vsm:10
  The streams add up to no more than the limit.
  not proved: an event that passes every check breaks the invariant
    state   the initial state
    event   client sends data { id: 0, end: 1 }
    after   used[client, 0] = 1
    where   side = client

10 of 11 obligations proved, 1 failed, in ";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
#[ignore = "needs z3"]
fn a_guard_that_forgets_the_other_entries_of_a_sum_is_caught() {
    let report = report(&edited(CREDIT, "- used.sum(from)", "- used[from, e.id]"));
    assert_fails(&report, &[("credit.within_limit", "breaks the invariant")]);
    assert_eq!(report.failures[0].counterexample.as_ref().unwrap().before.len(), 2, "{report}");
}

#[test]
#[ignore = "needs z3"]
fn a_wrong_update_is_caught() {
    let report = report(&edited(CREDIT, "used[from, e.id] = max", "used[other(from), e.id] = max"));
    assert_fails(&report, &[("credit.within_limit", "breaks the invariant")]);
}

#[test]
#[ignore = "needs z3"]
fn a_broken_property_is_caught() {
    let falls = edited(CREDIT, "max(limit[other(from)], e.amount)", "max(used.sum(other(from)), e.amount)");
    assert_fails(&report(&falls), &[("credit.never_falls", "breaks the property")]);
}

#[test]
#[ignore = "needs z3"]
fn an_invariant_that_the_initial_state_lacks_is_caught() {
    let text = machine("state { x: u8 = 1 } invariant positive { x > 0 }");
    assert_fails(&report(&text), &[]);
    assert_fails(&report(&edited(&text, " = 1", "")), &[("m.positive", "initial state")]);
}

#[test]
#[ignore = "needs z3"]
fn overflows_are_caught_wherever_the_evaluator_would_meet_them() {
    for (statement, subject) in [
        ("rule r { require e.n + 1 > 5 }", "m.r"),
        ("rule r { require e.n * 2 > 5 }", "m.r"),
        ("rule r { require e.n - 1 > 5 && e.n > 0 }", "m.r"),
        ("x[e.n + 1] = 0;", "m.x"),
        ("x[0] = e.n - 1;", "m.x"),
        ("if e.n - 1 > 5 { x[0] = 0; }", "m.x"),
        ("rule r { require e.n > 0 } steer e.n - 1 > 5;", "m (a steer, excuse or risk)"),
    ] {
        let text = machine(&format!("state {{ x: map<u64, u64> }} on e(from, e) {{ {statement} }}"));
        assert_fails(&report(&text), &[(subject, "fall below 0 or rise above")]);
    }
}

#[test]
#[ignore = "needs z3"]
fn arithmetic_that_the_evaluator_skips_cannot_overflow() {
    for statement in [
        "rule r { require e.n > 0 && e.n - 1 > 5 }",
        "rule r { require e.n == 0 || e.n - 1 > 5 }",
        "rule r { require if e.n == 0 { true } else { e.n - 1 > 5 } }",
        "if e.n > 0 { rule r { require e.n - 1 > 5 } }",
        "rule r { require e.n > 0 } x = e.n - 1;",
    ] {
        assert_fails(&report(&machine(&format!("state {{ x: u64 }} on e(from, e) {{ {statement} }}"))), &[]);
    }
}

#[test]
#[ignore = "needs z3"]
fn a_skipped_negative_bound_hides_no_counterexample() {
    let text = machine(
        "state { seen: ranges, x: u8 } invariant zero { x == 0 }
         on e(from, e) { if e.n < 2 || seen.contains(e.n - 2) { if e.n == 0 { x = 1; } } }",
    );
    assert_fails(&report(&text), &[("m.zero", "breaks the invariant")]);
}

#[test]
#[ignore = "needs z3"]
fn stored_values_and_keys_must_fit_their_types() {
    let storing = |statement| {
        let state = "state { x: map<u8, u8>, short: bytes[u8] }";
        report(&machine(&format!("{state} on e(from, e) {{ rule r {{ require e.n <= 256 }} {statement} }}")))
    };
    assert_fails(&storing("x[0] = e.n;"), &[("m.x", "the value can be too large")]);
    assert_fails(&storing("x[e.n] = 0;"), &[("m.x", "the key can be too large")]);
    assert_fails(&storing("short = e.name;"), &[("m.short", "the value can be too large")]);
    assert_fails(&storing("if e.n > 0 { x[e.n - 1] = e.n - 1; }"), &[]);
}

#[test]
#[ignore = "needs z3"]
fn a_sum_must_fit_a_u64() {
    let text = machine(
        "state { x: map<(Side, u8), u64> }
         on e(from, e) { rule r { require x.sum(from) > 5 } x[from, e.n % 256] = e.n % 256; }",
    );
    assert_fails(&report(&text), &[("m.r", "rise above")]);
    assert_fails(&report(&edited(&text, "u8), u64>", "u8), u32>")), &[]);
}

#[test]
#[ignore = "needs z3"]
fn the_last_write_wins_and_reads_see_the_state_before() {
    let updating = |updates| {
        let claim = "state { a: u8, b: u8 } invariant same { a == b }";
        report(&machine(&format!("{claim} on e(from, e) {{ {updates} }}")))
    };
    assert_fails(&updating("a = 1; a = 2; b = 2;"), &[]);
    assert_fails(&updating("a = 2; a = 1; b = 2;"), &[("m.same", "breaks")]);
    assert_fails(&updating("a = 2; b = a;"), &[("m.same", "breaks")]);
}

#[test]
#[ignore = "needs z3"]
fn a_machine_may_assume_the_invariants_of_another_but_not_its_checks() {
    let text = "module toy; event e { n: u8 }
        machine a { state { x: u8 } invariant small { x < 9 } on e(from, e) { rule r { require e.n < 9 } x = e.n; } }
        machine b { state { y: u8 } invariant small { y < 9 } on e(from, e) { y = a.x; } }";
    assert_fails(&report(text), &[]);
    assert_fails(&report(&edited(text, "y = a.x", "y = e.n")), &[("b.small", "breaks")]);
}

#[test]
#[ignore = "needs z3"]
fn mistakes_with_ranges_are_caught() {
    assert_fails(&report(SEATS), &[]);
    assert_fails(&report(&edited(SEATS, "e.low < 3", "e.low <= 3")), &[("seats.at_most_three", "breaks")]);
    assert_fails(&report(&edited(SEATS, "e.high + 1", "e.low + 1")), &[("seats.below_top", "breaks")]);
}

#[test]
#[ignore = "needs z3"]
fn a_map_and_its_inverse_prove() {
    let text = machine(
        "state { name: map<u64, bytes>, number: map<bytes, u64> }
         invariant inverse(n: u64) { n in name => name[n] in number && number[name[n]] == n }
         on e(from, e) {
             rule fresh { require e.name not in number }
             name[e.n] = e.name;
             number[e.name] = e.n;
         }",
    );
    assert_fails(&report(&text), &[]);
    assert_fails(&report(&edited(&text, "e.name not in number", "e.n not in name")), &[("m.inverse", "breaks")]);
}

#[test]
#[ignore = "needs z3"]
fn a_counterexample_names_variants_and_strings_and_only_the_entries_that_matter() {
    let report = report(&machine(
        "state { seen: set<(Colour, bytes)>, other: map<Side, u8>, bad: bool } invariant good { !bad }
         on e(from, e) {
             rule r { require other[from] < 9 }
             if from == server && e.colour == green && e.name.len() == 3 && (e.colour, e.name) in seen { bad = true; }
         }",
    ));
    assert_fails(&report, &[("m.good", "breaks")]);
    let counterexample = report.failures[0].counterexample.as_ref().unwrap();
    assert_eq!(counterexample.before, ["(green, <3-byte string #1>) in seen"]);
    assert_eq!(counterexample.event.as_deref(), Some("server sends e { colour: green, name: <3-byte string #1> }"));
    assert_eq!(counterexample.after, ["bad = true"]);
}
