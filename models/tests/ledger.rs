//! The ledger agrees with the model, and leaves open no MUST that a server can show.

use std::collections::BTreeSet;
use std::sync::Arc;

use margay_models::ledger::{Requirement, Status, requirements};
use margay_models::{Model, Source};

const REASONS: &str = include_str!("../quic/ledger/reasons.tsv");

fn ledger(added: &str) -> (Arc<Model>, Vec<Requirement>) {
    let model = Arc::new(Model::load(vec![Source::new("added.vsm", added)]).unwrap());
    let ledger = requirements(&model).unwrap();
    (model, ledger)
}

#[test]
fn every_cited_sentence_is_in_the_list() {
    let (model, ledger) = ledger("");
    let known: BTreeSet<_> = ledger.iter().map(|requirement| requirement.id).collect();
    let cites = model.rules.iter().flat_map(|rule| rule.all_cites());
    let cites = cites.chain(model.scenarios.iter().flat_map(|scenario| &scenario.cites));
    let unknown = cites.filter(|cite| cite.sentence.is_some() && !known.contains(&*cite.to_string()));
    assert_eq!(Vec::from_iter(unknown.map(ToString::to_string)), [""; 0]);
    assert_eq!(ledger.iter().filter(|requirement| requirement.level == "MUST").count(), 648);
}

#[test]
fn each_reason_is_given_once_for_a_requirement_that_nothing_checks() {
    let mut unchecked: BTreeSet<_> =
        ledger("").1.into_iter().filter(|entry| entry.status != Status::Checked).map(|entry| entry.id).collect();
    for line in REASONS.lines().filter(|line| !line.starts_with('#')) {
        let [id, kind, reason] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        assert!(unchecked.remove(id), "{id} is checked, unknown, or here twice");
        assert!(["unobservable", "client", "open"].contains(&kind) && reason.ends_with('.'), "{line}");
    }
}

#[test]
fn no_must_is_open_unless_only_a_client_can_show_it() {
    let (_, ledger) = ledger("");
    let musts = || ledger.iter().filter(|entry| entry.level == "MUST");
    let open =
        musts().filter(|entry| entry.status == Status::Open && !REASONS.contains(&format!("{}\tclient", entry.id)));
    assert_eq!(Vec::from_iter(open.map(|entry| entry.id)), [""; 0]);
    let ruled = || musts().filter(|entry| !entry.rules.is_empty());
    let of_http3 = ruled().filter(|entry| ["9114", "9204"].contains(&&entry.id[..4])).count();
    assert!(ruled().count() >= 400 && of_http3 >= 100);
}

#[test]
fn a_users_rule_counts_once_its_examples_show_it_tripping_and_holding() {
    let rule =
        "machine own { on padding(from, f) {\n/// Short.\nrule r cites \"9000:22.1.2#1\" { require f.length < 9 } } }";
    let example = "example own { holds own.r: client padding; trips own.r: client padding { length: 9 }; }";
    let rules = |added: &str| ledger(added).1.into_iter().find(|entry| entry.id == "9000:22.1.2#1").unwrap().rules;
    assert_eq!(rules(rule), [""; 0]);
    assert_eq!(rules(&format!("{rule} {example}")), ["own.r"]);
}
