use margay_models::examples;

use super::toy::{load, mistake};

const COUNTER: &str = "
    event add { n: u8 } event ask; event answer;
    machine m {
        state { total: u8 }
        /// Doc.
        obligation slow(side: Side) within 10;
        on add(from, e) {
            if e.n > 0 {
                /// Doc.
                rule full { require total + e.n <= 10 }
            }
            total = total + e.n;
        }
        on ask(from, e) { owe slow(other(from)); }
        on answer(from, e) { meet slow(from); }
    }
    example six { client add { n: 6 }; trips m.full: client add { n: 5 }; }";

fn refutation(lines: &str) -> Option<String> {
    examples::run(&load(&format!("{COUNTER} example x {{ {lines} }}"))).err().map(|refuted| refuted.message)
}

#[test]
fn an_expectation_leaves_the_state_as_it_was() {
    assert_eq!(refutation("use six; holds m.full: client add { n: 4 }; holds m.full: client add { n: 4 };"), None);
}

#[test]
fn a_wrong_expectation_is_refuted() {
    assert_eq!(refutation("use six; holds m.full: client add { n: 5 };").unwrap(), "`m.full` trips here");
    assert_eq!(refutation("use six; trips m.full: client add { n: 4 };").unwrap(), "`m.full` holds here");
    assert_eq!(refutation("use six; client add { n: 5 };").unwrap(), "this event breaks `m.full`");
}

#[test]
fn a_rule_that_was_never_reached_does_not_hold() {
    assert_eq!(refutation("holds m.full: client add { n: 0 };").unwrap(), "`m.full` does not apply here");
    assert_eq!(refutation("holds m.full: client ask;").unwrap(), "`m.full` does not apply here");
    assert_eq!(refutation("server answer; holds m.slow;").unwrap(), "`m.slow` does not apply here");
}

#[test]
fn an_obligation_trips_while_it_is_pending_and_holds_once_it_is_met() {
    assert_eq!(refutation("client ask; trips m.slow; server answer; holds m.slow;"), None);
    assert_eq!(refutation("client ask; holds m.slow;").unwrap(), "`m.slow` trips here");
}

#[test]
fn only_an_earlier_example_can_be_used() {
    assert_eq!(mistake("example a { use b; } example b {}").message, "there is no earlier example `b`");
}

#[test]
fn only_a_lasting_machine_remembers_an_earlier_connection() {
    let machine = |name: &str| {
        format!(
            "machine {name} {{ state {{ seen: bool }} on ping(from, p) {{\n/// Once.\nrule r {{ require !seen }} seen = true; }} }}"
        )
    };
    let example = "example e { client ping; reconnect; holds brief.r: client ping; trips long.r: client ping; }";
    let text = format!("module toy; event ping; {} {} {example}", machine("brief"), machine("long lasting"));
    let model = margay_models::Model::load(vec![margay_models::Source::new("toy.vsm", &text)]).unwrap();
    let shown = margay_models::examples::run(&model.into()).unwrap();
    assert_eq!((shown.held.len(), shown.tripped.len()), (1, 1));
}
