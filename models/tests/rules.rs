//! Every rule of the QUIC model is seen to trip, and to hold, in the examples under `tests/quic`.

use std::path::Path;
use std::sync::Arc;

use margay_models::tree::RuleId;
use margay_models::{Model, Source, examples};

/// Runs the examples with `added` on top of the model, and lists what they leave unshown.
fn unshown(added: Option<&str>) -> Vec<String> {
    let mut sources = Source::read_all(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/quic")]).unwrap();
    sources.extend(added.map(|text| Source::new("added.vsm", text)));
    let model = Arc::new(Model::load(sources).unwrap_or_else(|mistake| panic!("{mistake}\n{}", mistake.hint)));
    let shown = examples::run(&model).unwrap_or_else(|refuted| panic!("{refuted}\n{}", refuted.hint));

    let mut gaps = Vec::new();
    for (id, rule) in (0..).map(RuleId).zip(&model.rules) {
        for (seen, verb) in [(&shown.tripped, "trips"), (&shown.held, "holds")] {
            if !seen.contains(&id) {
                gaps.push(format!("{} never {verb}", rule.name));
            }
        }
    }
    gaps
}

#[test]
fn every_rule_is_seen_to_trip_and_to_hold() {
    let gaps = unshown(None);
    assert!(gaps.is_empty(), "add examples to models/tests/quic:\n{}", gaps.join("\n"));
}

const ADDED_RULE: &str = "
    machine added {
        on padding(from, f) {
            /// Padding is short.
            rule long { require f.length <= 2000 }
        }
    }";

fn gaps_of_the_added_rule(example: &str) -> Vec<String> {
    let mut gaps = unshown(Some(&format!("{ADDED_RULE} example added {{ {example} }}")));
    gaps.retain(|gap| gap.starts_with("added."));
    gaps
}

#[test]
fn a_rule_with_no_example_is_named() {
    assert_eq!(gaps_of_the_added_rule(""), ["added.long never trips", "added.long never holds"]);
}

#[test]
fn a_rule_that_is_shown_from_one_side_is_named() {
    let holds = "holds added.long: client padding { length: 2000 };";
    let trips = "trips added.long: client padding { length: 2001 };";
    assert_eq!(gaps_of_the_added_rule(holds), ["added.long never trips"]);
    assert_eq!(gaps_of_the_added_rule(trips), ["added.long never holds"]);
    assert_eq!(gaps_of_the_added_rule(&format!("{holds} {trips}")), [""; 0]);
}
