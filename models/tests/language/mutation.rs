//! Coverage, vacuity, their duality and the order of the operators.

use std::time::Duration;

use margay_models::mutate::coverage::{Fate, Mutant, Sampling, limits, mutants};
use margay_models::mutate::vacuity::{Vacuity, examine};
use margay_models::mutate::{Judge, Known, Moment, Operator, Stuck, Trace, When};
use margay_models::{Event, Side};

use super::toy::{load, mistake};

const EVENTS: &str = "
    event credit tag 1 { limit: u8 }
    event data { size: u8, urgent: bool, padded: bool }
    machine flow {
        state { limit: map<Side, u8> }
        /// Credit is used.
        obligation unused(side: Side) within 100;
        on credit(from, c) { limit[other(from)] = c.limit; if from == client { owe unused(server); } }
        on data(from, d) { meet unused(from); }
    }";
const PAST_LIMIT: &str = "machine a { on data(from, d) {
    /// Data fits the credit.
    rule past_limit { require d.size <= flow.limit[from] } } }";
const URGENT: &str = "machine b { on data(from, d) {
    /// Urgent data is small.
    rule urgent { require !d.urgent || d.size <= 8 }
    if d.size > 100 {
        /// Large data is not padded.
        rule large { require !d.padded }
    } } }";
const PADDING: &str = "/// A sender pads as it likes.\nliberty padding { change data.padded; }";

fn judge(parts: &[&str]) -> Judge {
    Judge { model: load(&(EVENTS.to_owned() + &parts.join("\n"))), peer: Side::Server }
}

/// Each line is an event's sender, its name and its fields. They come 40 ms apart.
fn trace(judge: &Judge, lines: &[(Side, &str, &[u64])]) -> Trace {
    let moments = (0..).zip(lines).map(|(turn, (from, name, fields))| {
        let event = Event { kind: judge.model.event_named(name).unwrap(), from: *from, fields: (*fields).into() };
        Moment { time: Duration::from_millis(40 * turn), connection: 0, event }
    });
    Trace { name: "toy".into(), moments: moments.collect(), blobs: judge.model.literals.clone(), is_whole: true }
}

/// The server gets a credit of 20, and sends plain data of these sizes.
fn download(judge: &Judge, sizes: &[u64]) -> Trace {
    let data = Vec::from_iter(sizes.iter().map(|size| [*size, 0, 0]));
    let data = data.iter().map(|fields| (Side::Server, "data", &fields[..]));
    trace(judge, &Vec::from_iter([(Side::Client, "credit", &[20][..])].into_iter().chain(data)))
}

fn coverage(judge: &Judge, sizes: &[u64], skips: bool) -> Vec<Mutant> {
    mutants(judge, &[&download(judge, sizes)], Sampling { seed: 1, traces: 1, skips })
}

fn fate<'m>(mutants: &'m [Mutant], site: &str, how: &str) -> &'m Fate {
    &mutants.iter().find(|mutant| mutant.site == site && mutant.how.starts_with(how)).unwrap().fate
}

fn caught_by(judge: &Judge, rule: &str) -> Fate {
    Fate::Caught([judge.model.rule_named(rule).unwrap()].into())
}

fn vacuity(judge: &Judge, sizes: &[u64], infers: bool) -> Vacuity {
    examine(judge, &[&download(judge, sizes)], infers)
}

#[test]
fn deleting_a_rule_lowers_coverage() {
    let (whole, lacking) = (judge(&[PAST_LIMIT, URGENT]), judge(&[URGENT]));
    let [before, after] = [&whole, &lacking].map(|judge| coverage(judge, &[10, 12], false));
    assert_eq!(*fate(&before, "data.size", "stuck at its most"), caught_by(&whole, "a.past_limit"));
    assert_eq!(*fate(&after, "data.size", "stuck at its most"), Fate::Survived);
    let caught = |mutants: &[Mutant]| mutants.iter().filter(|mutant| matches!(mutant.fate, Fate::Caught(_))).count();
    assert!(before.len() == after.len() && caught(&after) < caught(&before));
}

#[test]
fn an_answer_that_is_removed_or_comes_late_breaks_its_obligation() {
    let judge = judge(&[]);
    assert_eq!(*fate(&coverage(&judge, &[10], false), "data", "removed"), caught_by(&judge, "flow.unused"));
    let mut late = download(&judge, &[10]);
    assert!(judge.accusations(&late).unwrap().is_empty());
    late.moments[1].time = Duration::from_millis(101);
    assert_eq!(Fate::Caught(judge.accusations(&late).unwrap()), caught_by(&judge, "flow.unused"));
}

