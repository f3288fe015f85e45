//! The ordered families of faults on a link.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use margay_models::mutate::{Mutation, Operator, When};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// Each datagram is lost with a chance of N%
    Loss,
    /// N datagrams in a row are lost, once
    Burst,
    /// Each datagram comes up to N more times
    Repeat,
    /// Up to N later datagrams overtake each
    Reorder,
    /// Each datagram is up to N ms late
    Delay,
    /// N bits are inverted in a run
    Flips,
}

/// One fault of a family.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Level(pub Family, pub u32);

impl Family {
    pub fn name(self) -> &'static str {
        ["loss", "burst", "repeat", "reorder", "delay", "flips"][self as usize]
    }

    /// The levels that are searched.
    pub fn ladder(self) -> &'static [u32] {
        match self {
            Family::Loss => &[2, 5, 10, 15, 20, 30, 50],
            Family::Burst => &[1, 2, 3, 4, 6, 8, 12],
            Family::Repeat | Family::Reorder | Family::Flips => &[1, 2, 3, 4, 6, 8, 16],
            Family::Delay => &[5, 10, 25, 50, 100, 200, 400],
        }
    }

    fn most(self) -> u32 {
        match self {
            Family::Delay => 2000,
            _ => 100,
        }
    }
}

impl Level {
    pub fn mutation(self) -> Mutation {
        let Level(family, level) = self;
        match family {
            Family::Loss => Operator::Remove(1).at(When::Chance(level)),
            Family::Burst => Operator::Remove(level).at(When::Once),
            Family::Repeat => Operator::Repeat(level).at(When::Always),
            Family::Reorder => Operator::Permute(level).at(When::Always),
            Family::Delay => Operator::Delay(level).at(When::Always),
            Family::Flips => Operator::Upsets(level).at(When::Always),
        }
    }

    /// The next on the ladder, or past its end twice as much, if there is such a level.
    pub fn worse(self) -> Option<Level> {
        let Level(family, level) = self;
        let next = family.ladder().iter().copied().find(|next| *next > level).unwrap_or(level * 2).min(family.most());
        (next > level).then_some(Level(family, next))
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Level, String> {
        let names = Vec::from_iter(Family::value_variants().iter().map(|family| family.name())).join(", ");
        let parts = text.split_once('=').and_then(|(name, level)| Some((Family::from_str(name, false).ok()?, level)));
        let (family, level) =
            parts.ok_or_else(|| format!("write FAMILY=N, as in loss=10; the families are {names}"))?;
        let level = level.parse().ok().filter(|level| (1..=family.most()).contains(level));
        let level =
            level.ok_or_else(|| format!("{} takes a whole number from 1 to {}", family.name(), family.most()))?;
        Ok(Level(family, level))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self.0 {
            Family::Loss => "%",
            Family::Delay => " ms",
            _ => "",
        };
        write!(f, "{} {}{unit}", self.0.name(), self.1)
    }
}
