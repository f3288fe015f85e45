//! Scenarios, which say what to send, and examples, which test the model itself.

use super::{ActionId, Citation, EventId, Expr, Rule, RuleId, Type, Value};
use crate::{Side, Span};

/// Something that the shim does by itself when a scenario names it.
#[derive(Debug)]
pub struct Action {
    pub name: String,
    pub parameters: Vec<Type>,
}

/// An event with values for some of its fields.
#[derive(Debug, Clone)]
pub struct Pattern {
    pub event: EventId,
    pub pins: Vec<(usize, Value)>,
}

/// Which side's implementations a scenario tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Against {
    Server,
    Client,
    Both,
}

impl Against {
    /// Whether a tester that plays this side can use it.
    pub fn suits(self, tester: Side) -> bool {
        self == Against::Both || self == Against::only(tester.other())
    }

    pub fn only(peer: Side) -> Against {
        if peer == Side::Server { Against::Server } else { Against::Client }
    }
}

/// The steps after which the tester can send events of some kind.
#[derive(Debug)]
pub struct Reach {
    pub pattern: Pattern,
    /// The source of the pins, as in `level: handshake`.
    pub pins_text: String,
    pub against: Against,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub name: String,
    pub doc: String,
    pub span: Span,
    /// It is known to kill some implementations, so it runs alone, after all others.
    pub perilous: bool,
    pub against: Against,
    pub cites: Vec<Citation>,
    pub steps: Vec<Step>,
}

impl Scenario {
    /// Whether its name is the rule's, perhaps with more parts.
    pub fn is_named_after(&self, rule: &Rule) -> bool {
        self.name.strip_prefix(&rule.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether it is the scenario that shows if a peer can be tested at all.
    pub fn is_probe(&self) -> bool {
        self.name.rsplit('.').next() == Some("probe")
    }

    /// Whether it does the plainest thing that the rule which it is named after applies to.
    pub fn is_control(&self) -> bool {
        self.name.ends_with(".control")
    }

    pub fn has_walk(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.kind, StepKind::Walk(..)))
    }

    /// Whether its steps are those that a walk took.
    pub fn retraces_walk(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.kind, StepKind::Retrace(_) | StepKind::Move(..)))
    }

    /// The milliseconds of the pauses at its top level, as far as they are constants.
    pub fn pauses(&self) -> u64 {
        let time = |step: &Step| if let StepKind::Pause(time, _) = &step.kind { time.value() } else { None };
        self.steps.iter().filter_map(time).fold(0, u64::saturating_add)
    }

    /// The rule that the scenario ends by breaking.
    pub fn broken_rule(&self) -> Option<RuleId> {
        match self.steps.last()?.kind {
            StepKind::Break { rule, .. } | StepKind::BreakBy { rule, .. } => Some(rule),
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Step {
    pub kind: StepKind,
    /// The step as source text.
    pub text: String,
}

#[derive(Debug, Clone)]
pub enum StepKind {
    Act(ActionId, Vec<Expr>),
    /// Sends a legal event; inside `BreakBy`, exactly the event written.
    Send(Pattern),
    /// Sends exactly the event written, and goes on whatever comes of it.
    Provoke(Pattern),
    Reconnect,
    /// A step that a walk once took. It is passed over where the peer has not made it legal again.
    Retrace(Pattern),
    Break {
        rule: RuleId,
        pattern: Pattern,
    },
    BreakBy {
        rule: RuleId,
        steps: Vec<Step>,
        twin: Vec<Step>,
    },
    Walk(Expr, Choices),
    Let(usize, Expr),
    While(Expr, Vec<Step>),
    If(Expr, Vec<Step>),
    /// An `If` with `let`s of its own, which is given up where it would skip the case.
    Move(Expr, Vec<Step>),
    /// Skips the case, for this reason, unless the condition holds.
    Need(Expr, String),
    /// Waits for the condition; the case is inconclusive, for this reason, if it never holds.
    Await(Expr, String),
    /// Waits so many milliseconds, or until the condition holds.
    Pause(Expr, Expr),
}

/// What a walk picks from.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    pub events: Vec<EventId>,
    pub moves: Vec<Step>,
}

#[derive(Debug)]
pub struct Example {
    pub name: String,
    pub lines: Vec<ExampleLine>,
}

#[derive(Debug, Clone)]
pub struct ExampleLine {
    pub span: Span,
    /// With no event, every deadline passes; with no expectation either, a new connection begins.
    pub event: Option<(Side, Pattern)>,
    /// The rule to look at, and whether it is to trip. Such a line leaves the state as it was.
    pub expect: Option<(RuleId, bool)>,
}