#[test]
fn only_a_stated_reason_makes_a_mutant_legal_and_a_rule_can_dispute_it() {
    let padded =
        |parts: &[&str], size| fate(&coverage(&judge(parts), &[size], false), "data.padded", "flipped").clone();
    let legal = |disputed_by| Fate::Legal { reason: "padding".into(), disputed_by };
    assert_eq!(padded(&[URGENT], 10), Fate::Survived);
    assert_eq!(padded(&[URGENT, PADDING], 10), legal([].into()));
    let large = judge(&[URGENT, PADDING]).model.rule_named("b.large").unwrap();
    assert_eq!(padded(&[URGENT, PADDING], 200), legal([large].into()));
}

#[test]
fn a_reason_holds_only_under_its_conditions() {
    let is_legal = |condition: &str, how| {
        let judge = judge(&[&format!("/// Why.\nliberty less {{ change data.size {condition}; }}")]);
        matches!(fate(&coverage(&judge, &[10], false), "data.size", how), Fate::Legal { .. })
    };
    assert!(is_legal("if e.size < was", "stuck at its least") && !is_legal("if e.size < was", "flipped"));
    assert!(is_legal("if server in flow.unused", "flipped") && !is_legal("finally server in flow.unused", "flipped"));
    assert!(is_legal("if last && unique", "flipped"));
}

#[test]
fn a_reason_can_read_what_the_mutant_leaves_and_how_it_treats_other_events() {
    // For the mutant that strikes once, and then for the one that strikes throughout.
    let are_legal = |line: &str, sizes: &[u64], site, how: &str| {
        let mutants = coverage(&judge(&[&format!("/// Why.\nliberty some {{ {line}; }}")]), sizes, false);
        let chosen = mutants.iter().filter(|one| one.site == site && one.how.starts_with(how));
        Vec::from_iter(chosen.map(|one| matches!(one.fate, Fate::Legal { .. })))
    };
    let used = "remove data afterwards server not in flow.unused";
    assert_eq!(are_legal(used, &[10, 12], "data", "removed"), [true, false]);
    assert_eq!(
        are_legal("change data.size if throughout", &[10, 10], "data.size", "stuck at its least"),
        [false, true]
    );
    assert_eq!(are_legal("remove data if lag <= 40_000", &[10], "data", "removed"), [false]);
    let artifact = format!("{EVENTS}/// Why.\nartifact some {{ {used}; }}");
    assert!(mistake(&artifact).message.contains("afterwards"));
}

#[test]
fn a_rule_that_the_peer_breaks_anyway_catches_a_mutant_that_breaks_it_more_often() {
    let judge = judge(&[PAST_LIMIT]);
    let mutants = coverage(&judge, &[30, 10], false);
    assert!(mutants.iter().any(|one| one.site == "data.size" && one.fate == caught_by(&judge, "a.past_limit")));
}

#[test]
fn an_artifact_has_no_mutants() {
    let has_some = |parts: &[&str]| coverage(&judge(parts), &[10], false).iter().any(|one| one.site == "data.padded");
    assert!(has_some(&[]) && !has_some(&[&PADDING.replace("liberty", "artifact")]));
}

#[test]
fn an_artifact_with_a_condition_takes_only_those_mutants_out_of_the_count() {
    let mutants = coverage(&judge(&["/// Why.\nartifact empty { change data.size if e.size == 0; }"]), &[10], false);
    assert_eq!(*fate(&mutants, "data.size", "stuck at its least"), Fate::Impossible("empty".into()));
    assert_eq!(*fate(&mutants, "data.size", "flipped"), Fate::Survived);
}

#[test]
fn a_liberty_needs_a_reason_and_a_field_that_exists() {
    assert!(mistake(&format!("{EVENTS} liberty mute {{ remove data; }}")).message.contains("gives no reason"));
    assert!(mistake(&format!("{EVENTS}{}", PADDING.replace(".padded", ".paded"))).hint.contains("padded"));
}

#[test]
fn free_is_above_all_changes_of_a_value_and_more_is_above_fewer() {
    let always = |operator: Operator| operator.at(When::Always);
    let is_above = |a, b| always(a).is_at_least(always(b)) && !always(b).is_at_least(always(a));
    for milder in [Operator::StuckAt(Stuck::Least), Operator::Flip, Operator::Upsets(9)] {
        assert!(is_above(Operator::Free, milder));
    }
    assert!(is_above(Operator::Delay(3), Operator::Delay(2)) && is_above(Operator::Upsets(2), Operator::Upsets(1)));

    let mut known = Known::default();
    known.learn(always(Operator::Delay(2)), true);
    known.learn(always(Operator::Delay(5)), false);
    let implied = [1, 3, 6].map(|steps| known.implies(always(Operator::Delay(steps))));
    assert_eq!(implied, [Some(true), None, Some(false)]);
    assert_eq!(known.implies(always(Operator::Flip)), None);
}

