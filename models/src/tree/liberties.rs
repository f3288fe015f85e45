//! What a model says about mutants: which are legal behaviour, and which could not happen at all. It judges no peer.

use super::{Citation, EventId, Expr};

#[derive(Debug)]
pub struct Liberty {
    pub name: String,
    /// The reason.
    pub doc: String,
    pub cites: Vec<Citation>,
    /// No run could show these mutants, so they do not count.
    pub is_artifact: bool,
    /// Its lines' verbs and targets, as written.
    pub scope: Vec<String>,
    pub grants: Vec<Grant>,
}

/// What a mutant does to one event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verb {
    Change,
    Remove,
    Repeat,
    Add,
    Swap,
    Delay,
    /// The event is an illegal one of the tester's, and the answer to it never comes.
    Ignore,
    /// Likewise, and the answer has another code.
    Miscode,
}

impl Verb {
    pub const ALL: [Verb; 8] =
        [Verb::Change, Verb::Remove, Verb::Repeat, Verb::Add, Verb::Swap, Verb::Delay, Verb::Ignore, Verb::Miscode];
    pub const WORDS: [&str; 8] = ["change", "remove", "repeat", "add", "swap", "delay", "ignore", "miscode"];

    pub fn word(self) -> &'static str {
        Verb::WORDS[self as usize]
    }
}

/// One verb on one concrete type of event.
#[derive(Debug)]
pub struct Grant {
    pub verb: Verb,
    pub event: EventId,
    pub field: Option<usize>,
    /// Both read the event as mutated, the locals below, and the state of the run as it was recorded: the first just
    /// before the event, and the second at the end of its connection.
    pub when: Expr,
    pub finally: Expr,
    /// This one reads the state of the mutated run, at the end of that connection and of each later one.
    pub afterwards: Expr,
}

impl Grant {
    pub const LOCALS: [&str; 8] = ["was", "code", "lag", "last", "unique", "carries", "throughout", "overtaken"];

    pub fn is_unconditional(&self) -> bool {
        [&self.when, &self.finally, &self.afterwards].iter().all(|condition| condition.value() == Some(1))
    }
}

/// A field that repeats one of an event that carries its own.
#[derive(Debug, Clone, Copy)]
pub struct FieldCopy {
    pub to: (EventId, usize),
    pub of: (EventId, usize),
}
