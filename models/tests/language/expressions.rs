use margay_models::Side::Client;
use margay_models::tree::{IntWire, Wire};

use super::toy::{Toy, load};

/// Each claim is judged after `fill`, on an event whose `n` is 7.
#[track_caller]
fn all_hold(fill: &str, claims: &[&str]) {
    for claim in claims {
        let mut toy = Toy::new(&format!(
            "event fill; event any; event ask: any {{ n: u8, let twice = n * 2 }}
             machine m {{
                 state {{ sizes: map<(Side, u8), u8>, limits: map<u8, u8> = 2, seen: set<u8>, spans: ranges }}
                 on fill(from, e) {{ {fill} }}
                 on ask(from, e) {{
                     /// The claim.
                     rule claim {{ require {claim} }}
                     /// Its opposite.
                     rule opposite {{ require !({claim}) }}
                 }}
             }}"
        ));
        toy.send(Client, "fill", &[]);
        assert_eq!(toy.send(Client, "ask", &[7]), "m.opposite", "{claim}");
    }
}

#[test]
fn operators_bind_as_in_rust_and_implication_groups_to_the_right() {
    all_hold("", &["1 + e.n * 2 == 15", "e.n - 2 - 1 == 4", "e.n / 2 == 3 && e.n % 4 == 3", "1 << 2 + 1 == 8"]);
    all_hold("", &["e.n == 7 || false && false", "e.n == 0 => e.n == 0 => false", "0x1_0 == 1_6"]);
}

#[test]
fn a_side_that_is_not_needed_is_not_evaluated() {
    all_hold("", &["e.n < 8 || e.n - 8 > 0", "e.n > 8 => e.n - 8 > 0", "if e.n > 8 { e.n - 8 } else { 0 } == 0"]);
}

#[test]
fn built_in_functions_and_tests_of_events_work() {
    all_hold("", &["min(e.n, 3) == 3", "max(e.n, 3) == 7", "saturating_sub(3, e.n) == 0", "other(from) == server"]);
    all_hold("", &["e is any", "e is fill | ask", "!(e is fill)", "e.twice == 14"]);
    all_hold("", &["b\"h3\" == x\"6833\"", "b\"h3\" != b\"hq\"", "x\"\".len() == 0"]);
}

#[test]
fn an_absent_key_reads_as_the_initial_value() {
    let fill = "limits[1] = 9; limits[3] = 9; limits.remove(3); seen.insert(4);";
    all_hold(fill, &["limits[1] == 9", "limits[3] == 2", "1 in limits", "3 not in limits", "4 in seen"]);
}

#[test]
fn a_sum_follows_overwrites_and_removals() {
    let fill = "sizes[client, 1] = 200; sizes[client, 2] = 9; sizes[client, 2] = 100; sizes[server, 1] = 5;
                sizes[client, 3] = 1; sizes.remove(client, 3);";
    all_hold(fill, &["sizes.sum(client) == 300", "sizes.sum(server) == 5"]);
}

#[test]
fn ranges_include_both_bounds() {
    let fill = "spans.insert(2, 4); spans.insert(5, 9); spans.remove(7, 7); spans.insert(30, 20);";
    all_hold(fill, &["spans.count(0, 99) == 7", "spans.count(4, 8) == 4", "spans.contains(9)", "!spans.contains(e.n)"]);
    all_hold(fill, &["spans.covers(2, 6)", "!spans.covers(1, 6)", "!spans.covers(2, 7)", "spans.covers(e.n, 0)"]);
}

#[test]
fn a_tagged_event_is_written_as_its_own_free_fields() {
    let model = load(
        "event frame { inherited: u8 }
         event e: frame tag 2 {
             a: flag, b: varint, c: u24, d: u16le, given fact: bool, e: bytes[4], f: bytes[u8], g: bytes,
         }",
    );
    let wires: Vec<Wire> = model[model.event_named("e").unwrap()].wire_fields().map(|(_, wire)| wire).collect();
    let numbers = [IntWire::Varint, IntWire::BigEndian(3), IntWire::LittleEndian(2)].map(Wire::Int);
    let strings = [Wire::Fixed(4), Wire::Prefixed(IntWire::BigEndian(1)), Wire::Rest];
    assert_eq!(wires, [&[Wire::Flag][..], &numbers, &strings].concat());
}
