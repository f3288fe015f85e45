//! The traces of all the sessions of a run, for mutating afterwards.

use margay_models::mutate::{Moment, Trace};
use margay_models::tree::{RuleId, Scenario};
use margay_shims::Ending;

use super::session::Session;

pub struct Recorded {
    pub trace: Trace,
    /// Whether the case is one of legal traffic, and margay kept to that.
    pub is_legal: bool,
    pub provocation: Option<Provocation>,
}

/// The illegal half of a negative case.
pub struct Provocation {
    pub rule: RuleId,
    /// The position of the event that broke the rule.
    pub at: usize,
    /// All that margay broke, this rule too.
    pub broken: Vec<RuleId>,
    /// The code with which the peer closed, or else aborted the stream.
    pub code: Option<u64>,
    pub has_closed: bool,
}

impl Recorded {
    /// To be made before margay leaves, since its close would release the peer from what it owes.
    pub(super) fn of(session: &Session, case: &Scenario) -> Recorded {
        let (events, reconnections) = (session.trace.unbroken(), &session.trace.reconnections);
        let moments = events.iter().enumerate().map(|(at, (time, event))| Moment {
            time: *time,
            connection: reconnections.partition_point(|start| *start <= at),
            event: event.clone(),
        });
        let (name, blobs, is_whole) = (case.name.clone(), session.monitor.blobs.clone(), !session.trace.is_full());
        let closed = if let Some(Ending::Closed { code, .. }) = session.shim.ending() { Some(*code) } else { None };
        let breach =
            session.own.iter().find(|breach| Some(breach.rule) == case.broken_rule() && breach.at < events.len());
        Recorded {
            trace: Trace { name, moments: moments.collect(), blobs, is_whole },
            is_legal: case.broken_rule().is_none() && session.own.is_empty() && session.forgiven.is_empty(),
            provocation: breach.map(|breach| Provocation {
                rule: breach.rule,
                at: breach.at,
                broken: session.own.iter().map(|breach| breach.rule).collect(),
                code: closed.or(session.shim.reply().aborts.first().copied()),
                has_closed: closed.is_some(),
            }),
        }
    }
}
