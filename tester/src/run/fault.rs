//! Something that an implementation was seen to do wrong, in one try.

use std::cmp::Reverse;

use margay_models::Model;
use margay_models::tree::{RuleId, Scenario};

use super::record::Exhibit;
use crate::results::{TraceLine, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    /// It sent something that breaks the rule. One sighting is proof.
    Sent(RuleId),
    /// It sent something that breaks the rule, unless timing or loss made it seem so.
    Seemed(RuleId),
    /// It did not meet the obligation in time.
    Overdue(RuleId),
    /// It did not answer our breach of the rule as it should.
    Duty(RuleId),
    /// It closed, or aborted a stream, on legal traffic, with this code that blames us.
    Rejected(u64),
    /// It stopped answering on a connection that had only legal traffic.
    Silence,
    /// It exited, or stopped answering anyone.
    Death,
}

#[derive(Clone)]
pub(super) struct Fault {
    pub subject: Subject,
    pub verdict: Verdict,
    pub expected: String,
    pub observed: String,
    pub trace: Vec<TraceLine>,
    /// The session that the trace is from, unless a fault of better rank has made it needless.
    pub exhibit: Option<Exhibit>,
    /// What shows it again.
    pub scenario: Scenario,
    /// What the generator chose for the scenario's `break`.
    pub chosen: Option<String>,
}

/// Of the faults that are one finding, the least is shown: the worst, and of those the simplest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    verdict: Reverse<Verdict>,
    /// Any case but those named after the rule may have seen it by luck.
    in_passing: bool,
    walks: bool,
    breaks_a_rule: bool,
    steps: usize,
    is_twin: bool,
    is_probe: Reverse<bool>,
    name: String,
    lacks_exhibit: bool,
}

impl Subject {
    pub fn rule(self) -> Option<RuleId> {
        match self {
            Subject::Sent(rule) | Subject::Seemed(rule) | Subject::Overdue(rule) | Subject::Duty(rule) => Some(rule),
            Subject::Rejected(_) | Subject::Silence | Subject::Death => None,
        }
    }
}

impl Fault {
    pub fn rank(&self, model: &Model) -> Rank {
        let Fault { verdict, scenario, subject, .. } = self;
        Rank {
            verdict: Reverse(*verdict),
            in_passing: matches!(subject, Subject::Seemed(rule) | Subject::Sent(rule) if !scenario.is_named_after(&model[*rule])),
            walks: scenario.retraces_walk(),
            breaks_a_rule: scenario.broken_rule().is_some(),
            steps: scenario.steps.len(),
            is_twin: scenario.name.ends_with(".twin"),
            is_probe: Reverse(scenario.is_probe()),
            name: scenario.name.clone(),
            lacks_exhibit: self.exhibit.is_none(),
        }
    }

    pub fn is_like(&self, other: &Fault) -> bool {
        (self.subject, self.verdict) == (other.subject, other.verdict)
    }
}
