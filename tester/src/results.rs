//! What a run found, as `results.json` holds it and every report shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use margay_models::tree::Strength;
use margay_models::{Model, Side};
use serde::{Deserialize, Serialize};

use crate::mutate::results::Mutation;
use crate::report::is_plain;

pub const FORMAT: u32 = 1;
pub const FILE_NAME: &str = "results.json";
/// The `rule` of a death that no single case explains.
pub const UNEXPLAINED_DEATH: &str = "server.died";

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
    /// When the run ended, in UTC as RFC 3339 spells it.
    #[serde(default)]
    pub finished: String,
    pub seconds: f64,
    pub connections: u64,
    /// Decoded and judged, in both directions.
    pub packets: u64,
    pub frames: u64,
    /// Why nothing could be tested, if so.
    pub error: Option<String>,
    /// The run was stopped, so the cases that had no verdict yet are inconclusive.
    #[serde(default)]
    pub interrupted: bool,
    /// Whether `target` names a recording. Its cases are the rules that were judged.
    #[serde(default)]
    pub capture: bool,
    /// What could not be judged, a sentence each.
    #[serde(default)]
    pub notes: Vec<String>,
    #[serde(default)]
    pub timings: Timings,
    /// Whether warnings count as failures.
    #[serde(default)]
    pub strict: bool,
    pub expectations: Option<Expectations>,
    pub cases: Vec<CaseResult>,
    pub findings: Vec<Finding>,
    pub exercised: Exercised,
    /// What `margay mutate` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutation: Option<Mutation>,
    /// The evidence that findings and cases name, until it is written out.
    #[serde(skip)]
    pub attachments: Vec<Attachment>,
}

/// How the run compares with a file of known results.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Expectations {
    pub file: String,
    /// What the file would have to list.
    pub new: Vec<Entry>,
    /// What it lists, though this run judged it and found it better.
    pub stale: Vec<Entry>,
    /// Whether the file has been changed to list the new entries, and not the stale ones.
    pub updated: bool,
}

/// A result, as a file of known results spells it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    /// Of a case or of a rule.
    pub name: String,
    pub verdict: Verdict,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verdict.name(), self.name)
    }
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

impl Evidence {
    /// What each file is, and its path.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let files = [("pcapng", &self.pcapng), ("qlog", &self.qlog), ("log", &self.log)];
        files.into_iter().filter_map(|(kind, path)| Some((kind, path.as_deref()?)))
    }

    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.pcapng, &mut self.qlog, &mut self.log].into_iter().flatten()
    }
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

    pub fn for_breach_of(strength: Strength) -> Verdict {
        if strength == Strength::Must { Verdict::Fail } else { Verdict::Warn }
    }

    pub fn name(self) -> &'static str {
        ["pass", "skipped", "inconclusive", "warn", "fail"][self as usize]
    }

    pub fn is_fault(self) -> bool {
        self >= Verdict::Warn
    }

    /// Whether it says anything about the implementation.
    pub fn is_judgement(self) -> bool {
        self == Verdict::Pass || self.is_fault()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    pub verdict: Verdict,
    pub reason: String,
    /// Whether the file of known results allows for the verdict.
    #[serde(default)]
    pub known: bool,
    pub tries: usize,
    /// From the start of its first try to the end of its last.
    pub seconds: f64,
    /// If the trace of every case is kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
}

impl CaseResult {
    pub fn new(id: impl Into<String>, verdict: Verdict, reason: impl Into<String>, tries: usize) -> CaseResult {
        let (id, reason) = (id.into(), reason.into());
        CaseResult { id, verdict, reason, known: false, tries, seconds: 0.0, evidence: Vec::new() }
    }
}

impl Finding {
    /// What is `expected` of a side that has sent something illegal.
    pub const ONLY_ALLOWED: &str = "only what the rule allows";
}

/// One fault, however many cases showed it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The rule; or, where legal traffic was refused, the scenario that sent it.
    pub rule: String,
    pub verdict: Verdict,
    /// Whether the file of known results allows for all of it.
    #[serde(default)]
    pub known: bool,
    /// Whether the fault is that the peer died.
    #[serde(default)]
    pub died: bool,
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
    #[serde(default)]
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

/// Whether a name is the other one, perhaps with more parts.
pub fn is_named_after(name: &str, rule: &str) -> bool {
    name.strip_prefix(rule).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// JSON that is safe to print: it also escapes the controls that JSON allows in a string.
pub fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("results have only text for keys");
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c == '\n' || is_plain(c) {
            true => safe.push(c),
            false => c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(safe, "\\u{unit:04x}")),
        }
    }
    safe + "\n"
}

impl Results {
    /// With nothing in them yet.
    pub fn new(model: &Model) -> Results {
        let (margay, model_hash) = (env!("CARGO_PKG_VERSION").into(), format!("{:016x}", model.hash));
        Results { format: FORMAT, margay, model_hash, ..Results::default() }
    }

    pub fn to_json(&self) -> String {
        to_json(self)
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    pub fn case(&self, id: &str) -> Option<&CaseResult> {
        self.cases.iter().find(|case| case.id == id)
    }

    /// A finding's rule, with its side where both were judged.
    pub fn name_of(&self, finding: &Finding) -> String {
        if self.capture { format!("{}.{}", finding.rule, finding.side) } else { finding.rule.clone() }
    }

    /// The findings that account for a case's verdict: the one that it is about, or else any that it saw.
    pub fn causes_of(&self, case: &CaseResult) -> Vec<&Finding> {
        let grave = self.findings.iter().filter(|finding| case.verdict.is_fault() && finding.verdict >= case.verdict);
        let seen = grave.filter(|finding| finding.cases.contains(&case.id) || self.name_of(finding) == case.id);
        let (own, others): (Vec<_>, Vec<_>) = seen.partition(|finding| is_named_after(&case.id, &finding.rule));
        if own.is_empty() { others } else { own }
    }

    /// Whether a case or a finding with this verdict fails the run, unless it is known.
    pub fn is_failure(&self, verdict: Verdict) -> bool {
        verdict >= if self.strict { Verdict::Warn } else { Verdict::Fail }
    }

    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| self.is_failure(finding.verdict) && !finding.known)
    }

    /// The inconclusive cases that are not known to be so.
    pub fn doubts(&self) -> impl Iterator<Item = &CaseResult> {
        self.cases.iter().filter(|case| case.verdict == Verdict::Inconclusive && !case.known)
    }

    pub fn tested_anything(&self) -> bool {
        self.error.is_none() && self.cases.iter().any(|case| case.verdict.is_judgement())
    }

    pub fn outcome(&self) -> Outcome {
        match () {
            () if self.interrupted => Outcome::Interrupted,
            () if self.failures().next().is_some() => Outcome::Failed,
            () if !self.tested_anything() => Outcome::Untested,
            () if self.doubts().next().is_some() => Outcome::Incomplete,
            () => Outcome::Passed,
        }
    }
}

/// Of a whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    /// Nothing failed, but some cases were inconclusive.
    Incomplete,
    Untested,
    Interrupted,
}

impl Outcome {
    pub fn exit_status(self) -> u8 {
        match self {
            Outcome::Passed => 0,
            Outcome::Failed => 1,
            Outcome::Incomplete | Outcome::Untested => 3,
            Outcome::Interrupted => 130,
        }
    }
}
