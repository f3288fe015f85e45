//! Whether a capture holds all that a sender can have known when it sent a packet.

use margay_models::tree::EventId;
use margay_models::{Basis, Event, Side};

use super::Observer;
use crate::quic::Level;

/// The packet number space in which anything can happen.
const APPLICATION: usize = 2;

/// About one packet.
pub struct Doubt {
    from: Side,
    space: usize,
    /// `None` for a packet that has none.
    number: Option<u64>,
    /// The sender knew of no packet of its peer's in this space from this number on.
    horizon: Option<u64>,
    is_exact: bool,
    /// It is a Retry, which only the capture may have damaged, and the client has not yet shown that it dropped it.
    may_be_taken: bool,
    /// Which flights of the handshake had been seen before the packet.
    flights: [[bool; 2]; 2],
}

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    Impossible,
    /// Later packets may yet show that none is missing.
    Pending,
    Whole,
}

impl Doubt {
    /// Whether no other packet can change what this one shows.
    pub fn is_beyond_question(&self, basis: &Basis) -> bool {
        self.is_exact || basis.is_empty() && !self.may_be_taken
    }
}

impl Observer {
    /// `packet` is one of the runs of [`Observer::packets`].
    pub fn doubt(&self, packet: &[Event]) -> Doubt {
        let (from, place) = (packet[0].from, self.place(packet));
        let horizon = self.is_opening(packet).then_some(0);
        let (space, number) = place.map_or((0, None), |(space, number)| (space, Some(number)));
        let may_be_taken = packet[0].kind == self.words.retry.kind;
        let mut doubt =
            Doubt { from, space, number, horizon, is_exact: self.is_exact, may_be_taken, flights: self.flights };
        self.may_have_known(&mut doubt, packet);
        doubt
    }

    /// Whether it is an Initial of a client that has not heard the server, and so writes to the ID that it chose itself.
    fn is_opening(&self, packet: &[Event]) -> bool {
        let (first, opening) = (&packet[0], &self.opening);
        let is_chosen = |dcid| opening.server != Some(dcid) && opening.first.is_some_and(|(_, chosen)| chosen == dcid);
        (first.kind, first.from) == (self.words.initial_packet.kind, Side::Client)
            && is_chosen(first.fields[self.words.packet.dcid])
    }

    fn place(&self, packet: &[Event]) -> Option<(usize, u64)> {
        let (w, first) = (&self.words.packet, &packet[0]);
        let place = || (Level::from_value(first.fields[w.level]).space(), first.fields[w.number]);
        self.words.is_a(first, w.kind).then(place)
    }

    /// Takes note of a later packet, and says whether it is one of the peer's that may in truth have come first.
    pub fn may_have_known(&self, doubt: &mut Doubt, packet: &[Event]) -> bool {
        let (words, is_peers) = (&self.words, packet[0].from != doubt.from);
        let Some((space, number)) = self.place(packet) else { return is_peers && doubt.horizon.is_none() };
        let is_initial = (packet[0].kind, packet[0].from) == (words.initial_packet.kind, Side::Client);
        doubt.may_be_taken &= !is_initial || packet[0].fields[words.initial_packet.token] != 0;
        if space != doubt.space {
            return is_peers && space < doubt.space;
        }
        let largest =
            packet.iter().filter(|event| event.kind == words.ack.kind).map(|ack| ack.fields[words.ack.largest]);
        let horizon = match (is_peers, largest.max()) {
            (true, largest) if largest >= doubt.number && largest.is_some() => Some(number),
            (false, Some(largest)) if Some(number) >= doubt.number => Some(largest + 1),
            _ => None,
        };
        doubt.horizon = doubt.horizon.into_iter().chain(horizon).min();
        is_peers && doubt.horizon.is_none_or(|horizon| number < horizon)
    }

    /// Whether the capture lacks none of these events that came before the doubted packet.
    pub fn proof(&self, doubt: &Doubt, basis: &Basis) -> Proof {
        if doubt.is_exact || basis.is_empty() {
            return pending_unless(doubt.is_beyond_question(basis));
        }
        if self.is_astray || doubt.number.is_none() && doubt.from == Side::Client {
            return Proof::Impossible;
        }
        let needs_retry = basis.contains(&(self.words.retry.kind, Side::Server));
        let opening = pending_unless(!(needs_retry && self.opening.may_follow_retry || doubt.may_be_taken));
        let sides = Side::BOTH.into_iter().flat_map(|side| {
            let last =
                basis.iter().filter(|(_, from)| *from == side).map(|(kind, _)| self.last_space(*kind, side)).max();
            let spaces = (0..=doubt.space).filter(move |space| Some(*space) <= last);
            spaces.map(move |space| self.proof_in(doubt, side, space, last == Some(APPLICATION)))
        });
        sides.fold(opening, Proof::min)
    }

    /// `needs_all` is whether more than the handshake's messages matter.
    fn proof_in(&self, doubt: &Doubt, side: Side, space: usize, needs_all: bool) -> Proof {
        let [had_flight, has_flight] =
            [doubt.flights, self.flights].map(|all| all[side as usize].get(space) == Some(&true));
        match (space < doubt.space, side == doubt.from) {
            (true, true) if !had_flight => return Proof::Impossible,
            (true, _) => return pending_unless(has_flight),
            (false, is_own) if had_flight && (is_own || !needs_all) => return Proof::Whole,
            _ => {}
        }
        let (is_spoilt, numbers) = (self.gaps.space(space).is_spoilt, self.gaps.space(space).of(side));
        match doubt.number {
            _ if is_spoilt => Proof::Impossible,
            // Only the packets that open a connection come before one that has no number.
            None => pending_unless(side == doubt.from),
            Some(number) if side == doubt.from && numbers.is_disordered(number) => Proof::Impossible,
            Some(number) if side == doubt.from => pending_unless(numbers.are_whole_below(number)),
            Some(_) => {
                pending_unless(doubt.horizon.or(numbers.closed_in).is_some_and(|end| numbers.are_whole_below(end)))
            }
        }
    }

    /// The last space in which the side can send such an event.
    fn last_space(&self, kind: EventId, side: Side) -> usize {
        let w = &self.words;
        let unprotected = [w.retry.kind, w.version_negotiation.kind, w.listed_version.kind, w.unknown_version.kind];
        let hellos = [w.initial_packet.kind, w.client_hello.kind, w.server_hello.kind];
        let extensions =
            [w.parameters_end.kind, w.available_version.kind, w.encrypted_extensions.kind, w.negotiated.kind];
        match kind {
            _ if unprotected.contains(&kind) || hellos.contains(&kind) => 0,
            _ if extensions.contains(&kind) || w.model.is_a(kind, w.parameter.kind) => side as usize,
            _ if kind == w.handshake_packet.kind => 1,
            _ => APPLICATION,
        }
    }
}

fn pending_unless(is_whole: bool) -> Proof {
    if is_whole { Proof::Whole } else { Proof::Pending }
}
