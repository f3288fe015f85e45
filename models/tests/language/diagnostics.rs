use margay_models::{Model, Source};

use super::toy::mistake;

/// `text` has a `^` just before the place that is to be blamed.
#[track_caller]
fn blames(text: &str, message: &str, hint: &str) {
    let found = mistake(&text.replace('^', ""));
    assert!(found.message.contains(message), "the message is: {}", found.message);
    assert!(found.hint.contains(hint), "the hint is: {}", found.hint);
    assert_eq!(found.range.start, "module toy;\n".len() + text.find('^').unwrap(), "{found}");
}

fn handler(statements: &str) -> String {
    format!(
        "code BAD = 1; event data {{ size: u8, body: bytes }}
         machine other {{ state {{ count: u8 }} }}
         machine m {{
             state {{ total: u8, sizes: map<(Side, u8), u8>, seen: set<u8>, spans: ranges }}
             on data(from, d) {{\n{statements}\n}}
         }}"
    )
}

#[test]
fn a_mistake_is_shown_with_its_file_line_and_column() {
    let found = mistake("const A = 1;\nconst B = A + C;");
    assert_eq!(found.to_string(), "toy.vsm:3:15: there is no name `C`");
    assert_eq!(&found.file.text[found.range], "C");
}

#[test]
fn columns_count_characters_not_bytes() {
    assert_eq!(mistake("const A = b\"ééé\" == 1;").column, 21);
}

#[test]
fn a_mistake_is_blamed_on_the_file_that_holds_it() {
    let files =
        vec![Source::new("a.vsm", "module toy::a; const A = B;"), Source::new("b.vsm", "module toy::b;\nconst B = ;")];
    assert!(Model::load(files).unwrap_err().to_string().starts_with("b.vsm:2:11: "));
}

#[test]
fn a_misspelling_gets_the_nearest_name() {
    blames("^machin m {}", "expected a declaration", "did you mean `machine`?");
    blames("event e { n: ^varnt }", "no type `varnt`", "did you mean `varint`?");
    blames("event data; machine m { on ^dtaa(from, d) {} }", "no event `dtaa`", "did you mean `data`?");
    blames(&handler("total = d.^sise;"), "no field `sise`", "did you mean `size`?");
    blames(&handler("total = ^totl;"), "no name `totl`", "did you mean `total`?");
    blames(&handler("total = other.^cuont;"), "no state variable", "did you mean `count`?");
    blames(&handler("risk close ^BAT;"), "no code `BAT`", "did you mean `BAD`?");
}

#[test]
fn broken_syntax_says_what_was_expected() {
    blames("const A = 1\n^const B = 2;", "expected `;`, found `const`", "add `;`");
    blames("machine m ^{ state {}", "never closed", "add the `}`");
    blames("const A =^", "found the end of the file", "write a number");
    blames("enum E { a ^b }", "expected `,` or `}`", "commas");
    blames("^# comment", "has no meaning", "comments start with `//`");
    blames("scenario s cites ^\"9000:1 {}", "does not end", "close it");
    blames("scenario s cites ^\"RFC 9000\" {}", "not a citation", "9000:4.5");
    blames("const A = ^18446744073709551616;", "bad number", "below 2^64");
    blames("const A = ^x\"abc\";", "bad hexadecimal", "two hexadecimal digits");
    blames("event e; machine m { on e^(d) {} }", "two names", "(from, event)");
}

#[test]
fn types_do_not_convert() {
    blames(&handler("if ^d.size {}"), "expected a bool, found a number", "compare it");
    blames(&handler("total = ^d.body;"), "expected a number, found bytes", ".len()");
    blames(&handler("total = sizes[^1, 1];"), "expected a Side", "do not convert");
    blames(&handler("total = ^sizes[from];"), "has 2 parts, not 1", "a Side, a number");
    blames(&handler("total = ^seen[1];"), "a set holds no values", "key in set");
    blames(&handler("if 1 in ^spans {}"), "does not apply to ranges", ".contains");
    blames(&handler("total = ^min(1);"), "takes 2 arguments, not 1", "add the missing");
}

#[test]
fn a_constant_out_of_range_is_refused() {
    blames(&handler("total = ^256;"), "does not fit", "255");
    blames("const A = ^1 - 2;", "out of range", "do not wrap");
    blames("const A = ^1 << 64;", "out of range", "do not wrap");
    blames(&handler("total = 1 / ^d.size;"), "divisor", "constant other than zero");
}

