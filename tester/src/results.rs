//! What a run found, as `results.json` holds it and every report shows it.

use std::collections::{BTreeMap, BTreeSet};

use margay_models::Side;
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub margay: String,
    pub model_hash: String,
    /// The side that was tested: `server` or `client`. In a capture both are, and each finding names its own.
    pub side: Side,
    /// The server's address. It is empty where margay started a client, which has a port for each case.
    pub target: String,
    pub implementation: Option<String>,
    pub negotiated: BTreeMap<String, String>,
    pub seed: u64,
    pub seconds: f64,
    pub connections: u64,
    /// Decoded and judged, in both directions.
    pub packets: u64,
    pub frames: u64,
    /// Why nothing could be tested, if so.
    pub error: Option<String>,
    /// The run was stopped, so the cases that had no verdict yet are inconclusive.
    pub interrupted: bool,
    /// Whether `target` names a recording. Its cases are the rules that were judged.
    pub capture: bool,
    /// What could not be judged, a sentence each.
    pub notes: Vec<String>,
    pub timings: Timings,
    pub cases: Vec<CaseResult>,
    pub findings: Vec<Finding>,
    pub exercised: Exercised,
    /// The evidence that findings and cases name, until it is written out.
    #[serde(skip)]
    pub attachments: Vec<Attachment>,
}

/// Each is absent where the run could not measure it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Timings {
    pub handshake_ms: Option<f64>,
    pub round_trip_ms: Option<f64>,
    pub throughput: Option<Throughput>,
    /// Of an implementation that margay started.
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Throughput {
    pub bytes: u64,
    pub seconds: f64,
}

/// Paths from the folder of `results.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub pcapng: Option<String>,
    pub qlog: Option<String>,
    /// What the implementation printed.
    pub log: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Attachment {
    /// From the folder of `results.json`.
    pub path: String,
    pub bytes: Vec<u8>,
}

/// What the run really put to the test, by name and by id.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exercised {
    pub rules: BTreeSet<String>,
    pub requirements: BTreeSet<String>,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Skipped,
    Inconclusive,
    Warn,
    Fail,
}

impl Verdict {
    pub const ALL: [Verdict; 5] =
        [Verdict::Pass, Verdict::Fail, Verdict::Warn, Verdict::Skipped, Verdict::Inconclusive];

    pub fn name(self) -> &'static str {
        ["pass", "skipped", "inconclusive", "warn", "fail"][self as usize]
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    pub verdict: Verdict,
    pub reason: String,
    pub tries: usize,
    /// From the start of its first try to the end of its last.
    pub seconds: f64,
    /// If the trace of every case is kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
}

/// One fault, however many cases showed it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The rule; or, where legal traffic was refused, the scenario that sent it.
    pub rule: String,
    pub verdict: Verdict,
    pub side: Side,
    /// MUST or SHOULD.
    pub level: String,
    pub cites: Vec<String>,
    pub statement: String,
    pub expected: String,
    pub observed: String,
    /// The cases that showed it.
    pub cases: Vec<String>,
    pub trace: Vec<TraceLine>,
    /// The reason in the peer's close, as it came.
    pub close_reason: Option<String>,
    pub evidence: Evidence,
    /// A path from the folder of `results.json`; in a replay, the file that was replayed.
    pub counterexample: Option<String>,
    /// The counterexample's text, until it is written out.
    #[serde(skip)]
    pub scenario: Option<Counterexample>,
}

#[derive(Debug, Clone)]
pub struct Counterexample {
    pub name: String,
    pub text: String,
}

/// One packet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TraceLine {
    pub milliseconds: f64,
    pub from: Side,
    pub packet: String,
    pub contents: String,
    pub note: Option<String>,
    /// Whether packets before this one are left out.
    pub after_gap: bool,
}

impl Results {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("results have only text for keys") + "\n"
    }
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    /// 0 if nothing failed, 1 if something did, and 3 if nothing failed but not all could be tested.
    pub fn exit_status(&self, strict: bool) -> u8 {
        let least = if strict { Verdict::Warn } else { Verdict::Fail };
        let tested = self.count(Verdict::Pass) + self.count(Verdict::Warn) > 0;
        match self.findings.iter().any(|finding| finding.verdict >= least) {
            true => 1,
            false if self.error.is_some() || self.count(Verdict::Inconclusive) > 0 || !tested => 3,
            false => 0,
        }
    }
}
