//! CRYPTO streams to TLS messages, and the transport parameters inside them.

use std::time::Duration;

use margay_models::Side;

use super::Decoder;
use super::assembly::Assembly;
use super::frames::Place;
use super::stateless::MAX_LISTED;
use crate::Io;
use crate::quic::Level;
use crate::quic::application::Protocol;
use crate::quic::hello::*;
use crate::quic::tls::Alpn;
use crate::quic::vocabulary::set;
use crate::wire::{Reader, padded_slice, read_fields};

/// How much of each CRYPTO stream is read.
const MAX_STREAM: usize = 256 << 10;

/// The size of a list of key shares that holds one reserved group, with its one byte.
const GREASE_SHARE_SIZE: usize = 7;

/// No clock is this far off.
const STALE: Duration = Duration::from_secs(100);

const SERVER_HELLO: u64 = 2;
const NEW_SESSION_TICKET: u64 = 4;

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

    /// The random of the ClientHello, once that has come.
    pub(in crate::quic) fn client_random(&self) -> Option<[u8; 32]> {
        let hello = self.senders[Side::Client as usize].crypto[Level::Initial as usize].assembly.prefix();
        hello.get(6..)?.first_chunk().copied()
    }

    /// Follows the event of the CRYPTO frame that holds the bytes.
    pub(super) fn handshake_bytes(&mut self, place: &Place, offset: u64, data: &[u8], io: &mut Io) {
        let mut stream = std::mem::take(&mut self.senders[place.from as usize].crypto[place.level as usize]);
        let differs = stream.assembly.add(offset, data, MAX_STREAM);
        if let Some(frame) = io.events.last_mut() {
            frame.fields[self.words.crypto.differs] = differs.into();
        }
        let mut bytes = Reader(&stream.assembly.prefix()[stream.parsed..]);
        while let (Some(kind), Some(body)) = (bytes.uint(1), bytes.prefixed(3)) {
            stream.parsed += 4 + body.len();
            let (w, end) = (&self.words.tls_message, stream.parsed as u64);
            let fields = [(w.level, place.level as u64), (w.r#type, kind), (w.end, end)];
            io.events.push(self.words.event(w.kind, place.from, fields));
            // A message that TLS itself would refuse yields no more than that.
            match (place.from, place.level, kind) {
                (Side::Client, Level::Initial, CLIENT_HELLO) => {
                    // The answer to a HelloRetryRequest may be seen before the last of the first.
                    let trailing = if bytes.0.first() == Some(&(CLIENT_HELLO as u8)) { 0 } else { bytes.0.len() };
                    self.client_hello(Reader(body), end, trailing, io)
                }
                (Side::Server, Level::Initial, SERVER_HELLO) => self.server_hello(Reader(body), end, io),
                (Side::Server, Level::Handshake, ENCRYPTED_EXTENSIONS) => self.encrypted_extensions(Reader(body), io),
                (Side::Server, Level::OneRtt, NEW_SESSION_TICKET) => self.session_ticket(Reader(body), io),
                _ => None,
            };
        }
        self.senders[place.from as usize].crypto[place.level as usize] = stream;
    }

    fn client_hello(&mut self, body: Reader, end: u64, trailing: usize, io: &mut Io) -> Option<()> {
        let ClientHello { session_id, suites, extensions, .. } = ClientHello::read(body)?;
        self.offered_protocols = protocols(&extensions).map(<[u8]>::to_vec).collect();
        let alpn = match &self.offered_protocols[..] {
            [] => Alpn::Absent,
            [only] if *only == GREASE => Alpn::Reserved,
            _ => Alpn::Usual,
        };
        let listed = extensions.get(SUPPORTED_VERSIONS).and_then(|list| Reader(list).prefixed(1));
        let versions: Vec<u64> = listed.map_or(vec![TLS_1_2], |list| Reader(list).uints(2).collect());
        let w = &self.words.client_hello;
        let fields = [
            (w.end, end),
            (w.session_id_size, session_id.len() as u64),
            (w.alpn, alpn as u64),
            (w.offers_tls13, versions.contains(&TLS_1_3).into()),
            (w.offers_older_tls, versions.iter().any(|version| *version <= TLS_1_2).into()),
            (w.first_suite, *suites.first()?),
            (w.only_suite, (suites.len() == 1).into()),
            (w.padding, extensions.get(PADDING).map_or(0, <[u8]>::len) as u64),
            (w.trailing, trailing.min(u16::MAX.into()) as u64),
            (w.resumes, extensions.get(PRE_SHARED_KEY).is_some().into()),
            (
                w.stale,
                (extensions.get(PRE_SHARED_KEY).and_then(|keys| self.age_error(keys, io.now)) > Some(STALE)).into(),
            ),
            (w.key_share, extensions.get(KEY_SHARE).is_some_and(|shares| shares.len() > GREASE_SHARE_SIZE).into()),
            (w.early_data, extensions.get(EARLY_DATA).is_some().into()),
        ];
        io.events.push(self.words.event(w.kind, Side::Client, fields));
        self.parameters(Side::Client, &extensions, io);
        Some(())
    }

    /// How much older than it is the client says that its first ticket is.
    fn age_error(&self, pre_shared_key: &[u8], now: Duration) -> Option<Duration> {
        let mut identities = Reader(Reader(pre_shared_key).prefixed(2)?);
        let ((age_add, issued), obfuscated) = (self.memory.tickets.get(identities.prefixed(2)?)?, identities.uint(4)?);
        Duration::from_millis((obfuscated as u32).wrapping_sub(*age_add).into())
            .checked_sub(now.saturating_sub(*issued))
    }

    fn server_hello(&self, mut body: Reader, end: u64, io: &mut Io) -> Option<()> {
        let (legacy_version, random, _session) = (body.uint(2)?, body.take(32)?, body.prefixed(1)?);
        let (suite, _compression, extensions) = (body.uint(2)?, body.take(1), Extensions::read(&mut body));
        let extension = |kind| extensions.as_ref()?.get(kind);
        let retry = random == ring::digest::digest(&ring::digest::SHA256, b"HelloRetryRequest").as_ref();
        let version = extension(SUPPORTED_VERSIONS).and_then(|value| Reader(value).uint(2)).unwrap_or(legacy_version);
        let (w, resumed) = (&self.words.server_hello, extension(PRE_SHARED_KEY).is_some().into());
        let fields =
            [(w.end, end), (w.suite, suite), (w.retry, retry.into()), (w.tls_version, version), (w.resumed, resumed)];
        io.events.push(self.words.event(w.kind, Side::Server, fields));
        Some(())
    }

    fn encrypted_extensions(&mut self, mut body: Reader, io: &mut Io) -> Option<()> {
        let (words, extensions) = (self.words.clone(), Extensions::read(&mut body)?);
        let (w, chosen) = (&words.encrypted_extensions, protocols(&extensions).next());
        let facts = [
            (w.accepts_early_data, extensions.get(EARLY_DATA).is_some()),
            (w.has_alpn, chosen.is_some()),
            (w.alpn_was_offered, self.offered_protocols.iter().any(|offered| Some(&offered[..]) == chosen)),
        ];
        io.events.push(words.event(w.kind, Side::Server, facts.map(|(index, fact)| (index, fact.into()))));
        self.parameters(Side::Server, &extensions, io);
        self.rejects_early_data = self.at_server && extensions.get(EARLY_DATA).is_none();

        self.protocol = Protocol::from_alpn(chosen?);
        let (w, request) = (&words.negotiated, &self.request);
        let fields = [
            (w.protocol, self.protocol as u64),
            (w.request_size, request.bytes(self.protocol).len() as u64),
            (w.authority, io.blobs.intern(request.authority.as_bytes())),
            (w.path, io.blobs.intern(request.path.as_bytes())),
        ];
        io.events.push(words.event(w.kind, Side::Server, fields));
        Some(())
    }

    fn session_ticket(&mut self, mut body: Reader, io: &mut Io) -> Option<()> {
        let (_lifetime, age_add, _nonce, ticket) = (body.uint(4)?, body.uint(4)?, body.prefixed(1)?, body.prefixed(2)?);
        self.memory.keep_ticket(ticket, age_add as u32, io.now);
        let limit = Extensions::read(&mut body)?.get(EARLY_DATA).and_then(|value| Reader(value).uint(4));
        let w = &self.words.session_ticket;
        let fields = [(w.allows_early_data, limit.is_some().into()), (w.max_early_data, limit.unwrap_or(0))];
        io.events.push(self.words.event(w.kind, Side::Server, fields));
        Some(())
    }

    fn parameters(&mut self, from: Side, extensions: &Extensions, io: &mut Io) {
        let [list, draft] = [TRANSPORT_PARAMETERS, DRAFT_TRANSPORT_PARAMETERS].map(|kind| extensions.get(kind));
        let words = &self.words;
        let (mut bytes, mut ragged) = (Reader(list.or(draft).unwrap_or_default()), false);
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
            let (kind, bytes) = (event.kind, |index: usize| io.blobs.get(event.fields[index]));
            let mut available = Reader(&[]);
            if kind == words.preferred_address.kind {
                self.senders[from as usize].issue(bytes(words.preferred_address.cid));
                self.memory.keep_token(from, bytes(words.preferred_address.token));
            } else if kind == words.stateless_reset_token.kind {
                self.memory.keep_token(from, bytes(words.stateless_reset_token.token));
            } else if kind == words.version_information.kind {
                available = Reader(bytes(words.version_information.available));
            }
            io.events.push(event);
            let (w, versions) = (&words.available_version, available.uints(4).take(MAX_LISTED));
            io.events.extend(versions.map(|version| words.event(w.kind, from, [(w.version, version)])));
        }
        let w = &words.parameters_end;
        let facts = [(w.present, list.is_some()), (w.draft_codepoint, draft.is_some()), (w.ragged, ragged)];
        io.events.push(words.event(w.kind, from, facts.map(|(index, fact)| (index, fact.into()))));
    }
}

/// The names in the ALPN extension.
fn protocols<'a>(extensions: &Extensions<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let mut list = Reader(extensions.get(ALPN).and_then(|value| Reader(value).prefixed(2)).unwrap_or_default());
    std::iter::from_fn(move || list.prefixed(1))
}
