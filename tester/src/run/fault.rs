//! Something that an implementation was seen to do wrong, in one try.

use margay_models::tree::{RuleId, Scenario, Strength};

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
    /// What shows it again.
    pub scenario: Scenario,
    /// What the generator chose for the scenario's `break`.
    pub chosen: Option<String>,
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
    pub fn is_like(&self, other: &Fault) -> bool {
        (self.subject, self.verdict) == (other.subject, other.verdict)
    }
}

pub(super) fn verdict_for(strength: Strength) -> Verdict {
    if strength == Strength::Must { Verdict::Fail } else { Verdict::Warn }
}
