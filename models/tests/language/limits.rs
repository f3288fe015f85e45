//! Each test runs on a test thread's 2 MB stack, in an unoptimised build.

use std::time::{Duration, Instant};

use margay_models::Side::Client;

use super::toy::{Toy, load, mistake};

/// Far more than a refusal takes on a busy machine, and far less than the unlimited work would.
const PATIENCE: Duration = Duration::from_secs(30);

#[track_caller]
fn refused(text: &str, message: &str) {
    let start = Instant::now();
    let found = mistake(text);
    assert!(found.message.contains(message), "the message is: {}", found.message);
    assert!(start.elapsed() < PATIENCE);
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect::<Vec<_>>().join("\n")
}

fn in_handler(statements: &str) -> String {
    format!("event e {{ n: u8 }} machine m {{ state {{ x: u64 }} on e(from, e) {{ {statements} }} }}")
}

#[test]
fn deep_nesting_of_any_kind_is_refused() {
    for opening in ["(", "!", "1 + ", "true => ", "f(", "a[", "if true { ", "if true { 1 } else ", "if "] {
        refused(&format!("const A = {}", opening.repeat(20_000)), "nests more than 100");
    }
    refused(&format!("const A = a{};", ".b".repeat(20_000)), "nests more than 100");
    refused(&format!("fn f() -> u8 {{ {}", "let a = 1; ".repeat(20_000)), "nests more than 100");
    refused(&in_handler(&"if true { ".repeat(20_000)), "nests more than 100");
    refused(&in_handler(&"if true {} else ".repeat(20_000)), "nests more than 100");
    refused(&format!("scenario s {{ {}", "while true { ".repeat(20_000)), "nests more than 100");
}

#[test]
fn nesting_just_inside_the_limit_loads_and_runs() {
    let blocks = in_handler(&format!("{} x = 7; {}", "if e.n > 0 { ".repeat(90), "}".repeat(90)));
    let sum = in_handler(&format!("x = {} 7;", "e.n / 2 + ".repeat(90)));
    let calls = in_handler(&format!("x = {} 7 {};", "max(e.n, ".repeat(90), ")".repeat(90)));
    for text in [blocks, sum, calls] {
        let mut toy = Toy::new(&text);
        toy.send(Client, "e", &[1]);
        assert_eq!(toy.value("m", "x"), Some(7));
    }
}

#[test]
fn an_expression_that_doubles_at_each_step_is_refused() {
    let lets = lines(60, |i| format!("let a{i} = a{0} + a{0};", i - 1));
    refused(&in_handler(&format!("let a0 = e.n; {lets}")), "too large");
    let functions = lines(30, |i| format!("fn f{i}(n: u8) -> u8 {{ f{0}(n) + f{0}(n) }}", i - 1));
    refused(&format!("fn f0(n: u8) -> u8 {{ n }} {functions}"), "too large");
}

#[test]
fn constants_that_double_the_work_at_each_step_are_refused() {
    refused(&format!("const A0 = 0; {}", lines(30, |i| format!("const A{i} = A{0} + A{0};", i - 1))), "too large");
}

#[test]
fn a_long_chain_of_definitions_is_refused() {
    refused(&(lines(5000, |i| format!("const A{} = A{i};", i - 1)) + "const A5000 = 1;"), "more than 32 deep");
    refused(&(lines(5000, |i| format!("type T{} = T{i};", i - 1)) + "type T5000 = u8;"), "more than 32 deep");
    refused(&(lines(5000, |i| format!("event e{}: e{i};", i - 1)) + "event e5000;"), "ancestry");
    let lets = lines(5000, |i| format!("let a{i} = a{} + 1;", i - 1));
    refused(&in_handler(&format!("let a0 = e.n; {lets}")), "too large");
}

#[test]
fn deep_functions_that_call_each_other_are_refused() {
    let body = |i| format!("{} f{i}(n) {}", "max(n, ".repeat(80), ")".repeat(80));
    let functions = lines(20, |i| format!("fn f{}(n: u8) -> u8 {{ {} }}", i - 1, body(i)));
    refused(&(functions + "fn f20(n: u8) -> u8 { n }"), "too large");
}

#[test]
fn examples_that_double_at_each_step_are_refused() {
    let examples = lines(60, |i| format!("example x{i} {{ use x{0}; use x{0}; }}", i - 1));
    refused(&format!("event e; example x0 {{ client e; }} {examples}"), "too long");
}

#[test]
fn an_event_has_at_most_64_fields() {
    let event = |count| format!("event e {{ {} }}", lines(count, |i| format!("f{i}: u8,")));
    load(&(event(64) + "machine m { state { x: u8 } on e(from, e) { x = e.f64; } }"));
    refused(&event(65), "one field too many");
}

#[test]
fn a_key_has_at_most_three_parts() {
    load("machine m { state { s: set<(u8, u8, u8)> } }");
    refused("machine m { state { s: set<(u8, u8, u8, u8)> } }", "too many parts");
}

#[test]
fn an_invariant_over_large_enumerations_is_checked_where_the_state_changed() {
    let mut toy = Toy::new(&format!(
        "enum E {{ {} }} event e {{ v: E }}
         machine m {{
             state {{ s: set<(E, E, E)> }}
             invariant i(a: E, b: E, c: E) {{ (a, b, c) in s => a != v2000 }}
             on e(from, e) {{ s.insert(e.v, e.v, e.v); }}
         }}",
        lines(2000, |i| format!("v{i},"))
    ));
    assert!(toy.observe(Client, "e", &[0]).is_ok());
    assert!(toy.observe(Client, "e", &[1999]).is_err());
}
