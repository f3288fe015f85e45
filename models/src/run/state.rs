//! The values of one machine's variables.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::Overflow;
use super::store::Store;
use crate::tree::{Change, MAX_KEY_PARTS};

/// A key, with zeros for the parts that it lacks.
pub type Key = [u64; MAX_KEY_PARTS];

/// The state of one machine. Anyone can inspect, copy, serialise or build one; only the engine can change one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(into = "Vec<Vec<(Key, Entry)>>", from = "Vec<Vec<(Key, Entry)>>")]
pub struct State {
    /// Unique to this value, so that a token or a plan can belong to it alone.
    pub(super) identity: u64,
    /// Counts the transitions taken.
    pub(super) version: u64,
    stores: Vec<Store>,
}

/// What a variable holds at one key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Entry {
    Value(u64),
    Ranges(Vec<Range<u64>>),
}

impl Clone for State {
    fn clone(&self) -> State {
        State::from_stores(self.stores.clone())
    }
}

impl From<State> for Vec<Vec<(Key, Entry)>> {
    fn from(state: State) -> Self {
        (0..state.stores.len()).map(|variable| state.entries(variable)).collect()
    }
}

impl From<Vec<Vec<(Key, Entry)>>> for State {
    fn from(variables: Vec<Vec<(Key, Entry)>>) -> State {
        let mut state = State::empty(variables.len());
        for (store, entries) in state.stores.iter_mut().zip(variables) {
            for (key, entry) in entries {
                match entry {
                    Entry::Value(value) => store.set(key, Some(value)),
                    Entry::Ranges(ranges) => {
                        *store.ranges_mut(key) = ranges.into_iter().filter(|range| !range.is_empty()).collect();
                    }
                }
            }
        }
        state
    }
}

impl State {
    fn from_stores(stores: Vec<Store>) -> State {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        State { identity: NEXT.fetch_add(1, Ordering::Relaxed), version: 0, stores }
    }

    pub(super) fn empty(variables: usize) -> State {
        State::from_stores(vec![Store::default(); variables])
    }

    pub fn variables(&self) -> usize {
        self.stores.len()
    }

    /// Everything that a variable holds, in the order of its keys.
    pub fn entries(&self, variable: usize) -> Vec<(Key, Entry)> {
        let store = &self.stores[variable];
        let values = store.values().map(|(key, value)| (key, Entry::Value(value)));
        let ranges = store.all_ranges().filter(|(_, set)| !set.is_empty());
        let ranges = ranges.map(|(key, set)| (*key, Entry::Ranges(set.iter().cloned().collect())));
        let mut entries: Vec<_> = values.chain(ranges).collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        entries
    }

    pub(crate) fn keys(&self, variable: usize) -> impl Iterator<Item = Key> {
        self.stores[variable].values().map(|(key, _)| key)
    }

    #[inline(always)]
    pub fn get(&self, variable: usize, key: &Key) -> Option<u64> {
        self.stores[variable].get(key)
    }

    pub(crate) fn ranges(&self, variable: usize, key: &Key) -> Option<&RangeSet<u64>> {
        self.stores[variable].ranges(key)
    }

    pub(super) fn sum(&self, variable: usize, first: u64) -> Result<u64, Overflow> {
        u64::try_from(self.stores[variable].sum(first)).map_err(|_| Overflow)
    }

    pub(super) fn count(&self, variable: usize, key: &Key, low: u64, high: u64) -> u64 {
        let wanted = low..high.saturating_add(1);
        match self.ranges(variable, key).filter(|_| !wanted.is_empty()) {
            None => 0,
            // Most questions are about the newest numbers.
            Some(set) if set.last().is_none_or(|last| last.end <= low) => 0,
            Some(set) if low == high => set.contains(&low).into(),
            Some(set) => set.overlapping(&wanted).map(|range| range.end.min(wanted.end) - range.start.max(low)).sum(),
        }
    }

    pub(super) fn swap(&mut self, variable: usize, other: &mut State) {
        std::mem::swap(&mut self.stores[variable], &mut other.stores[variable]);
    }

    pub(super) fn apply(&mut self, variable: usize, key: Key, change: Change<u64>) {
        let store = &mut self.stores[variable];
        match change {
            Change::Set(value) => store.set(key, Some(value)),
            Change::Delete => store.set(key, None),
            Change::Clear => *store = Store::default(),
            Change::InsertRange(low, high) | Change::RemoveRange(low, high) => {
                let range = low..high.saturating_add(1);
                match change {
                    _ if range.is_empty() => {}
                    Change::InsertRange(..) => store.ranges_mut(key).insert(range),
                    _ => store.ranges_mut(key).remove(range),
                }
            }
        }
    }
}
