//! The ways in which a field, an event, a datagram or a part of a rule can go wrong.

use std::fmt;

use rand::{Rng, RngExt};

use crate::Blobs;
use crate::tree::{Domain, Type, Wire};

/// The longest string that a free field takes, unless its length is fixed.
const MAX_FREE_LENGTH: u64 = 32;

/// An operator with a count stands for every behaviour up to that count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    StuckAt(Stuck),
    /// Inverts the lowest bit.
    Flip,
    OffByOne {
        up: bool,
    },
    /// Any value at all.
    Free,
    /// So many bits are inverted in a whole run.
    Upsets(u32),
    /// So many in a row go missing.
    Remove(u32),
    /// It comes so many more times.
    Repeat(u32),
    /// One that was not there comes.
    Add,
    /// So many later ones overtake it.
    Permute(u32),
    /// It comes so many steps later.
    Delay(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stuck {
    /// Zero, false or empty.
    Least,
    Most,
    /// The first value that it had.
    First,
}

/// Where an operator strikes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Always,
    /// At the occurrence that has this many before it.
    Nth(usize),
    /// Where the field at this position has this value.
    While(usize, u64),
    /// At any one place.
    Once,
    /// At each place, with this chance in a hundred.
    Chance(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mutation {
    pub operator: Operator,
    pub when: When,
}

impl Operator {
    pub fn at(self, when: When) -> Mutation {
        Mutation { operator: self, when }
    }

    /// Whether a mutant has more than one behaviour, so that they can only be sampled.
    pub fn is_random(self) -> bool {
        matches!(self, Operator::Free | Operator::Upsets(_))
    }

    /// What becomes of a number up to `max`, where that needs no chance and no history.
    pub fn on_number(self, value: u64, max: u64) -> u64 {
        match self {
            Operator::StuckAt(Stuck::Least) => 0,
            Operator::StuckAt(Stuck::Most) => max,
            Operator::Flip => (value ^ 1).min(max),
            Operator::OffByOne { up: true } => value.saturating_add(1).min(max),
            Operator::OffByOne { up: false } => value.saturating_sub(1),
            _ => value,
        }
    }

    /// What becomes of a field's value. `Upsets` inverts one bit.
    pub(super) fn on_value(
        self,
        [value, first]: [u64; 2],
        domain: Domain,
        blobs: &mut Blobs,
        rng: &mut impl Rng,
    ) -> u64 {
        let bits = (u64::BITS - domain.max.leading_zeros()).max(1);
        match self {
            Operator::StuckAt(Stuck::First) => first,
            _ if domain.ty == Type::Bytes => {
                let bytes = self.on_bytes(blobs.get(value).to_vec(), domain, rng);
                blobs.intern(&bytes)
            }
            // Each magnitude is as likely as any other, or nearly all values would be huge.
            Operator::Free => rng.random_range(0..=domain.max) >> rng.random_range(0..bits),
            Operator::Upsets(_) => (value ^ 1 << rng.random_range(0..bits)).min(domain.max),
            _ => self.on_number(value, domain.max),
        }
    }

    fn on_bytes(self, mut bytes: Vec<u8>, domain: Domain, rng: &mut impl Rng) -> Vec<u8> {
        let is_fixed = matches!(domain.wire, Some(Wire::Fixed(_)));
        match self {
            Operator::StuckAt(Stuck::Least) if !is_fixed => bytes.clear(),
            Operator::StuckAt(stuck) => bytes.fill(if stuck == Stuck::Most { u8::MAX } else { 0 }),
            Operator::Free => {
                if !is_fixed && rng.random() {
                    bytes.resize(rng.random_range(0..=domain.max.min(MAX_FREE_LENGTH)) as usize, 0);
                }
                rng.fill_bytes(&mut bytes);
            }
            Operator::Upsets(_) => upset(&mut bytes, rng),
            _ => bytes.last_mut().into_iter().for_each(|last| *last = self.on_number((*last).into(), 255) as u8),
        }
        bytes
    }
}

/// Inverts one bit, if there is any.
pub fn upset(bytes: &mut [u8], rng: &mut impl Rng) {
    if !bytes.is_empty() {
        let bit = rng.random_range(0..bytes.len() * 8);
        bytes[bit / 8] ^= 1 << (bit % 8);
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Operator::StuckAt(Stuck::Least) => write!(f, "stuck at its least"),
            Operator::StuckAt(Stuck::Most) => write!(f, "stuck at its most"),
            Operator::StuckAt(Stuck::First) => write!(f, "stuck at its first"),
            Operator::Flip => write!(f, "flipped"),
            Operator::OffByOne { up } => write!(f, "one too {}", if *up { "high" } else { "low" }),
            Operator::Free => write!(f, "free"),
            Operator::Upsets(1) => write!(f, "1 upset"),
            Operator::Upsets(count) => write!(f, "{count} upsets"),
            Operator::Remove(_) => write!(f, "removed"),
            Operator::Repeat(_) => write!(f, "repeated"),
            Operator::Add => write!(f, "added"),
            Operator::Permute(_) => write!(f, "swapped with the next"),
            Operator::Delay(steps) => write!(f, "delayed by {steps}"),
        }
    }
}
