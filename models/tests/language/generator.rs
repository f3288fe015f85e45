use std::collections::BTreeSet;

use margay_models::Side::Client;
use margay_models::generate::{Boundary, Generator, Walk};
use margay_models::tree::{Expr, Pattern, Type, Value};
use margay_models::{Blobs, Event};
use proptest::prelude::*;

use super::robustness::seeded;
use super::toy::Toy;

/// A model whose event `e` has a rule for each guard: `m.r0`, `m.r1` and so on.
fn guarded(fields: &str, guards: &[&str], rest: &str) -> Toy {
    let rules = guards.iter().enumerate().map(|(i, guard)| format!("\n/// Doc.\nrule r{i} {{ require {guard} }}"));
    let rules = rules.collect::<Vec<_>>().concat();
    Toy::new(&format!("code BAD = 1; event e {{ {fields} }} machine m {{ on e(from, e) {{ {rules} {rest} }} }}"))
}

fn pattern(toy: &Toy, pins: &[(usize, u64)]) -> Pattern {
    let pins = pins.iter().map(|(index, value)| (*index, Value::Expr(Expr::constant(*value, Type::Int)))).collect();
    Pattern { event: toy.model.event_named("e").unwrap(), pins }
}

fn generator(toy: &mut Toy) -> Generator<'_> {
    Generator { monitor: &mut toy.monitor, from: Client, locals: &[] }
}

/// The fields of the event that breaks `m.r0`, and those of its twin, which are empty if it has none.
fn boundary(mut toy: Toy, pins: &[(usize, u64)]) -> Option<(Vec<u64>, Vec<u64>)> {
    let (rule, pattern) = (toy.model.rule_named("m.r0").unwrap(), pattern(&toy, pins));
    let Boundary { outside, inside } = generator(&mut toy).breaking(rule, &pattern).unwrap()?;
    Some((outside.fields.to_vec(), inside.map(|event| event.fields.to_vec()).unwrap_or_default()))
}

fn legal(mut toy: Toy, pins: &[(usize, u64)]) -> Option<Vec<u64>> {
    let pattern = pattern(&toy, pins);
    generator(&mut toy).legal(&pattern).unwrap().map(|event| event.fields.to_vec())
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_violation_is_just_past_the_limit_and_its_twin_just_inside(
        bits in 1..61u64, random: u64, start in prop_oneof![Just(0u64), Just((1 << 62) - 1)],
    ) {
        let limit = (random >> (64 - bits)) + 1;
        let found = |op| boundary(guarded(&format!("n: varint = {start}"), &[&format!("e.n {op} {limit}")], ""), &[]);
        prop_assert_eq!(found("<="), Some((vec![limit + 1], vec![limit])));
        prop_assert_eq!(found("<"), Some((vec![limit], vec![limit - 1])));
        prop_assert_eq!(found(">="), Some((vec![limit - 1], vec![limit])));
        prop_assert_eq!(found(">"), Some((vec![limit], vec![limit + 1])));
    }
}

#[test]
fn a_boundary_is_found_through_arithmetic_and_around_pins() {
    let toy = || guarded("offset: varint, length: u16 = 1", &["e.offset + e.length <= 1000"], "");
    assert_eq!(boundary(toy(), &[(1, 10)]), Some((vec![991, 10], vec![990, 10])));
    assert_eq!(boundary(toy(), &[(0, 900)]), Some((vec![900, 101], vec![900, 100])));
}

#[test]
fn neighbours_are_a_step_apart() {
    let toy = guarded("id: varint step 4 = 2", &["e.id / 4 < 5"], "");
    assert_eq!(boundary(toy, &[]), Some((vec![22], vec![18])));
}

#[test]
fn bytes_have_a_boundary_in_their_length() {
    let (outside, inside) = boundary(guarded("id: bytes[u8] = random(8)", &["e.id.len() <= 20"], ""), &[]).unwrap();
    assert_eq!([outside[0], inside[0]].map(Blobs::length), [21, 20]);
}

