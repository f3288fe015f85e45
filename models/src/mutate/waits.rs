//! How long a peer left its obligations open, and the tighter deadlines that this suggests.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Moment;
use super::vacuity::{LEAST_SIGHTINGS, Suggestion};
use crate::run::{Monitor, Pending};
use crate::tree::RuleId;
use crate::{Model, Side};

/// A deadline is proposed at this many times the longest wait, if that halves it.
const MARGIN: u64 = 2;

#[derive(Default)]
pub(super) struct Waits {
    longest: BTreeMap<RuleId, Duration>,
    answers: BTreeMap<RuleId, u64>,
    /// What was open before the last event, if the peer sent that.
    open: Vec<Pending>,
}

impl Waits {
    /// `monitor` is about to see the moment.
    pub fn look(&mut self, monitor: &Monitor, moment: &Moment, peer: Side) {
        let open = Vec::from_iter(monitor.pending().filter(|pending| pending.debtor == peer));
        for met in self.open.iter().filter(|was| !open.contains(was) && monitor.has_held(was.rule, peer)) {
            *self.answers.entry(met.rule).or_default() += 1;
        }
        for pending in &open {
            let longest = self.longest.entry(pending.rule).or_default();
            *longest = moment.time.saturating_sub(pending.since).max(*longest);
        }
        self.open = if moment.event.from == peer { open } else { Vec::new() };
    }

    pub fn suggestions(&self, model: &Model) -> impl Iterator<Item = Suggestion> {
        self.answers.iter().filter_map(|(&rule, &sightings)| {
            let allowed = model[rule].within?.as_millis() as u64;
            let enough = (self.longest.get(&rule)?.as_millis() as u64 + 1) * MARGIN;
            let (part, tighter) = (format!("within {allowed}"), format!("within {enough}"));
            (sightings >= LEAST_SIGHTINGS && enough * 2 <= allowed).then_some(Suggestion {
                rule,
                part,
                tighter,
                sightings,
            })
        })
    }
}
