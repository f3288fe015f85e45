//! Results that no run produced, to try the reports on whatever a run might find.

use std::path::{Path, PathBuf};

use margay::report::{self, Setting};
use margay::results::{CaseResult, Counterexample, FORMAT, Finding, Results, Verdict};
use serde_json::json;

pub fn results(cases: &[(&str, Verdict)], findings: impl IntoIterator<Item = Finding>) -> Results {
    let case = |(id, verdict): &(&str, Verdict)| -> CaseResult {
        let reason = format!("it came to {}", verdict.name());
        serde_json::from_value(json!({"id": id, "verdict": verdict, "reason": reason, "tries": 1, "seconds": 0.25}))
            .unwrap()
    };
    Results {
        format: FORMAT,
        target: "127.0.0.1:4433".into(),
        cases: cases.iter().map(case).collect(),
        findings: findings.into_iter().collect(),
        ..Results::default()
    }
}

pub fn finding(rule: &str, verdict: Verdict, cases: &[&str]) -> Finding {
    let trace = json!([
        {"milliseconds": 4.1, "from": "client", "packet": "1-RTT 3", "contents": "HANDSHAKE_DONE",
         "note": "breaks the rule", "after_gap": false},
        {"milliseconds": 4.9, "from": "server", "packet": "1-RTT 2", "contents": "ACK 3", "after_gap": true},
    ]);
    let finding = json!({
        "rule": rule, "verdict": verdict, "side": "server", "level": "MUST", "cites": ["9000:19.20#2"],
        "statement": "Only a server may send it.", "expected": "a close", "observed": "no close",
        "cases": cases, "trace": trace,
    });
    let scenario = Some(Counterexample { name: rule.into(), text: format!("// {rule}\n") });
    Finding { scenario, ..serde_json::from_value(finding).unwrap() }
}

pub fn setting(folder: &Path) -> Setting<'_> {
    Setting { folder, protocol: "quic", replay: &|file| format!("margay replay {}", file.display()) }
}

/// As a command does, around its run.
pub fn save(folder: &Path, mut results: Results, inputs: &[PathBuf]) -> Results {
    report::prepare(folder).unwrap();
    report::save(&mut results, setting(folder), inputs).unwrap();
    results
}