#[test]
fn a_rule_is_broken_alone_if_it_can_be() {
    let toy = guarded("a: u8, b: u8", &["e.a <= 10", "e.a <= e.b + 10"], "");
    let (outside, _) = boundary(toy, &[]).unwrap();
    assert!(outside[0] == 11 && outside[1] >= 1, "{outside:?}");
}

#[test]
fn otherwise_a_smallest_set_is_broken() {
    let toy = guarded("a: u8, ok: bool", &["e.a <= 10", "e.a <= 5", "e.ok", "e.a <= 11"], "");
    assert_eq!(boundary(toy, &[]).unwrap().0, [11, 1]);
}

#[test]
fn a_rule_that_no_free_field_can_break_gives_nothing() {
    assert_eq!(boundary(guarded("n: u8", &["e.n <= 255"], ""), &[]), None);
    assert_eq!(boundary(guarded("given n: u8", &["e.n <= 5"], ""), &[]), None);
    assert_eq!(boundary(guarded("n: u8", &["e.n <= 5"], ""), &[(0, 5)]), None);
}

#[test]
fn a_rule_with_no_boundary_has_no_twin() {
    assert_eq!(boundary(guarded("n: u8", &["from == server"], ""), &[]), Some((vec![0], vec![])));
}

#[test]
fn a_legal_event_is_repaired_from_illegal_defaults() {
    let toy = || guarded("a: u8, b: u8", &["e.a >= 7 && e.a <= 7", "e.b == e.a + 1 || e.b == 200"], "");
    assert!(matches!(legal(toy(), &[]).as_deref(), Some([7, 8 | 200])));
    assert_eq!(legal(toy(), &[(0, 6)]), None);
}

#[test]
fn steering_binds_the_generator_but_judges_nobody() {
    let toy = || guarded("n: u8", &["e.n <= 100"], "steer e.n >= 50 && e.n <= 100;");
    assert!(matches!(legal(toy(), &[]).as_deref(), Some([50..=100])));
    assert_eq!(boundary(toy(), &[]), None);
    assert_eq!(toy().send(Client, "e", &[0]), "");
}

#[test]
fn a_legal_event_runs_no_risk() {
    let toy = guarded("n: u8", &[], "if e.n < 9 { risk close BAD; }");
    assert!(matches!(legal(toy, &[]).as_deref(), Some([9..=255])));
}

const CREDIT: &str = "
    event data { id: u8, end: u16 } event grant { limit: u16 }
    machine flow {
        state { limit: u16 = 50, highest: map<(Side, u8), u16> }
        invariant within(side: Side) { highest.sum(side) <= limit }
        on grant(from, e) { limit = max(limit, e.limit); steer e.limit <= limit + 20; }
        on data(from, e) {
            /// Doc.
            rule past { require saturating_sub(e.end, highest[from, e.id]) + highest.sum(from) <= limit }
            steer e.id != 3;
            highest[from, e.id] = max(highest[from, e.id], e.end);
        }
    }";

fn walk(seed: u64) -> Vec<Event> {
    let (mut toy, mut walk) = (Toy::new(CREDIT), Walk::new(seed));
    let kinds: Vec<_> = toy.model.concrete_events().collect();
    let step = |_| {
        let event = generator(&mut toy).wander(&mut walk, &kinds).unwrap();
        let assessment = toy.monitor.assess(&event).unwrap();
        assert!(assessment.broken.is_empty() && assessment.avoided == 0, "{event:?}");
        toy.monitor.observe(&event, toy.now).unwrap();
        event
    };
    (0..100).map(step).collect()
}

#[test]
fn walks_are_legal_steered_and_varied() {
    for seed in 0..5 {
        let distinct: BTreeSet<_> = walk(seed).into_iter().map(|event| (event.kind, event.fields)).collect();
        assert!(distinct.len() > 40, "seed {seed} gave {} distinct events", distinct.len());
    }
}

#[test]
fn a_seed_decides_its_walk() {
    assert_eq!(walk(7), walk(7));
    assert_ne!(walk(7), walk(8));
}
