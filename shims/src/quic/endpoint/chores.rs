//! What any endpoint must do to keep a connection going.

use std::collections::BTreeMap;
use std::time::Duration;

use margay_models::{Blobs, Event};
use rangemap::RangeSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Endpoint;
use super::draft::Draft;
use super::streams::Outgoing;
use crate::Ending;
use crate::quic::{FULL_SIZE, Level};
use crate::wire::Writer;

/// How many of the latest ranges an ACK frame holds.
const MAX_ACK_RANGES: usize = 32;
/// No limit is raised past this, so that a case does not download all of a large response.
const MAX_GRANT: u64 = 4 << 20;
/// Each answer takes a datagram, and each acknowledgment a look at all that are outstanding, so no more may pile up.
const MAX_BACKLOG: usize = 256;
const MAX_VARINT: u64 = (1 << 62) - 1;

/// In the order of the model's `enum Chore`.
#[derive(Clone, Copy)]
pub(super) enum Chore {
    Acknowledging,
    Retransmitting,
    GrantingCredit,
    RetiringIds,
    AnsweringChallenges,
    ResettingStreams,
    ReportingEcn,
    ChangingIds,
    FollowingRetries,
    ShorteningIntegers,
    OpeningControl,
    AcknowledgingSections,
    AcknowledgingInserts,
    Confirming,
}

#[derive(Default)]
pub(super) struct Chores {
    /// One bit for each chore that is switched off.
    stopped: u64,
    spaces: [Space; 3],
    /// How many more ack-eliciting packets are to count as lost.
    pub overlooking: u64,
    /// The peer's active connection IDs by sequence number, and the numbers that this side has retired.
    peer_ids: BTreeMap<u64, Vec<u8>>,
    retired: FxHashSet<u64>,
    retire_below: u64,
    /// The peer has had an ID retired since the stimulus began, and may rightly answer a datagram for it with a reset.
    pub has_outdated_stimulus: bool,
    connection: Credit,
    /// The credit that a stream starts with, by the two low bits of its ID.
    windows: [u64; 4],
    incoming: FxHashMap<u64, Credit>,
}

#[derive(Default)]
struct Space {
    next_number: u64,
    received: RangeSet<u64>,
    owes_ack: bool,
    /// How many packets came with each ECN codepoint.
    marks: [u64; 4],
}

#[derive(Default)]
struct Credit {
    used: u64,
    limit: u64,
    window: u64,
}

impl Credit {
    fn new(window: u64) -> Credit {
        Credit { used: 0, limit: window, window }
    }

    /// A higher limit, once half of the window is used.
    fn top_up(&mut self) -> Option<u64> {
        let limit = self.used.saturating_add(self.window).min(MAX_GRANT);
        (limit > self.limit.saturating_add(self.window / 2)).then(|| {
            self.limit = limit;
            limit
        })
    }
}

/// A frame that holds nothing but variable-length integers.
fn integers<const N: usize>(values: [u64; N]) -> Vec<u8> {
    let mut frame = Vec::new();
    values.into_iter().for_each(|value| frame.varint(value));
    frame
}

impl Chores {
    pub fn switch(&mut self, chore: u64, on: bool) {
        let bit = 1 << (chore % 64);
        self.stopped = if on { self.stopped & !bit } else { self.stopped | bit };
    }

    pub fn does(&self, chore: Chore) -> bool {
        self.stopped >> chore as u64 & 1 == 0
    }

    pub fn next_number(&self, level: Level) -> u64 {
        self.spaces[level.space()].next_number
    }

    /// Skips ahead to `number`, if it is ahead.
    pub fn number_from(&mut self, level: Level, number: u64) {
        let next = &mut self.spaces[level.space()].next_number;
        *next = number.max(*next);
    }

    /// How many bytes the peer has sent on all streams, with each counted once.
    pub fn stream_bytes(&self) -> u64 {
        self.connection.used
    }

    pub fn forget_received(&mut self, level: Level) {
        self.spaces[level.space()].received.clear();
    }

    pub fn add_peer_id(&mut self, sequence: u64, cid: &[u8]) {
        if !self.retired.contains(&sequence) {
            self.peer_ids.entry(sequence).or_insert_with(|| cid.to_vec());
        }
    }

    pub fn peer_ids(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.peer_ids.values()
    }

    pub fn is_peer_id(&self, cid: &[u8]) -> bool {
        self.peer_ids().any(|known| known == cid)
    }

