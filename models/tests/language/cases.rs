use margay_models::Side::{self, Client, Server};

use super::toy::load;

/// Each case as its name and the text of its steps.
fn cases(handlers: &str, rest: &str, tester: Side) -> Vec<String> {
    let model = load(&format!(
        "code BAD = 1; action hello; action connect;
         event frame {{ given early: bool }} event a: frame {{ n: u8 }} event b: frame {{ n: u8 }} event lone {{ n: u8 }}
         reach frame {{ early: false }} by {{ connect; }}
         reach frame {{ early: true }} by {{ hello; }}
         machine m {{ {handlers} }} {rest}"
    ));
    let cases = model.cases(tester).into_iter();
    cases.map(|case| case.steps.iter().fold(case.name + ":", |text, step| text + " " + &step.text)).collect()
}

fn rule(events: &str, body: &str) -> String {
    format!("on {events}(from, f) {{\n/// Doc.\nrule r {{ require {body} }} }}")
}

const NONE: [&str; 0] = [];

#[test]
fn a_rule_with_a_duty_needs_no_scenario() {
    for duty in ["must close BAD", "should drop"] {
        let found = cases(&rule("a", &format!("f.n < 5 else {duty}")), "", Client);
        assert_eq!(found, ["m.r: connect; break m.r with a { early: false };"]);
    }
}

#[test]
fn a_rule_whose_receiver_may_do_as_it_likes_gives_no_case() {
    assert_eq!(cases(&rule("a", "f.n < 5"), "", Client), NONE);
    assert_eq!(cases(&rule("a", "f.n < 5 else may close BAD"), "", Client), NONE);
}

#[test]
fn an_event_that_nothing_reaches_gives_no_case() {
    assert_eq!(cases(&rule("lone", "f.n < 5 else must drop"), "", Client), NONE);
}

#[test]
fn the_first_reach_that_can_break_the_rule_is_taken() {
    let found = cases(&rule("a", "!f.early else must drop"), "", Client);
    assert_eq!(found, ["m.r: hello; break m.r with a { early: true };"]);
}

#[test]
fn a_case_is_derived_only_for_a_side_that_can_break_the_rule() {
    let servers_only = rule("a", "from == server else must drop");
    assert_eq!(cases(&servers_only, "", Client).len(), 1);
    assert_eq!(cases(&servers_only, "", Server), NONE);
}

#[test]
fn a_rule_on_several_events_gives_a_case_for_each_that_no_scenario_breaks() {
    let both = rule("a | b", "f.n < 5 else must drop");
    let derived = |event| format!("m.r.{event}: connect; break m.r with {event} {{ early: false }};");
    assert_eq!(cases(&both, "", Client), [derived("a"), derived("b")]);
    let found = cases(&both, "scenario own { break m.r with a; }", Client);
    assert_eq!(found, [derived("b"), "own: break m.r with a;".into()]);
}

#[test]
fn a_scenario_that_spells_out_its_stimulus_stands_for_every_event() {
    let found = cases(&rule("a | b", "f.n < 5 else must drop"), "scenario own { break m.r by { hello; } }", Client);
    assert_eq!(found, ["own: break m.r by { hello; }"]);
}

#[test]
fn a_routine_is_written_out_where_it_is_used() {
    let found = cases("", "scenario s { use open; send a; use open; } routine open { hello; connect; }", Client);
    assert_eq!(found, ["s: hello; connect; send a; hello; connect;"]);
}
