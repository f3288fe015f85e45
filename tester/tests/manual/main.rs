//! The manual's examples, run as a reader would run them.

mod links;
mod page;
mod reader;

use std::path::Path;

use page::Page;
use reader::Reader;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn needs_z3(command: &str) -> bool {
    command.starts_with("margay model prove")
}

fn needs_ngtcp2(command: &str) -> bool {
    command.contains("--iut ngtcp2")
}

#[test]
fn the_tutorial_checks_its_model_and_catches_and_replays_the_bug() {
    Reader::new().follow(&Page::read("tutorial.md"), |command| !needs_z3(command));
}

#[test]
#[ignore = "needs z3"]
fn the_tutorials_proof_fails_and_then_succeeds() {
    Reader::new().follow(&Page::read("tutorial.md"), needs_z3);
}

#[test]
fn the_extensions_run_against_the_embedded_servers_as_shown() {
    Reader::new().follow(&Page::read("extending.md"), |command| !needs_z3(command) && !needs_ngtcp2(command));
}

#[test]
#[ignore = "needs z3"]
fn the_quic_extension_proves() {
    Reader::new().follow(&Page::read("extending.md"), needs_z3);
}

#[test]
#[ignore = "needs ngtcp2's example server"]
fn the_quic_extension_does_not_accuse_a_server_that_lacks_it() {
    Reader::new().follow(&Page::read("extending.md"), needs_ngtcp2);
}

#[test]
#[ignore = "needs z3"]
fn the_provers_report_is_as_shown() {
    Reader::new().with_copy_of("models/minip").follow(&Page::read("assurance.md"), needs_z3);
}

#[test]
fn the_ledgers_totals_are_as_shown() {
    Reader::new().follow(&Page::read("coverage.md"), |_| true);
}
