//! What one variable holds, by key.

use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::Key;

/// Most keys are a side, perhaps with a small enumeration after it. Those need no hashing and no allocation.
const SIDES: u64 = 2;
const VARIANTS: u64 = 4;

#[derive(Debug, Clone, Default)]
pub(super) struct Store {
    /// One bit for each of `small`.
    present: u8,
    small: [u64; (SIDES * VARIANTS) as usize],
    rest: Option<Box<Rest>>,
}

#[derive(Debug, Clone, Default)]
struct Rest {
    values: FxHashMap<Key, u64>,
    /// The values added up by the first part of their key.
    sums: FxHashMap<u64, u128>,
    ranges: FxHashMap<Key, RangeSet<u64>>,
}

#[inline]
fn slot(key: &Key) -> Option<usize> {
    (key[0] < SIDES && key[1] < VARIANTS && key[2] == 0).then(|| (key[0] + key[1] * SIDES) as usize)
}

impl Rest {
    #[inline(never)]
    fn get(&self, key: &Key) -> Option<u64> {
        self.values.get(key).copied()
    }
}

impl Store {
    #[inline(always)]
    pub fn get(&self, key: &Key) -> Option<u64> {
        match slot(key) {
            Some(slot) => (self.present >> slot & 1 == 1).then_some(self.small[slot]),
            None => self.rest.as_ref()?.get(key),
        }
    }

    pub fn set(&mut self, key: Key, value: Option<u64>) {
        if let Some(slot) = slot(&key) {
            self.present = self.present & !(1 << slot) | u8::from(value.is_some()) << slot;
            self.small[slot] = value.unwrap_or(0);
            return;
        }
        let rest = self.rest.get_or_insert_default();
        let old = match value {
            Some(value) => rest.values.insert(key, value),
            None => rest.values.remove(&key),
        };
        if old != value {
            let sum = rest.sums.entry(key[0]).or_default();
            *sum = *sum + u128::from(value.unwrap_or(0)) - u128::from(old.unwrap_or(0));
        }
    }

    pub fn sum(&self, first: u64) -> u128 {
        let small =
            (0..VARIANTS).map(|second| slot(&[first, second, 0]).map_or(0, |slot| u128::from(self.small[slot])));
        small.sum::<u128>() + self.rest.as_ref().and_then(|rest| rest.sums.get(&first)).unwrap_or(&0)
    }

    pub fn values(&self) -> impl Iterator<Item = (Key, u64)> {
        let small = (0..SIDES * VARIANTS).map(|slot| [slot % SIDES, slot / SIDES, 0]);
        let rest = self.rest.iter().flat_map(|rest| &rest.values).map(|(key, value)| (*key, *value));
        small.filter_map(|key| Some((key, self.get(&key)?))).chain(rest)
    }

    pub fn ranges(&self, key: &Key) -> Option<&RangeSet<u64>> {
        self.rest.as_ref()?.ranges.get(key)
    }

    pub fn ranges_mut(&mut self, key: Key) -> &mut RangeSet<u64> {
        self.rest.get_or_insert_default().ranges.entry(key).or_default()
    }

    pub fn all_ranges(&self) -> impl Iterator<Item = (&Key, &RangeSet<u64>)> {
        self.rest.iter().flat_map(|rest| &rest.ranges)
    }
}
