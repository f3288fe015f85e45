//! The packets that no keys protect, and those that belong to no connection.

use std::time::Duration;

use margay_models::{Event, Side};

use super::Decoder;
use crate::Io;
use crate::quic::Level;
use crate::quic::Version;
use crate::quic::header::{Header, LongKind};
use crate::quic::keys::{TAG_SIZE, retry_tag};
use crate::wire::Reader;

/// How many stateless reset tokens of each side are kept.
const MAX_TOKENS: usize = 1024;
const MAX_TICKETS: usize = 32;
/// How many versions in a list are reported.
pub(super) const MAX_LISTED: usize = 64;

/// What outlives a connection.
#[derive(Default)]
pub(super) struct Memory {
    tokens: [rustc_hash::FxHashSet<[u8; 16]>; 2],
    /// The length of each side's first connection ID.
    pub cid_lengths: [Option<usize>; 2],
    /// For each session ticket, what hides its age, and when it came.
    pub tickets: rustc_hash::FxHashMap<Vec<u8>, (u32, Duration)>,
}

impl Memory {
    pub fn keep_ticket(&mut self, ticket: &[u8], age_add: u32, now: Duration) {
        if self.tickets.len() < MAX_TICKETS {
            self.tickets.insert(ticket.to_vec(), (age_add, now));
        }
    }

    pub fn keep_token(&mut self, issuer: Side, token: &[u8]) {
        let tokens = &mut self.tokens[issuer as usize];
        // Zeros also fill datagrams up.
        tokens.extend(<[u8; 16]>::try_from(token).ok().filter(|token| *token != [0; 16] && tokens.len() < MAX_TOKENS));
    }
}

impl Decoder {
    /// The event for a whole datagram that is a stateless reset, or that calls for one.
    pub(super) fn outsider(&self, from: Side, datagram: &[u8], io: &mut Io) -> Option<Event> {
        let (words, size, long) = (&self.words, datagram.len() as u64, u64::from(datagram.first()? >> 7));
        let tail = datagram[1..].last_chunk::<16>();
        let unopened = self.client_dcids.is_empty();
        let (dcid, is_stray) = match Header::parse(datagram) {
            Some(Header::Long { dcid, kind, .. }) => {
                (dcid, matches!(kind, LongKind::Protected { level: Level::Handshake, .. }))
            }
            _ => (
                &datagram[1..datagram.len().min(1 + self.memory.cid_lengths[from.other() as usize].unwrap_or(8))],
                long == 0,
            ),
        };
        if tail.is_some_and(|tail| self.memory.tokens[from as usize].contains(tail))
            || unopened && from == Side::Server && long == 0
        {
            let (w, token) = (&words.stateless_reset, io.blobs.intern(tail.map_or(&[], |tail| tail)));
            let fields = [(w.token, token), (w.size, size), (w.long_header, long), (w.dcid, io.blobs.intern(dcid))];
            return Some(words.event(w.kind, from, fields));
        }
        let w = &words.stray_packet;
        (is_stray && unopened && from == Side::Client).then(|| {
            words.event(w.kind, from, [(w.dcid, io.blobs.intern(dcid)), (w.size, size), (w.long_header, long)])
        })
    }

    /// Reports a packet that is a whole datagram.
    pub(super) fn unprotected(&self, from: Side, packet: &[u8], ids: [&[u8]; 2], kind: LongKind, io: &mut Io) {
        let (words, [dcid, scid]) = (&self.words, ids.map(|id| io.blobs.intern(id)));
        let bits = u64::from(packet[0] & 0x7f);
        match kind {
            LongKind::VersionNegotiation { list } => {
                let w = &words.version_negotiation;
                let (size, first) = (list.len() as u64, Reader(list).uint(4).unwrap_or(0));
                let fields = [(w.dcid, dcid), (w.scid, scid), (w.list_size, size), (w.bits, bits), (w.first, first)];
                io.events.push(words.event(w.kind, from, fields));
                let (w, versions) = (&words.listed_version, Reader(list).uints(4).take(MAX_LISTED));
                io.events.extend(versions.map(|version| words.event(w.kind, from, [(w.version, version)])));
            }
            LongKind::UnknownVersion(version) => {
                let (w, size) = (&words.unknown_version, packet.len() as u64);
                let fields =
                    [(w.version, version), (w.dcid, dcid), (w.scid, scid), (w.datagram_size, size), (w.bits, bits)];
                io.events.push(words.event(w.kind, from, fields));
            }
            LongKind::Retry { version, token, tag } => {
                let body = &packet[..packet.len() - TAG_SIZE];
                let valid = self.client_dcids.iter().any(|dcid| retry_tag(version, dcid, body) == tag).into();
                let (w, token) = (&words.retry, io.blobs.intern(token));
                let fields = [
                    (w.dcid, dcid),
                    (w.scid, scid),
                    (w.token, token),
                    (w.tag_valid, valid),
                    (w.bits, bits & 0x0f),
                    (w.version, version.number()),
                ];
                io.events.push(words.event(w.kind, from, fields));
            }
            LongKind::Protected { .. } => {}
        }
    }

    /// For the last connection ID that the client wrote to before it had the server's own.
    pub(in crate::quic) fn tag_for_retry(&self, version: Version, retry: &[u8]) -> [u8; TAG_SIZE] {
        let own = self.senders[Side::Server as usize].scid.as_ref();
        let dcid = self.client_dcids.iter().rfind(|dcid| Some(*dcid) != own);
        retry_tag(version, dcid.map_or(&[], Vec::as_slice), retry)
    }
}