    /// An ACK frame, if one is owed at this level.
    pub fn take_ack(&mut self, level: Level) -> Option<Vec<u8>> {
        let (does, reports) = (self.does(Chore::Acknowledging), self.does(Chore::ReportingEcn));
        let space = &mut self.spaces[level.space()];
        if !does || !std::mem::take(&mut space.owes_ack) {
            return None;
        }
        let ranges: Vec<_> = space.received.iter().rev().take(MAX_ACK_RANGES).collect();
        let first = ranges.first()?;
        let mut frame = integers([0x02, first.end - 1, 0, ranges.len() as u64 - 1, first.end - 1 - first.start]);
        for pair in ranges.windows(2) {
            frame.extend(integers([pair[0].start - pair[1].end - 1, pair[1].end - 1 - pair[1].start]));
        }
        let [_, ect1, ect0, ce] = space.marks;
        if reports && ect0 + ect1 + ce > 0 {
            frame[0] = 0x03;
            frame.extend(integers([ect0, ect1, ce]));
        }
        Some(frame)
    }
}

impl Endpoint {
    pub(super) fn do_chores(&mut self, event: &Event, blobs: &Blobs, now: Duration) {
        let words = &self.words;
        if words.is_a(event, words.frame.kind) && event.fields[words.frame.truncated] == 1 {
            return;
        }
        if event.from == self.side {
            self.note_own(event);
        } else if words.is_a(event, words.packet.kind) {
            self.note_packet(event);
        } else {
            self.answer(event, blobs, now);
        }
    }

    fn note_own(&mut self, event: &Event) {
        let (words, chores) = (&self.words, &mut self.chores);
        let (kind, field, side) = (event.kind, |index: usize| event.fields[index], self.side as usize);
        if kind == words.stream.kind || kind == words.reset_stream.kind {
            let (w, reset) = (&words.stream, kind == words.reset_stream.kind);
            let id = field(if reset { words.reset_stream.id } else { w.id });
            let Outgoing { highest, fixed, .. } = self.streams.get(id);
            *fixed |= reset || field(w.fin) == 1;
            if reset {
                self.outbox.forget(|draft| draft.stream == Some(id));
            } else {
                *highest = (field(w.offset) + field(w.length)).max(*highest);
            }
        } else if kind == words.retire_connection_id.kind {
            chores.retired.insert(field(words.retire_connection_id.sequence));
            let retired = chores.peer_ids.remove(&field(words.retire_connection_id.sequence));
            if let Some(next) = chores.peer_ids().next().filter(|_| retired.as_ref() == Some(&self.dcid)) {
                self.dcid = next.clone();
            }
        } else if kind == words.initial_max_data.kind {
            chores.connection = Credit::new(field(words.initial_max_data.value));
        } else if kind == words.initial_max_stream_data_bidi_local.kind {
            chores.windows[side] = field(words.initial_max_stream_data_bidi_local.value);
        } else if kind == words.initial_max_stream_data_bidi_remote.kind {
            chores.windows[1 - side] = field(words.initial_max_stream_data_bidi_remote.value);
        } else if kind == words.initial_max_stream_data_uni.kind {
            chores.windows[3 - side] = field(words.initial_max_stream_data_uni.value);
        } else if words.is_a(event, words.close.kind) {
            self.has_closed = true;
        }
        if let Some(id) = words.stream_of(event) {
            self.streams.open(id);
        }
    }

    fn note_packet(&mut self, packet: &Event) {
        let (w, field) = (&self.words.packet, |index: usize| packet.fields[index]);
        let level = Level::from_value(field(w.level));
        if level == Level::ZeroRtt && self.decoder.rejects_early_data {
            return;
        }
        let space = &mut self.chores.spaces[level.space()];
        if field(w.eliciting) == 1 && self.chores.overlooking > 0 {
            self.chores.overlooking -= 1;
        } else {
            space.received.insert(field(w.number)..field(w.number) + 1);
            space.owes_ack |= field(w.eliciting) == 1;
            space.marks[field(w.ecn) as usize % 4] += 1;
        }

        if level == Level::Handshake && self.progress.holds_handshake() {
            // A server with a long certificate needs more bytes from us before it may send the rest.
            self.chores.spaces[Level::Initial.space()].owes_ack |= self.awaited_in_handshake().is_some();
        }
        if level == Level::OneRtt {
            self.update_keys_for(field(self.words.short_packet.generation));
        }
    }

