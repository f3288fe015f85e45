//! Lets go of the records that no report will show, so that memory does not grow with the cases.

use std::collections::{BTreeMap, BTreeSet};

use margay_models::Model;

use super::fault::{Rank, Subject};
use super::tries::Tried;
use crate::results::Verdict;

#[derive(Default)]
pub(super) struct Thinning {
    /// The best rank so far among the faults that will be one finding.
    best: BTreeMap<(Subject, String), Rank>,
    /// Explored walks share their names, and one stands for all that have its verdict.
    traced: BTreeSet<(String, Verdict)>,
}

impl Thinning {
    /// Only for a case whose outcome is sure to count, since later ones rely on its records.
    pub fn thin(&mut self, model: &Model, tried: &mut Tried, keeps_traces: bool) {
        if !keeps_traces || !self.traced.insert((tried.result.id.clone(), tried.result.verdict)) {
            tried.exhibits.clear();
        }
        for fault in tried.own.iter_mut().chain(&mut tried.sightings) {
            let scenario = if fault.subject.rule().is_none() { fault.scenario.name.clone() } else { String::new() };
            let (key, rank) = ((fault.subject, scenario), fault.rank(model));
            match self.best.get(&key).is_some_and(|best| *best <= rank) {
                true => fault.exhibit = None,
                false => drop(self.best.insert(key, rank)),
            }
        }
    }
}