#[test]
fn the_order_skips_only_what_lies_above_a_catch() {
    let judge = judge(&[PAST_LIMIT, URGENT]);
    let [all, skipping] = [false, true].map(|skips| coverage(&judge, &[10, 20, 14, 16, 12], skips));
    let skipped = Vec::from_iter(skipping.iter().filter(|mutant| mutant.fate == Fate::Implied));
    assert!(skipped.iter().any(|mutant| mutant.site == "data.size" && mutant.how == "free"));
    // No mutant of this field is caught.
    assert!(skipped.iter().all(|mutant| mutant.site != "data.padded"));
    assert!(all.iter().zip(&skipping).all(|(run, other)| other.fate == run.fate || other.fate == Fate::Implied));
    assert_eq!(*fate(&all, "data.size", "free"), caught_by(&judge, "a.past_limit"));
}

#[test]
fn a_flag_never_matters_to_a_rule_exactly_if_the_peer_survives_its_flip() {
    let judge = judge(&[URGENT]);
    for (size, survives) in [(8, true), (9, false)] {
        assert_eq!(*fate(&coverage(&judge, &[size], false), "data.urgent", "flipped") == Fate::Survived, survives);
        for infers in [false, true] {
            let found = vacuity(&judge, &[size], infers);
            let idle = found.idle.iter().find(|idle| idle.part == "e.urgent");
            assert_eq!(idle.map(|idle| (idle.replacement, idle.by_duality)), survives.then_some(("true", infers)));
            assert_eq!(found.by_duality, usize::from(infers));
        }
    }
}

#[test]
fn a_rule_is_vacuous_until_its_condition_arises() {
    let judge = judge(&[URGENT]);
    let large = judge.model.rule_named("b.large").unwrap();
    assert!(!vacuity(&judge, &[100], true).arose.contains(&large));
    assert!(vacuity(&judge, &[101], true).arose.contains(&large));
}

#[test]
fn a_rule_also_arises_where_the_peer_chooses_the_event_that_cannot_break_it() {
    let judge = judge(&["machine c { on data | credit(from, e) { if flow.limit[from] > 10 {
        /// Who has much credit gives none.
        rule chosen { require !(e is credit) }
        /// Only a server has much credit.
        rule certain { require from == server }
    } } }"]);
    assert_eq!(vacuity(&judge, &[1], true).arose, [judge.model.rule_named("c.chosen").unwrap()].into());
}

#[test]
fn a_part_within_one_that_never_mattered_is_not_listed() {
    let judge = judge(&[
        "machine c { on data(from, d) {\n/// Why.\nrule r { require d.size < 50 || (d.size > 60 && d.size < 70) } } }",
    ]);
    let found = vacuity(&judge, &[10], true);
    let idle = Vec::from_iter(found.idle.iter().map(|idle| (idle.part.as_str(), idle.replacement)));
    assert_eq!((idle, found.by_order), (vec![("e.size > 60 && e.size < 70", "false")], 2));
}

#[test]
fn a_tighter_rule_is_proposed_only_if_it_held_throughout() {
    let judge = judge(&[PAST_LIMIT]);
    let tighter = |sizes: &[u64]| {
        Vec::from_iter(vacuity(&judge, &sizes.repeat(5), true).suggestions.into_iter().map(|found| found.tighter))
    };
    assert_eq!(tighter(&[10, 17]), ["e.size + 3 <= flow.limit[server]"]);
    assert_eq!(tighter(&[20, 20]), ["e.size == flow.limit[server]"]);
    assert!(tighter(&[10, 20]).is_empty());
}

#[test]
fn a_limit_is_the_field_that_the_stimulus_just_exceeds() {
    let judge = judge(&[PAST_LIMIT]);
    let names = |size| {
        let trace = trace(&judge, &[(Side::Server, "credit", &[20]), (Side::Client, "data", &[size, 0, 0])]);
        let found = limits(&judge, &trace, 1, judge.model.rule_named("a.past_limit").unwrap());
        Vec::from_iter(found.iter().map(|site| site.name(&judge.model)))
    };
    assert_eq!(names(21), ["credit.limit"]);
    assert!(names(22).is_empty());
}