    /// Takes one step towards this generation of keys, if it is ahead, and returns the one reached.
    pub(super) fn update_keys_for(&mut self, generation: u64) -> Option<u64> {
        let keys = self.decoder.keys(self.side, Level::OneRtt, self.progress.version)?;
        if keys.generation < generation {
            keys.update();
        }
        Some(keys.generation)
    }

    fn answer(&mut self, event: &Event, blobs: &Blobs, now: Duration) {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        if let Some(range) = words.acknowledged_by(event) {
            self.outbox.acknowledged(Level::from_value(field(words.frame.level)).space(), range, now);
        } else if let Some((code, reason)) = words.close_of(event, self.protocol()) {
            let reason = String::from_utf8_lossy(blobs.get(reason)).into_owned();
            self.peer_closed = true;
            if !self.ignores_closes {
                self.ending.get_or_insert(Ending::Closed { code, reason });
            }
        } else if kind == words.stream.kind {
            self.grant_credit(field(words.stream.id), field(words.stream.offset) + field(words.stream.length));
        } else if kind == words.new_connection_id.kind {
            let w = &words.new_connection_id;
            self.chores.add_peer_id(field(w.sequence), blobs.get(field(w.cid)));
            self.retire_ids(field(w.retire_prior_to));
        } else if kind == words.preferred_address.kind {
            self.chores.add_peer_id(1, blobs.get(field(words.preferred_address.cid)));
        } else if kind == words.path_response.kind {
            self.outbox.echoed(blobs.get(field(words.path_response.data)));
        } else if kind == words.path_challenge.kind && self.chores.does(Chore::AnsweringChallenges) {
            let mut draft = Draft::once(Level::OneRtt, [&[0x1b], blobs.get(field(words.path_challenge.data))].concat());
            let path = field(words.frame.path) as u8;
            (draft.form.datagram_size, draft.form.path) = (Some(FULL_SIZE), Some(path));
            // A client that has moved soon stops listening to the first address.
            draft.form.canary = self.must_validate(path);
            self.react(draft);
        } else if kind == words.stop_sending.kind && self.chores.does(Chore::ResettingStreams) {
            let id = field(words.stop_sending.id);
            let Outgoing { highest, fixed, .. } = self.streams.get(id);
            if !std::mem::replace(fixed, true) {
                let frame = integers([0x04, id, field(words.stop_sending.code), MAX_VARINT.min(*highest)]);
                self.react(Draft::reliable(Level::OneRtt, frame));
            }
        }
    }

    fn grant_credit(&mut self, id: u64, end: u64) {
        let (does, chores) = (self.chores.does(Chore::GrantingCredit), &mut self.chores);
        let stream = chores.incoming.entry(id).or_insert_with(|| Credit::new(chores.windows[id as usize % 4]));
        chores.connection.used = chores.connection.used.saturating_add(end.saturating_sub(stream.used));
        stream.used = stream.used.max(end);
        if does {
            let for_stream = stream.top_up().map(|limit| integers([0x11, id, limit]));
            let for_connection = chores.connection.top_up().map(|limit| integers([0x10, limit]));
            for frame in for_stream.into_iter().chain(for_connection) {
                self.react(Draft::reliable(Level::OneRtt, frame));
            }
        }
    }

    fn retire_ids(&mut self, below: u64) {
        let chores = &mut self.chores;
        chores.retire_below = chores.retire_below.max(below);
        let Some((_, first_kept)) = chores.peer_ids.range(chores.retire_below..).next() else { return };
        if !chores.does(Chore::RetiringIds) {
            return;
        }
        if chores.peer_ids.range(..chores.retire_below).any(|(_, cid)| *cid == self.dcid) {
            self.dcid = first_kept.clone();
        }
        let kept = chores.peer_ids.split_off(&chores.retire_below);
        for sequence in std::mem::replace(&mut chores.peer_ids, kept).into_keys() {
            self.chores.retired.insert(sequence);
            self.chores.has_outdated_stimulus = true;
            self.react(Draft::reliable(Level::OneRtt, integers([0x19, sequence])));
        }
    }

    /// Queues what a frame from the peer calls for.
    pub(super) fn react(&mut self, draft: Draft) {
        if self.ending.is_some() {
            return;
        }
        match self.outbox.backlog() {
            ..MAX_BACKLOG => self.outbox.push(draft),
            _ => self.stick(format!("the {} called for more than {MAX_BACKLOG} answers at once", self.side.other())),
        }
    }
}
