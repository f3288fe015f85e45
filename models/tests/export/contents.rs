//! What an export holds, as far as its text shows.

use margay_models::export::{Format, export};

use super::workbench::{awkward, machine, quic};

const ANNOTATED: [Format; 3] = [Format::Kani, Format::Verus, Format::Creusot];

#[test]
fn a_format_is_found_by_its_name() {
    assert!(Format::ALL.into_iter().all(|format| Format::named(format.name()) == Some(format)));
    assert_eq!(Format::named("coq"), None);
}

#[test]
fn every_file_that_no_verifier_has_run_says_so_in_its_first_line() {
    for format in ANNOTATED {
        for file in export(&quic(), format, &[]) {
            assert!(file.text.lines().next().unwrap().ends_with(format.caveat().unwrap()), "{}", file.name);
        }
    }
}

#[test]
fn no_contract_is_a_placeholder() {
    let escapes = ["trusted]", "external_body", "assume(", "admit(", "requires(true)", "ensures(true)", "    true,"];
    for file in ANNOTATED.into_iter().flat_map(|format| export(&quic(), format, &[])) {
        let mut code = file.text.lines().filter(|line| !line.trim_start().starts_with("//"));
        assert_eq!(code.find(|line| escapes.iter().any(|escape| line.contains(escape))), None, "{}", file.name);
    }
}

#[test]
fn a_crate_holds_the_chosen_machine_and_those_that_it_reads() {
    let model = awkward();
    let files = export(&model, Format::Rust, &[machine(&model, "TLC")]);
    let modules: Vec<_> = files.iter().filter_map(|file| file.name.strip_prefix("src/machines/")).collect();
    assert_eq!(modules, ["mod.rs", "mod_.rs", "tlc.rs"]);
}

#[test]
fn no_two_files_differ_only_in_case() {
    for format in Format::ALL {
        let files = export(&awkward(), format, &[]);
        let names: std::collections::BTreeSet<_> = files.iter().map(|file| file.name.to_lowercase()).collect();
        assert_eq!(names.len(), files.len());
    }
}
