use std::fs;

use margay_models::{LoadError, Model, Source};

fn load(text: &str) -> Model {
    Model::load(vec![Source::new("own.vsm", text)]).unwrap()
}

const OWN_RULE: &str = "machine own {\n    on ping(from, f) {\n        /// Two\n        /// lines.\n        rule r { require true }\n    }\n}\n";

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let model = load(&format!("\u{feff}module toy;\nevent ping; // Comment.\n{OWN_RULE}").replace('\n', "\r\n"));
    assert_eq!(model.rules[0].doc, "Two lines.");

    let place = |text: &str| Model::load(vec![Source::new("own.vsm", text)]).map(drop).map_err(|m| (m.line, m.column));
    assert_eq!(place("\u{feff}module toy; ?"), Err((1, 13)));
    assert_eq!(place("module toy;\r\n\r\n  ?\r\n"), Err((3, 3)));
}

#[test]
fn a_bare_carriage_return_ends_a_comment() {
    let model = load(&format!("module toy;\nevent ping; // Comment.\n{OWN_RULE}").replace('\n', "\r"));
    assert_eq!(model.rules[0].doc, "Two lines.");
}

#[test]
fn a_file_with_no_module_line_adds_to_the_quic_model() {
    let (built_in, extended) = (load(""), load(OWN_RULE));
    assert_eq!(extended.protocol, "quic");
    assert_eq!(extended.rules.len(), built_in.rules.len() + 1);
    assert_ne!(extended.hash, built_in.hash);
}

#[test]
fn a_file_replaces_the_built_in_one_with_its_module_line() {
    assert!(load("").rule_named("coalescing.mixed_ids").is_some());
    let original =
        Source::built_in("quic").into_iter().find(|source| source.name.ends_with("/coalescing.vsm")).unwrap();
    let model = load(&(original.text.replace("mixed_ids", "renamed") + OWN_RULE));
    assert_eq!(model.rule_named("coalescing.mixed_ids"), None);
    assert_eq!(model[model.rule_named("own.r").unwrap()].name, "datagram.own.r");
}

#[test]
fn a_scenario_with_no_module_line_replaces_the_one_of_its_name() {
    let model = load("scenario security.handshake.probe { pause 1; }");
    let named: Vec<_> = model.scenarios.iter().filter(|scenario| scenario.name == "security.handshake.probe").collect();
    assert_eq!((named.len(), &*named[0].steps[0].text), (1, "pause 1;"));
    assert_eq!(model.scenarios.len(), load("").scenarios.len());
}

#[test]
fn another_protocol_starts_from_nothing() {
    assert!(load("module toy;").events.is_empty());
}

#[test]
fn two_protocols_are_not_loaded_together() {
    let mistake = Model::load(vec![Source::new("a", "module toy;"), Source::new("b", "module quic::x;")]).unwrap_err();
    assert_eq!(mistake.to_string(), "b:1:8: this file models `quic`, but another models `toy`");
}

#[test]
fn a_folder_gives_its_visible_model_files_in_name_order() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for name in ["c.vsm", "a.vsm", "b/inner.vsm", ".hidden.vsm", "notes.txt"] {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let texts: Vec<_> = Source::read_all(&[folder.path().into()]).unwrap().into_iter().map(|s| s.text).collect();
    assert_eq!(texts, ["a.vsm", "b/inner.vsm", "c.vsm"]);
}

#[test]
fn a_path_that_gives_no_model_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("model.vsm");
    assert!(matches!(Source::read_all(&[folder.path().into()]), Err(LoadError::Empty(_))));
    assert!(matches!(Source::read_all(std::slice::from_ref(&file)), Err(LoadError::Unreadable { .. })));
    fs::write(&file, b"\xff\xfe").unwrap();
    assert!(matches!(Source::read(&file), Err(LoadError::Unreadable { .. })));
}

#[test]
fn a_file_has_at_most_one_mebibyte() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, " ".repeat(1 << 20)).unwrap();
    assert!(Source::read(file.path()).is_ok());
    fs::write(&file, " ".repeat((1 << 20) + 1)).unwrap();
    assert!(matches!(Source::read(file.path()), Err(LoadError::TooLarge(_))));
}
