//! Rules, the duties that follow from breaking them, and the requirements that they cite.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{CodeId, MachineId};
use crate::Span;

#[derive(Debug)]
pub struct Rule {
    /// `layer.machine.rule`
    pub name: String,
    pub doc: String,
    pub span: Span,
    pub machine: MachineId,
    /// How strictly it binds the sender. `May` is a blameless rule: the path, not the sender, may have broken it.
    pub strength: Strength,
    /// One breach is no proof, since timing or loss could explain it.
    pub circumstantial: bool,
    pub cites: Vec<Citation>,
    /// What the receiver is to do when the sender breaks it.
    pub duty: Option<Duty>,
    /// For an obligation to act, the time allowed.
    pub within: Option<Duration>,
}

impl Rule {
    pub fn layer(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn last_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    May,
    Should,
    Must,
}

impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Strength::May => "MAY",
            Strength::Should => "SHOULD",
            Strength::Must => "MUST",
        })
    }
}

#[derive(Debug, Clone)]
pub struct Duty {
    pub strength: Strength,
    /// Whether the duty is to drop, with any close only an alternative.
    pub drops: bool,
    pub answers: Answers,
}

/// Ways in which a receiver may answer.
#[derive(Debug, Clone, Default)]
pub struct Answers {
    /// The codes with which it may close the connection, and those of them with which it may abort just the stream.
    pub codes: Vec<CodeId>,
    pub resets: Vec<CodeId>,
    pub drop: bool,
    pub cites: Vec<Citation>,
}

impl Answers {
    pub fn extend(&mut self, other: &Answers) {
        for (own, more) in [(&mut self.codes, &other.codes), (&mut self.resets, &other.resets)] {
            for code in more {
                if !own.contains(code) {
                    own.push(*code);
                }
            }
        }
        self.drop |= other.drop;
    }
}

/// An error code that a connection can be closed with, or a range of them.
#[derive(Debug)]
pub struct Code {
    pub name: String,
    pub values: RangeInclusive<u64>,
    /// The other codes that it may stand for, if it is generic.
    pub stands_for: Option<RangeInclusive<u64>>,
    /// It does not say that the peer did wrong.
    pub blameless: bool,
}

/// A section of an RFC, or one MUST or SHOULD sentence in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Citation {
    pub rfc: u32,
    pub section: String,
    pub sentence: Option<u32>,
}

impl Citation {
    pub fn parse(text: &str) -> Option<Citation> {
        let (rfc, rest) = text.split_once(':')?;
        let (section, sentence) = match rest.split_once('#') {
            Some((section, sentence)) => (section, Some(sentence.parse().ok()?)),
            None => (rest, None),
        };
        let sound = section.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric()));
        sound.then_some(Citation { rfc: rfc.parse().ok()?, section: section.into(), sentence })
    }

    pub fn url(&self) -> String {
        let part = if self.section.starts_with(|c: char| c.is_ascii_digit()) { "section" } else { "appendix" };
        format!("https://www.rfc-editor.org/rfc/rfc{}#{part}-{}", self.rfc, self.section)
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.rfc, self.section)?;
        self.sentence.map_or(Ok(()), |sentence| write!(f, "#{sentence}"))
    }
}
