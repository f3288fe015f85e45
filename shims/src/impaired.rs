//! One direction of a link that delays, reorders and loses datagrams, as its seed decides.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// A link that is this far behind, with this many datagrams on their way, drops the next.
const MAX_BACKLOG: Duration = Duration::from_millis(250);
const LEAST_BUFFER: usize = 64;
/// A datagram waits no longer than this for others to overtake it.
const MAX_HOLD: Duration = Duration::from_millis(20);
/// Those of UDP and IPv4.
const HEADERS: usize = 28;

/// Of each direction. The default is a perfect link.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Impairment {
    pub latency: Duration,
    /// Each datagram's latency is up to this much longer or shorter, so datagrams may overtake each other.
    pub jitter: Duration,
    /// From 0 to 1.
    pub loss: f64,
    /// In bits a second.
    pub bandwidth: Option<u64>,
}

pub struct Lane<T> {
    impairment: Impairment,
    random: StdRng,
    /// By when they are due, and then in their order.
    queue: BTreeMap<(SystemTime, u64), T>,
    count: u64,
    /// The keys of those that wait to be overtaken, each with how many more are to come first.
    held: Vec<((SystemTime, u64), u32)>,
    /// When the last one will have gone onto the link.
    busy_until: SystemTime,
}

impl<T> Lane<T> {
    /// One for each direction.
    pub fn pair<U>(impairment: Impairment, seed: u64) -> (Lane<T>, Lane<U>) {
        let mut seeds = StdRng::seed_from_u64(seed);
        (Lane::new(impairment, seeds.random()), Lane::new(impairment, seeds.random()))
    }

    fn new(impairment: Impairment, seed: u64) -> Lane<T> {
        let (random, busy_until) = (StdRng::seed_from_u64(seed), SystemTime::UNIX_EPOCH);
        Lane { impairment, random, queue: BTreeMap::new(), count: 0, held: Vec::new(), busy_until }
    }

    /// `size` is that of the UDP payload.
    pub fn push(&mut self, item: T, size: usize, now: SystemTime) {
        self.push_behind(item, size, now, 0);
    }

    /// Like `push`, and up to so many of the next ones overtake it.
    pub fn push_behind(&mut self, item: T, size: usize, now: SystemTime, overtakers: u32) {
        let Impairment { latency, jitter, loss, bandwidth } = self.impairment;
        let (is_lost, shift) = (self.random.random::<f64>() < loss, jitter.mul_f64(2.0 * self.random.random::<f64>()));
        if self.busy_until > now + MAX_BACKLOG && self.queue.len() >= LEAST_BUFFER {
            return;
        }
        let bits = 8 * (size + HEADERS) as u64;
        let sending = bandwidth.map_or(0, |rate| bits * 1_000_000_000 / rate.max(1));
        (self.busy_until, self.count) = (self.busy_until.max(now) + Duration::from_nanos(sending), self.count + 1);
        if is_lost {
            return;
        }
        let due = self.busy_until + (latency + shift).saturating_sub(jitter);
        let key = (if overtakers > 0 { due + MAX_HOLD } else { due }, self.count);
        self.queue.insert(key, item);
        self.held.iter_mut().for_each(|(_, awaited)| *awaited -= 1);
        for (key, _) in self.held.extract_if(.., |(_, awaited)| *awaited == 0) {
            self.count += 1;
            if let Some(item) = self.queue.remove(&key) {
                self.queue.insert((due.min(key.0), self.count), item);
            }
        }
        self.held.extend((overtakers > 0).then_some((key, overtakers)));
    }

    /// The next one that is due, with the time at which it was.
    pub fn pop(&mut self, now: SystemTime) -> Option<(SystemTime, T)> {
        let ((due, _), item) = self.queue.first_entry().filter(|first| first.key().0 <= now)?.remove_entry();
        Some((due, item))
    }

    /// How long until the next one is due, if any is on its way.
    pub fn wait(&self, now: SystemTime) -> Option<Duration> {
        self.queue.first_key_value().map(|((due, _), _)| due.duration_since(now).unwrap_or_default())
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which datagrams of 1,000 bytes in all arrive, with their numbers, if all are sent at once.
    fn arrivals(impairment: Impairment, seed: u64, count: u32) -> Vec<(u128, u32)> {
        let (start, (mut lane, _)) = (SystemTime::UNIX_EPOCH, Lane::pair::<()>(impairment, seed));
        (0..count).for_each(|number| lane.push(number, 1000 - HEADERS, start));
        let arrived = std::iter::from_fn(|| lane.pop(start + Duration::from_secs(1000)));
        arrived.map(|(due, number)| (due.duration_since(start).unwrap().as_millis(), number)).collect()
    }

    #[test]
    fn bandwidth_spaces_datagrams_out_and_drops_what_the_buffer_cannot_hold() {
        let link = Impairment { latency: Duration::from_millis(20), bandwidth: Some(800_000), ..Impairment::default() };
        let arrived = arrivals(link, 1, 1000);
        assert_eq!((&arrived[..3], arrived.len()), (&[(30, 0), (40, 1), (50, 2)][..], LEAST_BUFFER));
    }

    #[test]
    fn loss_and_jitter_keep_to_their_bounds_and_follow_the_seed() {
        let [latency, jitter] = [50, 10].map(Duration::from_millis);
        let link = Impairment { latency, jitter, loss: 0.1, bandwidth: None };
        let arrived = arrivals(link, 1, 10_000);
        assert!((8800..9200).contains(&arrived.len()) && !arrived.is_sorted_by_key(|(_, number)| *number));
        assert_eq!((arrived[0].0, arrived[arrived.len() - 1].0), (40, 59));
        assert!(arrived == arrivals(link, 1, 10_000) && arrived != arrivals(link, 2, 10_000));
    }
}
