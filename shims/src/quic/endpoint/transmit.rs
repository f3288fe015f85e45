//! Drafts to datagrams, and the timer that sends them again.

use std::time::Duration;

use margay_models::Side;

use super::Endpoint;
use super::chores::Chore;
use super::outbox::{Damage, Draft, Form};
use crate::quic::header::Packet;
use crate::quic::{FULL_SIZE, Level};

/// After the connection ID: one byte less than a packet number and a sample need.
const RUNT_SIZE: usize = 19;

impl Endpoint {
    pub(super) fn retransmission_time(&self) -> Option<Duration> {
        let active = self.ending.is_none() && !self.has_closed && self.chores.does(Chore::Retransmitting);
        self.outbox.deadline(self.awaited_in_handshake().is_some()).filter(|_| active)
    }

    pub(super) fn next_datagram(&mut self, now: Duration) -> Option<Vec<u8>> {
        if self.ending.is_some() {
            return None;
        }
        if self.retransmission_time().is_some_and(|time| time <= now) {
            if !self.outbox.has_unacknowledged() {
                self.probe();
            }
            self.outbox.time_out(now);
        }
        loop {
            let draft = self.next_ack().or_else(|| self.outbox.pop())?;
            let obsolete = !draft.ordered && (self.has_closed || self.progress.has_left(draft.level));
            if let Some(datagram) = (!obsolete).then(|| self.build(draft, now)).flatten() {
                return Some(datagram);
            }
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
                _ => true,
            };
            ready.then(|| self.chores.take_ack(level)).flatten().map(|frame| Draft::once(level, frame))
        })
    }

    /// `None` if there are no keys for it.
    fn build(&mut self, draft: Draft, now: Duration) -> Option<Vec<u8>> {
        let form = &draft.form;
        if form.raw {
            return Some(draft.frames);
        }
        let mut datagram = match form.coalesced {
            true => self.seal(Level::Initial, &[0x01], &Form::default(), 0)?.0,
            false => Vec::new(),
        };
        let canary = form.canary.then(rand::random::<[u8; 8]>);
        let frames = canary.map_or_else(|| draft.frames.clone(), |data| [&draft.frames[..], &[0x1a], &data].concat());
        let must_fill = draft.level == Level::Initial || form.coalesced;
        let size = form.datagram_size.unwrap_or(if must_fill { FULL_SIZE } else { 0 });

        let (mut packet, number) = self.seal(draft.level, &frames, form, size.saturating_sub(datagram.len()))?;
        match form.damage {
            Some(Damage::Tag) => *packet.last_mut()? ^= 1,
            Some(Damage::Runt) => packet.truncate(1 + self.dcid.len() + RUNT_SIZE),
            None => {}
        }
        datagram.append(&mut packet);
        if must_fill && frames.is_empty() {
            // A packet with no frames cannot hold PADDING, so its datagram is filled after it.
            datagram.resize(size.max(datagram.len()), 0);
        }
        let fresh = form.old_number.is_none().then_some(number);
        self.outbox.sent(draft, fresh, canary, now);
        Some(datagram)
    }

    fn seal(&mut self, level: Level, frames: &[u8], form: &Form, least_size: usize) -> Option<(Vec<u8>, u64)> {
        let number = form.old_number.unwrap_or(self.chores.next_number(level));
        let packet = Packet {
            level,
            fixed_bit: !form.cleared_fixed_bit,
            reserved: form.reserved,
            dcid: form.dcid.as_ref().unwrap_or(&self.dcid),
            scid: form.scid.as_ref().unwrap_or(&self.scid),
            token: form.token.as_ref().unwrap_or(&self.token),
            number,
            number_size: form.number_size.unwrap_or(4),
            frames,
            least_size,
        };
        let sealed = packet.seal(self.decoder.keys(self.side, level)?);
        self.chores.number_from(level, number + 1);
        Some((sealed, number))
    }
}
