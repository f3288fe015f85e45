//! A server's words stay plain text, wherever they are shown or saved.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::outcome::Outcome;
use crate::server::Server;

/// It would clear the screen, set the window's title, forge lines of output, add to a scenario file, end a block of
/// Markdown or XML, run a script, and have a CI service attach a file.
const REASON: &str = "</q><script>forged()</script>]]>&#0;\u{ffff}\n```\n|[forged](x)[[ATTACHMENT|forged]]\
                      \x1b[2J\x1b]0;title\x07\u{9b}1A\u{202e}\rforged\nforged \"}\u{2028}\nscenario forged {\0";
/// FLOW_CONTROL_ERROR, which blames the client.
const CODE: u64 = 0x03;

#[track_caller]
fn assert_plain(text: &str) {
    // margay's own colours are the only escapes: digits and semicolons, then `m`.
    let is_colour = |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m');
    assert!(text.split('\x1b').skip(1).all(|rest| rest.strip_prefix('[').is_some_and(is_colour)), "{text:?}");
    assert!(!text.contains(['\x07', '\u{9b}', '\u{202e}', '\u{2028}', '\u{ffff}', '\r', '\0']), "{text:?}");
    assert!(text.contains("forged"), "{text:?}");
    assert!(
        text.lines().all(|line| !line.trim_start().trim_start_matches("scenario ").starts_with("forged")),
        "{text:?}"
    );
}

#[track_caller]
fn assert_plain_everywhere(outcome: &Outcome) {
    assert_plain(&outcome.printed);
    let [json, junit, summary, page] =
        ["results.json", "junit.xml", "summary.md", "report.html"].map(|name| outcome.read(name));
    [&json, &junit, &summary, &page].into_iter().for_each(|text| assert_plain(text));
    assert!(page.contains("&lt;script&gt;forged") && !page.contains("<script>forged"));

    let junit = roxmltree::Document::parse(&junit).unwrap();
    let texts = junit.descendants().filter(|node| node.is_text() && node.text().unwrap().contains("<script>forged"));
    let holders = Vec::from_iter(texts.map(|text| text.parent().unwrap().tag_name().name()));
    assert!(!holders.is_empty() && holders.iter().all(|name| ["failure", "error"].contains(name)), "{holders:?}");

    let mut in_code = false;
    for event in Parser::new_ext(&summary, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            event => assert!(in_code || !format!("{event:?}").contains("forged"), "{summary}"),
        }
    }
}

fn closing_with(code: u64) -> Server {
    Server::after_request(1, move |connection| {
        connection.send("connection_close", &[("level", 3), ("code", code)], &[("reason", REASON.as_bytes())]);
    })
}

#[test]
fn a_close_reason_stays_plain_in_a_finding_and_its_counterexample_replays() {
    let server = closing_with(CODE);
    let outcome = Outcome::of_case("application.request", &server);
    outcome.assert_fails("application.request");
    assert_plain_everywhere(&outcome);
    assert_plain(&std::fs::read_to_string(outcome.counterexample()).unwrap());

    let replayed = Outcome::of(&["replay", outcome.counterexample().to_str().unwrap()], &server);
    replayed.assert_fails("application.request");
    assert_plain(&replayed.printed);
}

#[test]
fn a_close_reason_stays_plain_in_an_inconclusive_case() {
    let outcome = Outcome::of_case("application.request", &closing_with(0));
    outcome.assert_untested("closed with NO_ERROR");
    assert_plain_everywhere(&outcome);
}

#[test]
fn a_close_reason_stays_plain_when_the_first_connection_is_refused() {
    let server = Server::quic(|connection| {
        connection.flush();
        connection.send("connection_close", &[("code", CODE)], &[("reason", REASON.as_bytes())]);
        connection.flush()
    });
    let outcome = Outcome::of_case("handshake.probe", &server);
    outcome.assert_untested("cannot connect");
    assert_plain_everywhere(&outcome);
}