#[test]
fn a_rule_must_say_what_it_demands() {
    blames(&handler("rule ^quiet { require true }"), "does not say what it demands", "`///` comment");
}

#[test]
fn state_has_one_writer_and_claims_read_only_their_own() {
    blames(&handler("^other.count = 1;"), "another machine's state", "one writer");
    blames("machine a { state { n: u8 } } machine b { invariant i { ^a.n == 0 } }", "another machine's", "record");
    blames("machine a { state { n: u8 } invariant i { ^old(n) == 0 } }", "`old` has no meaning", "property");
    blames("machine a { state { n: u8 } } const A = ^a.n;", "a constant cannot read state", "`fn`");
}

#[test]
fn a_name_is_declared_once() {
    blames("event e; event ^e;", "declared twice", "same `module` line");
    blames("event e { n: u8 } event f: e { ^n: u8 }", "field `n` is declared twice", "rename");
    blames(&handler("/// A.\nrule r { require true }\n/// B.\nrule ^r { require true }"), "declared twice", "rename");
}

#[test]
fn nothing_is_defined_in_terms_of_itself() {
    blames("const ^A = B; const B = A;", "in terms of itself", "no recursion");
    blames("fn ^f(n: u8) -> u8 { f(n) }", "in terms of itself", "no recursion");
    blames("type ^T = T;", "in terms of itself", "no recursion");
    blames("event ^a: b; event b: a;", "ancestry does not end", "extend itself");
}

#[test]
fn a_tagged_event_must_be_writable_and_distinct() {
    blames("event e tag 1 { n: ^u3 }", "no form on the wire", "`given`");
    blames("event f; event a: f tag 2 { x: flag } event b: f tag ^3;", "has this tag too", "free tag");
}

#[test]
fn a_clash_with_a_built_in_tag_is_blamed_on_the_users_file() {
    let mistake = Model::load(vec![Source::new("own.vsm", "event own: frame tag 0x1e;")]).unwrap_err();
    assert_eq!(mistake.to_string(), "own.vsm:1:22: `handshake_done` has this tag too");
}

#[test]
fn an_obligation_names_its_debtor_first() {
    blames("machine m {\n/// Doc.\nobligation ^o(n: u8) within 1; }", "who owes it", "`Side`");
}

#[test]
fn a_model_has_one_probe() {
    blames("scenario probe { pause 1; } scenario ^other.probe { pause 1; }", "one scenario named `probe`", "already");
}

#[test]
fn a_move_is_a_condition_and_steps_that_hold_no_walk() {
    blames("event ping; move m ^send ping;", "starts with `if`", "`if true`");
    blames("event ping; move m if true { if true { ^walk 1 of m; } }", "cannot hold a walk", "name its events");
}

#[test]
fn a_scenario_breaks_one_rule_at_its_end() {
    let with = |scenario: &str| handler("/// Doc.\nrule r { require d.size < 5 }") + " event ping; " + scenario;
    blames(&with("scenario ^s {}"), "would test nothing", "at least one step");
    blames(&with("scenario s { ^break m.r; send data; }"), "cannot stand here", "last step");
    blames(&with("scenario s { break m.r with ^ping; }"), "cannot break `m.r`", "checked on: data");
    blames(
        &with("scenario s { break m.r by { ^reconnect; } }"),
        "only `send`, `pause` and actions",
        "before the `break`",
    );
    blames(&with("scenario s { send data { size: 1, ^size: 2 }; }"), "already has its value", "remove");
    blames(&with("event pong: ping; scenario s { send ^ping; }"), "other events extend", "name one of those");
}

#[test]
fn a_routine_is_flat_and_has_no_names_of_its_own() {
    blames("action go; routine open { go; } scenario s { use ^opne; }", "no routine `opne`", "did you mean `open`?");
    blames("routine r { if true { ^use r; } }", "a routine cannot hold", "put it in the scenario");
    blames("routine r { ^let n = 1; }", "a routine cannot hold", "put it in the scenario");
}

#[test]
fn a_code_is_generic_only_in_another_code() {
    blames("const N = 1; code ANY = 1 generic in ^N;", "`N` is not a code", "name a range of codes");
}
