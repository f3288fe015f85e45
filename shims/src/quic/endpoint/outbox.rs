//! What waits to be sent, what waits to be acknowledged, and what became of the stimulus.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::draft::Draft;
use crate::Uptake;
use crate::quic::Level;

/// How long to wait for an acknowledgment before any round trip is known, and the least wait after that.
const FIRST_TIMEOUT: Duration = Duration::from_millis(250);
const LEAST_TIMEOUT: Duration = Duration::from_millis(60);

#[derive(Default)]
pub(super) struct Outbox {
    queue: VecDeque<Draft>,
    /// Each with the time when it last went out.
    in_flight: Vec<(Draft, Duration)>,
    round_trip: Option<Duration>,
    /// How many timeouts have passed since the peer last showed that packets reach it.
    timeouts: u32,
    last_sent: Duration,
    /// How many more frames are to share a packet, and that packet so far.
    packing: (u64, Option<Draft>),
    /// The same for packets that are to share a datagram.
    coalescing: (u64, Vec<Draft>),
    /// How many more datagrams are to be held back.
    pub holding: u64,
    marking: bool,
    stimulus: Option<Stimulus>,
}

struct Stimulus {
    draft: Draft,
    /// The fresh numbers and the canaries that it has gone out with.
    numbers: Vec<u64>,
    canaries: Vec<[u8; 8]>,
    uptake: Uptake,
}

impl Outbox {
    pub fn push(&mut self, draft: Draft) {
        self.queue.push_back(draft);
    }

    pub fn pack(&mut self, frames: u64) {
        self.packing.0 = frames;
    }

    pub fn coalesce(&mut self, packets: u64) {
        self.coalescing.0 = packets;
    }

    /// Queues what a scenario asked for.
    pub fn push_ordered(&mut self, mut draft: Draft) {
        if let Some(earlier) = self.packing.1.take() {
            draft.frames.splice(..0, earlier.frames);
            draft.form.datagram_size = draft.form.datagram_size.max(earlier.form.datagram_size);
            (draft.reliable, draft.stream) = (draft.reliable && earlier.reliable, draft.stream.or(earlier.stream));
        }
        self.packing.0 = self.packing.0.saturating_sub(1);
        if self.packing.0 > 0 {
            self.packing.1 = Some(draft);
            return;
        }
        draft.ordered = true;
        draft.reliable &= draft.insistent || !self.marking;
        self.push_watched(draft);
    }

    /// Queues a draft that `coalesce` and `hold` apply to, and that is the stimulus if one is being sent.
    pub fn push_watched(&mut self, mut draft: Draft) {
        self.coalescing.0 = self.coalescing.0.saturating_sub(1);
        if self.coalescing.0 > 0 {
            return self.coalescing.1.push(draft);
        }
        draft.leaders.append(&mut self.coalescing.1);
        draft.form.held = self.holding > 0;
        self.holding = self.holding.saturating_sub(1);
        if self.marking { self.push_stimulus(draft) } else { self.push(draft) }
    }

    pub fn push_stimulus(&mut self, mut draft: Draft) {
        self.queue.iter_mut().for_each(|earlier| earlier.is_stimulus = false);
        draft.is_stimulus = true;
        let (numbers, canaries) = (Vec::new(), Vec::new());
        let mut again = draft.clone();
        again.form.held = false;
        self.stimulus = Some(Stimulus { draft: again, numbers, canaries, uptake: Uptake::Unknown });
        self.push(draft);
    }

    pub fn pop(&mut self) -> Option<Draft> {
        self.queue.pop_front()
    }

    pub fn pop_ordered(&mut self) -> Option<Draft> {
        self.queue.remove(self.queue.iter().position(|draft| draft.ordered)?)
    }

    pub fn sent(&mut self, mut draft: Draft, number: Option<u64>, canary: Option<[u8; 8]>, now: Duration) {
        if let Some(stimulus) = self.stimulus.as_mut().filter(|_| draft.is_stimulus) {
            stimulus.numbers.extend(number);
            stimulus.canaries.extend(canary);
        }
        self.last_sent = now;
        if draft.reliable {
            // A second sending goes the way of all other packets.
            (draft.form.path, draft.form.held) = (None, false);
            draft.sendings.extend(number.map(|number| (number, now)));
            self.in_flight.push((draft, now));
        }
    }

