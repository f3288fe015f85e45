//! The mutation operators, as faults of one direction of a link.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use margay_models::mutate::{Mutation, Operator, When, upset};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::impaired::Lane;

/// The model does not see the copies that a link makes, and a server may count those of the first datagrams towards
/// what it can send to an address that it has not validated.
const NEVER_REPEATED: u64 = 2;

/// Of each direction. `Delay` counts milliseconds, and the other operators datagrams or bits.
#[derive(Debug, Clone, Default)]
pub struct Faults {
    pub mutations: Vec<Mutation>,
    /// How many datagrams a run has without faults, out and in. What happens once, happens among so many.
    pub spans: [u64; 2],
}

/// What stands before a lane, and does the faults to it.
pub struct Saboteur {
    mutations: Vec<Mutation>,
    random: StdRng,
    /// The datagram at which a fault that happens once begins.
    onset: u64,
    /// How many bits to invert in which datagrams.
    upsets: BTreeMap<u64, u32>,
    /// When the last one was let go, since delays keep the order.
    last: SystemTime,
    /// How many datagrams it has seen, and how many of them it has struck.
    pub seen: u64,
    pub struck: u64,
}

impl Saboteur {
    /// One for each direction.
    pub fn pair(faults: &Faults, seed: u64) -> [Saboteur; 2] {
        let mut seeds = StdRng::seed_from_u64(seed);
        faults.spans.map(|span| {
            let (mut random, mut upsets) = (StdRng::from_rng(&mut seeds), BTreeMap::new());
            let onset = random.random_range(0..span.max(1));
            for mutation in &faults.mutations {
                let Operator::Upsets(count) = mutation.operator else { continue };
                (0..count).for_each(|_| *upsets.entry(random.random_range(0..span.max(1))).or_default() += 1);
            }
            let (mutations, last) = (faults.mutations.clone(), SystemTime::UNIX_EPOCH);
            Saboteur { mutations, random, onset, upsets, last, seen: 0, struck: 0 }
        })
    }

    /// `bytes` finds an item's payload.
    pub fn pass<T: Clone>(
        &mut self,
        mut item: T,
        bytes: fn(&mut T) -> &mut Vec<u8>,
        now: SystemTime,
        lane: &mut Lane<T>,
    ) {
        let (position, mut is_lost, mut copies, mut overtakers, mut delay) = (self.seen, false, 0, 0, 0);
        for Mutation { operator, when } in &self.mutations {
            let run = if let Operator::Remove(count) = operator { *count } else { 1 };
            let strikes = match *when {
                When::Always | When::While(..) => true,
                When::Chance(percent) => self.random.random_ratio(percent.min(100), 100),
                When::Once => (self.onset..self.onset + u64::from(run)).contains(&position),
                When::Nth(nth) => position == nth as u64,
            };
            match *operator {
                _ if !strikes => {}
                Operator::Remove(_) => is_lost = true,
                Operator::Repeat(most) if position >= NEVER_REPEATED => copies = self.random.random_range(0..=most),
                Operator::Permute(most) => overtakers = self.random.random_range(0..=most),
                Operator::Delay(most) => delay = self.random.random_range(0..=most),
                _ => {}
            }
        }
        // What is left of a header may make a datagram mean something else to its receiver than it does to the model.
        let (payload, upsets) = (bytes(&mut item), self.upsets.remove(&position).unwrap_or(0));
        let size = payload.len();
        (0..upsets).for_each(|_| upset(&mut payload[size / 2..], &mut self.random));

        self.seen += 1;
        self.struck += u64::from(is_lost || copies + overtakers + delay + upsets > 0);
        if !is_lost {
            self.last = self.last.max(now + Duration::from_millis(delay.into()));
            (0..=copies).for_each(|_| lane.push_behind(item.clone(), size, self.last, overtakers));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::impaired::Impairment;

    const SENT: u8 = 100;

    /// What arrives of datagrams that hold their number twice, and at which millisecond, if all are sent at once.
    fn arrivals(mutation: Mutation, seed: u64) -> Vec<(u128, Vec<u8>)> {
        let (start, (mut lane, _)) = (SystemTime::UNIX_EPOCH, Lane::pair::<()>(Impairment::default(), seed));
        let [mut saboteur, _] = Saboteur::pair(&Faults { mutations: vec![mutation], spans: [50; 2] }, seed);
        (0..SENT).for_each(|number| saboteur.pass(vec![number; 2], |bytes| bytes, start, &mut lane));
        let arrived = std::iter::from_fn(|| lane.pop(start + Duration::from_secs(10)));
        arrived.map(|(due, bytes)| (due.duration_since(start).unwrap().as_millis(), bytes)).collect()
    }

    fn numbers(mutation: Mutation, seed: u64) -> Vec<u8> {
        arrivals(mutation, seed).iter().map(|(_, bytes)| bytes[0]).collect()
    }

    #[test]
    fn a_burst_takes_so_many_in_a_row_at_a_place_that_the_seed_chooses() {
        let burst = Operator::Remove(5).at(When::Once);
        let lost = |seed| Vec::from_iter((0..SENT).filter(|number| !numbers(burst, seed).contains(number)));
        let first = lost(1);
        assert_eq!(first, Vec::from_iter(first[0]..first[0] + 5));
        assert!(first == lost(1) && (2..6).any(|seed| lost(seed) != first));
    }

    #[test]
    fn repeats_and_reordering_and_delays_reach_their_bounds_and_lose_nothing() {
        let repeated = numbers(Operator::Repeat(2).at(When::Always), 1);
        let counts = Vec::from_iter((0..SENT).map(|number| repeated.iter().filter(|other| **other == number).count()));
        assert_eq!((&counts[..2], counts.iter().min(), counts.iter().max()), (&[1, 1][..], Some(&1), Some(&3)));

        let shuffled = numbers(Operator::Permute(3).at(When::Always), 1);
        let overtakers = |at: usize| shuffled[..at].iter().filter(|earlier| **earlier > shuffled[at]).count();
        assert_eq!((shuffled.len(), (0..90).map(overtakers).max()), (SENT.into(), Some(3)));

        let delayed = arrivals(Operator::Delay(20).at(When::Always), 1);
        assert!(delayed.iter().map(|(_, bytes)| bytes[0]).eq(0..SENT));
        assert_eq!(delayed.last().map(|(time, _)| *time), Some(20));
    }

    #[test]
    fn upsets_invert_so_many_bits_in_the_second_halves() {
        let arrived = arrivals(Operator::Upsets(4).at(When::Always), 1);
        assert!(arrived.iter().map(|(_, bytes)| bytes[0]).eq(0..SENT));
        assert_eq!(arrived.iter().map(|(_, bytes)| (bytes[0] ^ bytes[1]).count_ones()).sum::<u32>(), 4);
    }
}
