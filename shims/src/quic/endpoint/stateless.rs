//! The datagrams that a scenario sends with no keys.

use margay_models::{Blobs, Event};

use super::draft::Draft;
use super::encode::{MAX_DATAGRAM, known_version};
use super::{Endpoint, random_bytes};
use crate::Refusal;
use crate::quic::header::{FIXED_BIT, RETRY, long_header, type_bits};
use crate::quic::{FULL_SIZE, Level};
use crate::wire::Writer;

impl Endpoint {
    pub(super) fn stateless_draft(&self, event: &Event, blobs: &Blobs) -> Result<Option<Draft>, Refusal> {
        let (words, field) = (&self.words, |index: usize| event.fields[index]);
        let (bytes, size) = (|index| blobs.get(field(index)), |index| field(index).min(MAX_DATAGRAM) as usize);
        let mut datagram;
        if event.kind == words.unknown_version.kind {
            let w = &words.unknown_version;
            datagram = long_header(field(w.bits) as u8, field(w.version), bytes(w.dcid), bytes(w.scid));
            // What follows reads as a version 1 Initial too, for servers that parse before they look at the version.
            datagram.push(0);
            fill_long(&mut datagram, size(w.datagram_size));
        } else if event.kind == words.version_negotiation.kind {
            let w = &words.version_negotiation;
            datagram = long_header(field(w.bits) as u8, 0, bytes(w.dcid), bytes(w.scid));
            let reserved = [0x1a, 0x2a, 0x3a, 0x4a].into_iter().cycle();
            let list = (field(w.first) as u32).to_be_bytes().into_iter().chain(reserved);
            datagram.extend(list.take(FULL_SIZE.min(size(w.list_size))));
        } else if event.kind == words.retry.kind {
            let (w, version) = (&words.retry, known_version(field(words.retry.version))?);
            let bits = FIXED_BIT | type_bits(version, RETRY) | field(w.bits) as u8 & 0x0f;
            datagram = long_header(bits, version.number(), bytes(w.dcid), bytes(w.scid));
            datagram.extend(bytes(w.token));
            let mut tag = self.decoder.tag_for_retry(version, &datagram);
            tag[0] ^= u8::from(field(w.tag_valid) == 0);
            datagram.extend(tag);
        } else if event.kind == words.stray_packet.kind {
            let w = &words.stray_packet;
            datagram = self.noise(field(w.long_header) == 1, bytes(w.dcid), size(w.size));
        } else if event.kind == words.stateless_reset.kind {
            let (w, token) = (&words.stateless_reset, bytes(words.stateless_reset.token));
            datagram = self.noise(field(w.long_header) == 1, bytes(w.dcid), size(w.size));
            datagram.truncate(datagram.len().saturating_sub(token.len()).max(1));
            datagram.extend(token);
        } else {
            return Ok(None);
        }
        Ok(Some(Draft::raw(datagram, None)))
    }

    /// What looks like a Handshake or 1-RTT packet of this size.
    fn noise(&self, long: bool, dcid: &[u8], size: usize) -> Vec<u8> {
        let mut datagram;
        if long {
            let version = self.progress.version;
            let bits = FIXED_BIT | type_bits(version, Level::Handshake as u8);
            datagram = long_header(bits, version.number(), dcid, &self.scid);
            fill_long(&mut datagram, size);
        } else {
            datagram = [&[FIXED_BIT | rand::random::<u8>() >> 2], dcid, &random_bytes(size)].concat();
        }
        datagram.truncate(size.max(1));
        datagram
    }
}

/// Ends a long header with a Length, and fills its packet to this size.
fn fill_long(header: &mut Vec<u8>, size: usize) {
    let rest = size.saturating_sub(header.len() + 2);
    header.wide_varint(rest as u64, 2);
    header.extend(random_bytes(rest));
}
