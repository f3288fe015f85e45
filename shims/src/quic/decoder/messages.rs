//! CRYPTO streams to TLS messages, and the transport parameters inside them.

use margay_models::Side;

use super::Decoder;
use super::assembly::Assembly;
use super::frames::Place;
use crate::Io;
use crate::quic::Level;
use crate::quic::application::Protocol;
use crate::quic::vocabulary::set;
use crate::wire::{Reader, padded_slice, read_fields};

/// How much of each CRYPTO stream is read.
const MAX_STREAM: usize = 256 << 10;

const CLIENT_HELLO: u64 = 1;
const SERVER_HELLO: u64 = 2;
const ENCRYPTED_EXTENSIONS: u64 = 8;
const ALPN: u64 = 16;
const TRANSPORT_PARAMETERS: u64 = 57;

#[derive(Default)]
pub(super) struct CryptoStream {
    assembly: Assembly,
    /// How much has been reported as messages, and how much has been handed to TLS.
    parsed: usize,
    taken: usize,
}

impl Decoder {
    /// The whole messages from a side that TLS has not been given yet.
    pub(in crate::quic) fn take_handshake_bytes(&mut self, from: Side, level: Level) -> &[u8] {
        let stream = &mut self.senders[from as usize].crypto[level as usize];
        &stream.assembly.prefix()[std::mem::replace(&mut stream.taken, stream.parsed)..stream.parsed]
    }

    /// What a side has sent at these offsets of a CRYPTO stream, and zeros past that.
    pub(in crate::quic) fn handshake_slice(&self, from: Side, level: Level, offset: u64, length: u64) -> Vec<u8> {
        padded_slice(self.senders[from as usize].crypto[level as usize].assembly.prefix(), offset, length)
    }

    pub(super) fn handshake_bytes(&mut self, place: &Place, offset: u64, data: &[u8], io: &mut Io) {
        let mut stream = std::mem::take(&mut self.senders[place.from as usize].crypto[place.level as usize]);
        stream.assembly.add(offset, data, MAX_STREAM);
        let mut bytes = Reader(&stream.assembly.prefix()[stream.parsed..]);
        while let (Some(kind), Some(body)) = (bytes.uint(1), bytes.prefixed(3)) {
            stream.parsed += 4 + body.len();
            self.message(place, kind, stream.parsed as u64, Reader(body), io);
        }
        self.senders[place.from as usize].crypto[place.level as usize] = stream;
    }

    /// A message that TLS itself would refuse yields no more than its `tls_message`.
    fn message(&mut self, place: &Place, kind: u64, end: u64, mut body: Reader, io: &mut Io) -> Option<()> {
        let (words, from) = (self.words.clone(), place.from);
        let w = &words.tls_message;
        io.events.push(words.event(w.kind, from, [(w.level, place.level as u64), (w.r#type, kind), (w.end, end)]));
        match (from, place.level, kind) {
            (Side::Client, Level::Initial, CLIENT_HELLO) => {
                let (_version_and_random, _session) = (body.take(2 + 32)?, body.prefixed(1)?);
                let (_suites, _compression) = (body.prefixed(2)?, body.prefixed(1)?);
                io.events.push(words.event(words.client_hello.kind, from, [(words.client_hello.end, end)]));
                self.parameters(from, extension(body, TRANSPORT_PARAMETERS)?, io);
            }
            (Side::Server, Level::Initial, SERVER_HELLO) => {
                let (_version, random, _session, suite) =
                    (body.take(2)?, body.take(32)?, body.prefixed(1)?, body.uint(2)?);
                let retry = random == ring::digest::digest(&ring::digest::SHA256, b"HelloRetryRequest").as_ref();
                let w = &words.server_hello;
                io.events.push(words.event(w.kind, from, [(w.end, end), (w.suite, suite), (w.retry, retry.into())]));
            }
            (Side::Server, Level::Handshake, ENCRYPTED_EXTENSIONS) => {
                self.parameters(from, extension(body, TRANSPORT_PARAMETERS)?, io);
                let protocol = Protocol::from_alpn(Reader(Reader(extension(body, ALPN)??).prefixed(2)?).prefixed(1)?);
                let (w, size) = (&words.negotiated, self.request.bytes(protocol).len() as u64);
                io.events.push(words.event(w.kind, from, [(w.protocol, protocol as u64), (w.request_size, size)]));
            }
            _ => {}
        }
        Some(())
    }

    fn parameters(&mut self, from: Side, list: Option<&[u8]>, io: &mut Io) {
        let words = &self.words;
        let (mut bytes, mut ragged) = (Reader(list.unwrap_or_default()), false);
        while !bytes.is_empty() {
            let (Some(id), Some(value)) = (bytes.varint(), bytes.counted()) else {
                ragged = true;
                break;
            };
            let w = &words.parameter;
            let mut event =
                words.event(words.parameters.get(id).unwrap_or(words.unknown_parameter.kind), from, [(w.tag, id)]);
            if event.kind == words.unknown_parameter.kind {
                event.fields[words.unknown_parameter.value] = io.blobs.intern(value);
            } else {
                let mut value = Reader(value);
                let whole = read_fields(&words.model[event.kind], id, &mut value, &mut event, io.blobs).is_some();
                set(
                    &mut event,
                    [(w.truncated, u64::from(!whole)), (w.overlong, u64::from(whole && !value.is_empty()))],
                );
            }
            if event.kind == words.preferred_address.kind {
                self.senders[from as usize].issue(io.blobs.get(event.fields[words.preferred_address.cid]));
            }
            io.events.push(event);
        }
        let w = &words.parameters_end;
        io.events.push(words.event(w.kind, from, [(w.present, list.is_some().into()), (w.ragged, ragged.into())]));
    }
}

/// Looks through a list of extensions. `None` if the list is malformed; `Some(None)` if it lacks this one.
fn extension<'a>(mut bytes: Reader<'a>, wanted: u64) -> Option<Option<&'a [u8]>> {
    let mut list = Reader(bytes.prefixed(2)?);
    while !list.is_empty() {
        let (kind, value) = (list.uint(2)?, list.prefixed(2)?);
        if kind == wanted {
            return Some(Some(value));
        }
    }
    Some(None)
}
