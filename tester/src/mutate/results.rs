//! What the campaigns found, as `results.json` holds it under `mutation`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Family;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mutation {
    pub coverage: Option<Coverage>,
    pub vacuity: Option<Vacuity>,
    pub tolerance: Option<Tolerance>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// One for each case of legal traffic that passed, from which those to mutate were drawn.
    pub traces: usize,
    pub all: Tally,
    /// Those among them that ran against the peer.
    pub live: Tally,
    pub by_site: BTreeMap<String, Tally>,
    /// How many mutants each rule caught, for the rules that caught any.
    pub by_rule: BTreeMap<String, Catch>,
    pub survivors: Vec<Mutant>,
    /// Legal for a stated reason, and yet objected to.
    pub disputed: Vec<Mutant>,
    pub legal: Vec<Reason>,
    /// Why some sites have no mutants.
    pub artifacts: Vec<Reason>,
}

/// `run` is the sum of `caught`, `survived` and `legal`.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub run: usize,
    pub caught: usize,
    pub survived: usize,
    pub legal: usize,
    /// Of the legal ones.
    pub disputed: usize,
    /// Not run, since a milder one was caught.
    pub implied: usize,
    /// Not run, since no peer could have sent them.
    pub impossible: usize,
}

impl Tally {
    /// Of the mutants that were run and are not legal behaviour, if there are any.
    pub fn share_caught(&self) -> Option<f64> {
        let faulty = self.caught as f64 + self.survived as f64;
        (faulty > 0.0).then(|| self.caught as f64 / faulty)
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Catch {
    pub caught: usize,
    /// Those that no other rule caught.
    pub alone: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mutant {
    pub site: String,
    pub how: String,
    pub example: String,
    pub case: String,
    /// For one that is disputed: its reason, and the rules that object.
    pub reason: Option<String>,
    pub rules: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reason {
    pub name: String,
    pub statement: String,
    pub cites: Vec<String>,
    pub scope: Vec<String>,
    pub mutants: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Vacuity {
    pub traces: usize,
    /// Each rule is in one of these: its condition arose for the peer; else the peer's answer to margay's breach was
    /// judged; else it forbids events that never came; else it is vacuous.
    pub arose: Vec<String>,
    pub answered: Vec<String>,
    pub prohibitions: Vec<String>,
    pub vacuous: Vec<Vacuous>,
    /// Of the rules that arose; and how many of those needed no run of their own.
    pub parts: usize,
    pub by_order: usize,
    pub by_duality: usize,
    pub idle_parts: Vec<IdlePart>,
    pub suggestions: Vec<Suggestion>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Vacuous {
    pub rule: String,
    /// What became of a case that is named after it or breaks it, if there is one.
    pub why: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IdlePart {
    pub rule: String,
    pub part: String,
    pub replacement: String,
    pub by_duality: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suggestion {
    pub rule: String,
    pub part: String,
    pub tighter: String,
    pub sightings: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tolerance {
    /// The transfer with no fault, which every try has to finish.
    pub control: Series,
    /// The rules that the peer breaks even then, which are not held against it.
    pub habits: Vec<String>,
    pub certificates: Vec<Certificate>,
    pub claims: Vec<Series>,
    /// All the claimed faults at once, with one of them made worse. If any is tolerated, the model is loose.
    pub beyond: Vec<Series>,
}

impl Tolerance {
    pub fn loose(&self) -> Option<&Series> {
        self.beyond.iter().find(|series| series.is_tolerated())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Certificate {
    pub family: Family,
    /// The most aggressive level that was tolerated, and the next, which was not.
    pub tolerated: Option<Series>,
    pub refuted: Option<Series>,
    /// The levels that were not run, since the order decides them.
    pub implied: Vec<u32>,
}

/// Tries under the same faults.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Series {
    pub faults: BTreeMap<Family, u32>,
    /// One for each try.
    pub seeds: Vec<u64>,
    pub datagrams: u64,
    /// How many of them met a fault.
    pub struck: u64,
    /// How long margay waited for any one answer, at least.
    pub patience_ms: u64,
    pub failures: Vec<Failure>,
}

impl Series {
    /// Tries that no fault struck show nothing.
    pub fn is_tolerated(&self) -> bool {
        self.failures.is_empty() && (self.struck > 0 || self.faults.is_empty())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub seed: u64,
    pub reason: String,
}
