//! Recorded runs, and what the model makes of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::run::{Fault, Judgement, Monitor};
use crate::tree::{RuleId, Strength};
use crate::{Blobs, Event, Model, Side};

#[derive(Debug, Clone)]
pub struct Trace {
    /// Of the case.
    pub name: String,
    pub moments: Vec<Moment>,
    pub blobs: Blobs,
    /// Whether it goes on for as long as the tester listened.
    pub is_whole: bool,
}

impl Trace {
    pub(super) fn ends_connection(&self, at: usize) -> bool {
        self.moments.get(at + 1).is_none_or(|next| next.connection != self.moments[at].connection)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Moment {
    pub time: Duration,
    /// How many connections came before its own.
    pub connection: usize,
    pub event: Event,
}

/// A model, applied to the traces of one peer.
#[derive(Clone)]
pub struct Judge {
    pub model: Arc<Model>,
    pub peer: Side,
}

/// How many of the peer's events break each rule. An obligation to act counts once.
pub(super) type Charges = BTreeMap<RuleId, usize>;

/// A monitor that follows a trace.
pub(super) struct Replay {
    pub monitor: Monitor,
    connection: usize,
}

impl Replay {
    /// Brings the monitor to just before the moment.
    pub fn approach(&mut self, moment: &Moment) -> Result<&Monitor, Fault> {
        if std::mem::replace(&mut self.connection, moment.connection) != moment.connection {
            self.monitor.reconnect()?;
        }
        Ok(&self.monitor)
    }

    pub fn pass(&mut self, moment: &Moment) -> Result<Judgement, Fault> {
        self.approach(moment)?;
        self.monitor.observe(&moment.event, moment.time)
    }
}

impl Judge {
    pub(super) fn replay(&self) -> Result<Replay, Fault> {
        Ok(Replay { monitor: Monitor::new(self.model.clone(), Some(self.peer.other()))?, connection: 0 })
    }

    /// The monitor just before the last of these moments.
    pub(super) fn before_last(&self, moments: &[Moment]) -> Result<Monitor, Fault> {
        let mut replay = self.replay()?;
        if let Some((last, earlier)) = moments.split_last() {
            earlier.iter().try_for_each(|moment| replay.pass(moment).map(drop))?;
            replay.approach(last)?;
        }
        Ok(replay.monitor)
    }

    /// The rules that the peer breaks, and the obligations that it meets late or leaves open.
    pub fn accusations(&self, trace: &Trace) -> Result<BTreeSet<RuleId>, Fault> {
        Ok(self.charges(trace, |_, _| {})?.into_keys().collect())
    }

    /// `at_an_end` is shown the monitor at the end of each connection, with that connection's number.
    pub(super) fn charges(&self, trace: &Trace, mut at_an_end: impl FnMut(&Monitor, usize)) -> Result<Charges, Fault> {
        let (mut replay, mut broken) = (self.replay()?, Charges::new());
        let owed = |monitor: &Monitor, before: Duration, broken: &mut Charges| {
            let late = monitor.pending().filter(|pending| pending.debtor == self.peer && pending.due < before);
            broken.extend(late.map(|pending| (pending.rule, 1)));
        };
        for (at, moment) in trace.moments.iter().enumerate() {
            owed(replay.approach(moment)?, moment.time, &mut broken);
            let violations = replay.pass(moment)?.violations.into_iter();
            for found in violations.filter(|found| found.sure && moment.event.from == self.peer) {
                *broken.entry(found.rule).or_default() += 1;
            }
            if trace.ends_connection(at) {
                at_an_end(&replay.monitor, moment.connection);
            }
        }
        if trace.is_whole {
            owed(&replay.monitor, Duration::MAX, &mut broken);
        }
        broken.retain(|rule, _| self.model[*rule].strength != Strength::May);
        Ok(broken)
    }
}
