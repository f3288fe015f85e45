//! Drafts to datagrams, and the timer that sends them again.

use std::time::Duration;

use margay_models::{Blobs, Event, Side};

use super::Endpoint;
use super::chores::Chore;
use super::draft::{Damage, Draft};
use super::handshake::HANDSHAKE_DONE;
use crate::quic::header::Packet;
use crate::quic::{FULL_SIZE, Level};
use crate::{Datagram, Io, Route};

const CERTIFICATE: u64 = 11;
/// After the connection ID: one byte less than a packet number and a sample need.
const RUNT_SIZE: usize = 19;
/// A datagram this much longer than a connection ID of ours can be answered with a stateless reset.
const RESET_ROOM: usize = 22;

impl Endpoint {
    pub(super) fn retransmission_time(&self) -> Option<Duration> {
        let paused = self.is_over()
            || self.awaits_allowance()
            || self.progress.holds_retry()
            || !self.chores.does(Chore::Retransmitting);
        self.outbox
            .deadline(self.side == Side::Client && self.awaited_in_handshake().is_some())
            .filter(|_| !paused && self.ending.is_none())
    }

    /// Whether a server would go past the amplification limit with another datagram.
    fn awaits_allowance(&self) -> bool {
        let [received, sent] = self.bytes;
        self.side == Side::Server && !self.progress.has_left(Level::Initial) && sent + FULL_SIZE > 3 * received
    }

    pub(super) fn next_datagram(&mut self, io: &mut Io) -> Option<Datagram> {
        if self.ending.is_some() {
            return None;
        }
        if self.retransmission_time().is_some_and(|time| time <= io.now) {
            // A server that has the Finished no longer acknowledges it, and may be slow to repeat a HANDSHAKE_DONE.
            let is_stalled = self.outbox.has_timed_out_twice() && self.awaited_in_handshake() == Some(HANDSHAKE_DONE);
            if is_stalled || !self.outbox.has_unacknowledged(self.progress.confirmed) {
                self.probe();
            }
            self.outbox.time_out(io.now);
        }
        if let Some(datagram) = self.released.pop_front() {
            return Some(datagram);
        }
        loop {
            let mut draft = match self.awaits_allowance() {
                true => self.outbox.pop_ordered(),
                false => self.next_ack().or_else(|| self.outbox.pop()),
            }?;
            if draft.level == Level::ZeroRtt && !draft.sendings.is_empty() && self.progress.past_early_data {
                draft.level = Level::OneRtt;
            }
            let obsolete = !draft.ordered && (self.is_over() || self.progress.has_left(draft.level));
            let (held, is_own) = (draft.form.held, draft.ordered || draft.reliable && !self.progress.confirmed);
            let Some(datagram) = (!obsolete).then(|| self.build(draft, io.now)).flatten() else { continue };
            if is_own {
                self.last_own.clone_from(&datagram.bytes);
            }
            let first = io.events.len();
            self.digest(self.side, &datagram, io);
            io.events[first..].iter_mut().for_each(|event| self.confess(event, held, io.blobs));
            if !held {
                return Some(datagram);
            }
            self.held.push(datagram);
        }
    }

    /// Adds to an event of this side's what its bytes do not show.
    fn confess(&self, event: &mut Event, held: bool, blobs: &Blobs) {
        let words = &self.words;
        if held && words.is_a(event, words.packet.kind) {
            event.fields[words.packet.delayed] = 1;
        }
        if event.kind == words.initial_packet.kind {
            let token = blobs.get(event.fields[words.initial_packet.token]);
            event.fields[words.initial_packet.spoilt] = (self.spoilt_token.as_deref() == Some(token)).into();
        } else if event.kind == words.stream.kind {
            event.fields[words.stream.composed] = self.streams.is_composed(event.fields[words.stream.id]).into();
        } else if event.kind == words.tls_message.kind && event.fields[words.tls_message.r#type] == CERTIFICATE {
            event.fields[words.tls_message.discredited] = self.offer.identity.is_some().into();
        }
    }

    fn next_ack(&mut self) -> Option<Draft> {
        // The first Handshake packet ends the use of Initial ones, so an ACK there comes first and spares one here.
        let levels = [Level::Handshake, Level::Initial, Level::OneRtt];
        let levels = if self.side == Side::Client { levels } else { [Level::Initial, Level::Handshake, Level::OneRtt] };
        levels.into_iter().find_map(|level| {
            let ready = match level {
                Level::Handshake => !self.progress.holds_handshake(),
                Level::OneRtt => self.progress.confirmed,
                _ => self.side == Side::Client || self.tls.is_some(),
            };
            ready.then(|| self.chores.take_ack(level)).flatten().map(|frame| Draft::once(level, frame))
        })
    }

    /// `None` if there are no keys for it.
    fn build(&mut self, mut draft: Draft, now: Duration) -> Option<Datagram> {
        let route = Route { path: draft.form.path.unwrap_or(self.paths.route.path), ..self.paths.route };
        let leaders = std::mem::take(&mut draft.leaders);
        let must_fill = leaders.iter().chain([&draft]).any(|draft| draft.level == Level::Initial && !draft.form.raw);
        let size = draft.form.datagram_size.unwrap_or(if must_fill { FULL_SIZE } else { self.scid.len() + RESET_ROOM });
        let unpaddable = draft.frames.is_empty() || draft.form.raw;

        let mut bytes = Vec::new();
        for leader in leaders {
            bytes.extend(self.seal(leader, route.path, 0, now)?);
        }
        bytes.extend(self.seal(draft, route.path, size.saturating_sub(bytes.len()), now)?);
        if must_fill && unpaddable {
            // A packet with no frames cannot hold PADDING, so its datagram is filled after it.
            bytes.resize(size.max(bytes.len()), 0);
        }
        Some(Datagram { bytes, route })
    }

    fn seal(&mut self, draft: Draft, path: u8, least_size: usize, now: Duration) -> Option<Vec<u8>> {
        if draft.form.raw {
            return Some(draft.frames);
        }
        let (level, form) = (draft.level, &draft.form);
        let canary = form.canary.then(rand::random::<[u8; 8]>);
        let with_canary = canary.map(|data| [&draft.frames[..], &[0x1a], &data].concat());
        let number = form.old_number.unwrap_or(self.chores.next_number(level));
        let dcid = form.dcid.as_deref().unwrap_or(self.dcid_on(path)).to_vec();
        let version = form.version.unwrap_or(self.progress.version_at(level));
        let is_new = !self.decoder.has_seen(self.side, level, number);

        let keys = self.decoder.keys(self.side, level, version)?;
        let packet = Packet {
            version,
            level,
            fixed_bit: !form.cleared_fixed_bit,
            spin: form.spin,
            reserved: form.reserved,
            generation: form.generation.unwrap_or(keys.generation),
            dcid: &dcid,
            scid: form.scid.as_ref().unwrap_or(&self.scid),
            token: form.token.as_ref().unwrap_or(&self.token),
            length_size: if self.chores.does(Chore::ShorteningIntegers) { 2 } else { 8 },
            number,
            number_size: form.number_size.unwrap_or(4),
            frames: with_canary.as_ref().unwrap_or(&draft.frames),
            least_size,
        };
        let mut sealed = packet.seal(keys);
        match form.damage {
            Some(Damage::Tag) => *sealed.last_mut()? ^= 1,
            Some(Damage::Runt) => sealed.truncate(1 + dcid.len() + RUNT_SIZE),
            None => {}
        }
        self.chores.number_from(level, number + 1);
        self.outbox.sent(draft, is_new.then_some(number), canary, now);
        Some(sealed)
    }
}
