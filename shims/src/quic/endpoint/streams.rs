//! What this side has put on its streams, and how it cuts that into STREAM frames.

use margay_models::Side;
use margay_models::tree::IntWire;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::Endpoint;
use super::draft::Draft;
use crate::Refusal;
use crate::quic::Level;
use crate::quic::application::{Protocol, RESERVED};
use crate::wire::{Writer, padded_slice};

/// Leaves room in a full-size datagram for any header.
const MAX_PIECE: usize = 1000;

#[derive(Default)]
pub(super) struct Streams {
    outgoing: FxHashMap<u64, Outgoing>,
    /// How many streams there are, by the two low bits of their ID.
    opened: [u64; 4],
    /// The largest piece, and the order of the pieces.
    split: Option<(usize, Order)>,
    /// This side has ended a response.
    pub has_served: bool,
}

#[derive(Default)]
pub(super) struct Outgoing {
    /// How far frames have gone out, and whether they have fixed the final size.
    pub highest: u64,
    pub fixed: bool,
    /// What HTTP/3 has written on it, if anything.
    composed: Option<Vec<u8>>,
}

/// In the order of the model's `enum Order`.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Forwards,
    Backwards,
    Shuffled,
}

impl Streams {
    pub fn get(&mut self, id: u64) -> &mut Outgoing {
        self.outgoing.entry(id).or_default()
    }

    pub fn open(&mut self, id: u64) {
        let opened = &mut self.opened[id as usize % 4];
        *opened = (id / 4 + 1).max(*opened);
    }

    /// The first unused ID with these two low bits.
    pub fn next(&self, kind: u64) -> u64 {
        self.opened[kind as usize] * 4 + kind
    }

    fn composed(&self, id: u64) -> Option<&[u8]> {
        self.outgoing.get(&id)?.composed.as_deref()
    }

    pub fn is_composed(&self, id: u64) -> bool {
        self.composed(id).is_some()
    }

    pub fn split(&mut self, size: u64, order: u64) {
        let order = [Order::Forwards, Order::Backwards, Order::Shuffled][order as usize % 3];
        self.split = (size > 0).then_some((MAX_PIECE.min(size as usize), order));
    }

    /// Where each piece of a write starts and ends, in the order of sending. The same write is always cut alike.
    fn cuts(&self, length: usize, seed: u64) -> Vec<(usize, usize)> {
        let (size, order) = self.split.unwrap_or((MAX_PIECE, Order::Forwards));
        let (mut rng, mut cuts, mut start) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new(), 0);
        while start < length || cuts.is_empty() {
            let end = length.min(start + if order == Order::Shuffled { rng.random_range(1..=size) } else { size });
            cuts.push((std::mem::replace(&mut start, end), end));
        }
        match order {
            Order::Forwards => {}
            Order::Backwards => cuts.reverse(),
            Order::Shuffled => cuts.shuffle(&mut rng),
        }
        cuts
    }
}

impl Endpoint {
    pub(super) fn request(&mut self) -> Result<(), Refusal> {
        self.need_keys(Level::OneRtt)?;
        if self.protocol() == Protocol::Other {
            return Err(Refusal("a request can be sent only in h3 and hq-interop".into()));
        }
        let id = self.streams.next(self.side as u64);
        self.streams.open(id);
        self.outbox.push_ordered(self.stream_draft(id, 0, self.settings.request.bytes(self.protocol()), true));
        Ok(())
    }

    /// Answers the client's first request.
    pub(super) fn respond(&mut self) -> Result<(), Refusal> {
        self.need_keys(Level::OneRtt)?;
        let response = self.protocol().response();
        self.compose(0, &response, true).into_iter().for_each(|draft| self.outbox.push_ordered(draft));
        Ok(())
    }

    /// What a stream holds at these offsets. Past the end of what it has to say, that is zeros.
    pub(super) fn stream_slice(&self, id: u64, offset: u64, length: u64) -> Vec<u8> {
        let usual = if id & 2 == 0 { self.settings.request.bytes(self.protocol()) } else { &[RESERVED as u8] };
        padded_slice(self.streams.composed(id).unwrap_or(usual), offset, length)
    }

    pub(super) fn stream_draft(&self, id: u64, offset: u64, data: &[u8], fin: bool) -> Draft {
        let mut body = Vec::new();
        body.varint(id);
        if offset > 0 {
            body.varint(offset);
        }
        body.prefixed(data, IntWire::Varint);
        let tag = 0x0a | u8::from(offset > 0) << 2 | u8::from(fin);
        let frame = [vec![tag], self.sized(body, 2 + usize::from(offset > 0))].concat();
        Draft { stream: Some(id), ..Draft::reliable(Level::OneRtt, frame) }
    }

    /// Adds to a stream, and returns the packets that carry the addition.
    pub(super) fn compose(&mut self, id: u64, data: &[u8], fin: bool) -> Vec<Draft> {
        self.streams.open(id);
        self.streams.has_served |= fin && self.side == Side::Server && id.is_multiple_of(4);
        let content = self.streams.get(id).composed.get_or_insert_default();
        let offset = content.len() as u64;
        content.extend(data);
        let draft = |(start, end): (usize, usize)| Draft {
            insistent: true,
            ..self.stream_draft(id, offset + start as u64, &data[start..end], fin && end == data.len())
        };
        self.streams.cuts(data.len(), id << 32 ^ offset << 16 ^ data.len() as u64).into_iter().map(draft).collect()
    }
}
