//! `margay model requirements`, and what a run says that it exercised.

use serde_json::{Value, json};

use crate::command::margay;

#[test]
fn each_requirement_has_a_status_and_its_rules_or_a_reason() {
    let ledger: Vec<Value> = serde_json::from_str(&margay("model requirements --json").stdout).unwrap();
    let entry = |id: &str| ledger.iter().find(|entry| entry["id"] == id).unwrap();
    assert_eq!(ledger.len(), 648 + 247);
    assert_eq!(entry("9000:19.20#2")["status"], "checked");
    assert_eq!(entry("9000:19.20#2")["rules"], json!(["frame.handshake_done.from_client"]));
    assert_eq!(entry("9000:22.1.2#3")["status"], "unobservable");
    assert!(entry("9000:22.1.2#3")["reason"].is_string());
}

#[test]
fn a_model_with_no_list_of_requirements_is_refused() {
    let minip = format!("model requirements {}/models/minip", crate::command::ROOT);
    margay(&minip).assert_refused(2, "no list of requirements");
}

#[test]
fn a_duty_is_exercised_only_by_a_run_that_tests_it() {
    let exercises = |filter: &str| {
        let outcome = margay(&format!("test --filter {filter}"));
        let requirements = &outcome.results().exercised.requirements;
        ["9000:19.20#2", "9001:4.1.2#1"].map(|id| requirements.contains(id))
    };
    assert_eq!(exercises("handshake.probe"), [false, true]);
    assert_eq!(exercises("handshake_done.from_client"), [true, true]);
}