    pub fn acknowledged(&mut self, space: usize, range: RangeInclusive<u64>, now: Duration) {
        let sent_at = |draft: &Draft| {
            let covered = draft.sendings.iter().rfind(|(number, _)| range.contains(number));
            covered.filter(|_| draft.level.space() == space).map(|(_, sent)| *sent)
        };
        self.queue.retain(|draft| sent_at(draft).is_none());
        let delivered = self.in_flight.extract_if(.., |(draft, _)| sent_at(draft).is_some());
        if let Some(sent) = delivered.filter_map(|(draft, _)| sent_at(&draft)).max() {
            let sample = now.saturating_sub(sent);
            self.round_trip = Some(self.round_trip.map_or(sample, |smooth| (smooth * 3 + sample) / 4));
            self.timeouts = 0;
        }
        if let Some(stimulus) = self.stimulus.as_mut().filter(|stimulus| stimulus.draft.level.space() == space) {
            if stimulus.numbers.iter().any(|number| range.contains(number)) {
                stimulus.uptake = Uptake::Processed;
            } else if stimulus.numbers.last().is_some_and(|last| last < range.end()) {
                stimulus.uptake = stimulus.uptake.max(Uptake::PassedOver);
            }
        }
    }

    /// Forgets the unacknowledged drafts that `obsolete` picks.
    pub fn forget(&mut self, obsolete: impl Fn(&Draft) -> bool) {
        self.in_flight.retain(|(draft, _)| !obsolete(draft));
        self.queue.retain(|draft| draft.sendings.is_empty() || !obsolete(draft));
    }

    pub fn clear(&mut self) {
        (self.packing, self.coalescing, self.holding) = Default::default();
        self.queue.clear();
        self.in_flight.clear();
    }

    /// How many of the endpoint's own drafts are not yet sent, or not yet acknowledged.
    pub fn backlog(&self) -> usize {
        self.drafts().filter(|draft| !draft.ordered).count()
    }

    /// Until the handshake is confirmed, 0-RTT packets do not count: a server need not acknowledge them yet, or at all.
    pub fn has_unacknowledged(&self, confirmed: bool) -> bool {
        self.drafts().any(|draft| draft.reliable && (confirmed || draft.level != Level::ZeroRtt))
    }

    fn drafts(&self) -> impl Iterator<Item = &Draft> {
        self.queue.iter().chain(self.in_flight.iter().map(|(draft, _)| draft))
    }

    /// When to send again. With `probing` there is such a time even if nothing is in flight.
    pub fn deadline(&self, probing: bool) -> Option<Duration> {
        let since = self.in_flight.first().map(|(_, sent)| *sent).or(probing.then_some(self.last_sent))?;
        let timeout = self.round_trip.map_or(FIRST_TIMEOUT, |round_trip| LEAST_TIMEOUT.max(round_trip * 3));
        Some(since + timeout * (1 << self.timeouts.min(3)))
    }

    pub fn has_timed_out_twice(&self) -> bool {
        self.timeouts >= 2
    }

    pub fn time_out(&mut self, now: Duration) {
        (self.timeouts, self.last_sent) = (self.timeouts + 1, now);
        self.requeue();
    }

    /// The peer has shown without an acknowledgment that packets reach it.
    pub fn end_backoff(&mut self) {
        self.timeouts = 0;
    }

    pub fn requeue(&mut self) {
        self.queue.extend(self.in_flight.drain(..).map(|(draft, _)| draft));
    }

    /// Takes back the oldest draft that is unacknowledged.
    pub fn recall(&mut self) -> Option<Draft> {
        (!self.in_flight.is_empty()).then(|| self.in_flight.remove(0).0)
    }

    pub fn begin_stimulus(&mut self) {
        (self.marking, self.stimulus) = (true, None);
    }

    pub fn end_stimulus(&mut self) {
        self.marking = false;
    }

    /// Whether a stimulus has begun and not ended.
    pub fn is_marking(&self) -> bool {
        self.marking
    }

    pub fn has_stimulus(&self) -> bool {
        self.stimulus.is_some()
    }

    pub fn repeat_stimulus(&mut self) {
        self.queue.extend(self.stimulus.iter().map(|stimulus| stimulus.draft.clone()).filter(|draft| !draft.reliable));
    }

    pub fn uptake(&self) -> Uptake {
        self.stimulus.as_ref().map_or(Uptake::Unknown, |stimulus| stimulus.uptake)
    }

    pub fn echoed(&mut self, data: &[u8]) {
        if let Some(stimulus) = self.stimulus.as_mut().filter(|s| s.canaries.iter().any(|canary| canary == data)) {
            stimulus.uptake = Uptake::Processed;
        }
    }

    /// The peer sent a packet that needs no state, which answers a stimulus if `fits` says so.
    pub fn answered(&mut self, fits: impl Fn(&Draft) -> bool) {
        if let Some(stimulus) = self.stimulus.as_mut().filter(|stimulus| fits(&stimulus.draft)) {
            stimulus.uptake = stimulus.uptake.max(Uptake::Answered);
        }
    }
}
