//! The datagrams of one connection, in both directions, to events. Malformed input becomes events too, or nothing.

mod assembly;
mod fields;
mod frames;
mod http3;
mod inbox;
mod keyring;
mod messages;
mod stateless;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use margay_models::{Event, Side};
use rustc_hash::FxHashMap;

use super::application::Protocol;
use super::header::{FIXED_BIT, Header, LongKind, SPIN_BIT, reserved_shift};
use super::keys::{Keys, Opened};
use super::vocabulary::set;
use super::{FULL_SIZE, Level, Request, Suite, Version, Vocabulary};
use crate::{Datagram, Io, Route};
use assembly::Assembly;
use keyring::{Keyring, Secret};

/// How many packets are kept until their keys come.
const MAX_WAITING: usize = 32;
/// How many packets in each space are remembered, to know a copy from a reuse of its number.
const MAX_REMEMBERED: usize = 4096;
/// How many of the client's Destination Connection IDs a Retry is checked against.
const MAX_CLIENT_DCIDS: usize = 8;

pub struct Decoder {
    words: Arc<Vocabulary>,
    request: Arc<Request>,
    senders: [Sender; 2],
    client_dcids: Vec<Vec<u8>>,
    waiting: Vec<(Vec<u8>, Setting)>,
    /// How many bytes of stream data are kept, to compare with what is sent again.
    kept: usize,
    /// That of the server's Handshake packets, which short headers do not name.
    version: Version,
    offered_protocols: Vec<Vec<u8>>,
    /// Until the server has chosen one, that of the connection before, in which any 0-RTT data is.
    pub(super) protocol: Protocol,
    memory: stateless::Memory,
    /// Whether the server is the tester, which has one connection only and reads no 0-RTT that it has rejected.
    pub(super) at_server: bool,
    pub(super) rejects_early_data: bool,
    /// Whether packets that lack keys are kept until those come.
    pub(super) expects_keys: bool,
    /// Whether what is given as one datagram may be several, as in a sender's capture.
    pub(super) meets_batches: bool,
    /// Whether it has passed over a packet as another connection's, though the client may not have.
    pub(super) has_set_aside: bool,
    /// How many bytes of HTTP/3's streams wait for those before them.
    stranded: usize,
}

/// What is known of one side's packets.
#[derive(Default)]
struct Sender {
    keys: Keyring,
    /// For each space, the end of the tag of each recent packet, in the order of their numbers.
    tags: [VecDeque<(u64, [u8; 8])>; 3],
    scid: Option<Vec<u8>>,
    /// The lengths of the connection IDs that this side has issued. A short header does not say which it has.
    cid_lengths: Vec<usize>,
    crypto: [messages::CryptoStream; 4],
    streams: FxHashMap<u64, Assembly>,
    http3: http3::Direction,
}

impl Sender {
    fn issue(&mut self, cid: &[u8]) {
        if !self.cid_lengths.contains(&cid.len()) {
            self.cid_lengths.push(cid.len());
        }
    }

    fn open(&mut self, packet: &[u8], number_at: usize, level: Level, version: Version) -> Option<Opened> {
        let expected = self.tags[level.space()].back().map_or(0, |(number, _)| number + 1);
        self.keys.get(level, version)?.open(packet, number_at, level, expected)
    }

    /// False for an exact copy, and for a packet too old to tell.
    fn is_new(&mut self, level: Level, number: u64, packet: &[u8]) -> bool {
        let (tags, Some(tag)) = (&mut self.tags[level.space()], packet.last_chunk()) else { return false };
        let is_latest = tags.back().is_none_or(|(last, _)| *last < number);
        match if is_latest { Err(tags.len()) } else { tags.binary_search_by_key(&number, |(known, _)| *known) } {
            Ok(at) => return std::mem::replace(&mut tags[at].1, *tag) != *tag,
            Err(at) => tags.insert(at, (number, *tag)),
        }
        tags.len() < MAX_REMEMBERED || tags.pop_front().is_some_and(|(oldest, _)| oldest != number)
    }
}

/// Where a packet stood.
#[derive(Clone)]
struct Setting {
    from: Side,
    datagram_size: u64,
    route: Route,
    time: Duration,
    /// The Destination Connection ID of the datagram's first packet, if this is not that packet.
    first_dcid: Option<Vec<u8>>,
    /// Whether the packet may have nothing to do with those before it, as when it begins another datagram.
    may_stand_alone: bool,
}

impl Decoder {
    pub fn new(words: Arc<Vocabulary>, request: Arc<Request>) -> Decoder {
        Decoder {
            words,
            request,
            senders: Default::default(),
            client_dcids: Vec::new(),
            waiting: Vec::new(),
            kept: 0,
            version: Version::V1,
            offered_protocols: Vec::new(),
            protocol: Protocol::Other,
            memory: Default::default(),
            at_server: false,
            rejects_early_data: false,
            expects_keys: true,
            meets_batches: false,
            has_set_aside: false,
            stranded: 0,
        }
    }

    /// A decoder for the next connection between the same endpoints.
    pub(super) fn successor(&mut self) -> Decoder {
        let mut next = Decoder::new(self.words.clone(), self.request.clone());
        (next.memory, next.protocol, next.at_server) =
            (std::mem::take(&mut self.memory), self.protocol, self.at_server);
        next.senders[Side::Client as usize].http3.max_capacity = self.max_table_capacity(Side::Client);
        next
    }

    pub fn datagram(&mut self, from: Side, datagram: &Datagram, io: &mut Io) {
        self.bytes(from, &datagram.bytes, datagram.route, io);
    }

    pub(super) fn bytes(&mut self, from: Side, datagram: &[u8], route: Route, io: &mut Io) {
        let (w, size) = (&self.words.datagram, datagram.len() as u64);
        let fields = [
            (w.size, size),
            (w.time, io.now.as_micros() as u64),
            (w.path, route.path.into()),
            (w.ecn, route.ecn.into()),
        ];
        io.events.push(self.words.event(w.kind, from, fields));
        if let Some(event) = self.outsider(from, datagram, io) {
            return io.events.push(event);
        }

        let mut setting =
            Setting { from, datagram_size: size, route, time: io.now, first_dcid: None, may_stand_alone: false };
        let mut rest = datagram;
        // Some senders fill a datagram with zeros after its last packet.
        while let Some(header) = Header::parse(rest).filter(|_| rest.iter().any(|byte| *byte != 0)) {
            let (end, dcid) = match &header {
                Header::Long { dcid, kind: LongKind::Protected { end, .. }, .. } => (*end, *dcid),
                _ => (rest.len(), &[][..]),
            };
            self.packet(&rest[..end], header, &setting, io);
            setting.first_dcid.get_or_insert_with(|| dcid.to_vec());
            rest = &rest[end..];
            // The header of a packet that does not open may have been damaged in the capture.
            let is_damaged = io.events.last().is_some_and(|last| last.kind == self.words.damaged_packet.kind);
            setting.may_stand_alone |= self.meets_batches && is_damaged;
            // One that may begin a datagram is given a size that is neither too small nor too large for any rule.
            if self.meets_batches && datagram.len() - rest.len() >= FULL_SIZE {
                (setting.may_stand_alone, setting.datagram_size) = (true, FULL_SIZE as u64);
            }
        }
    }

    /// Takes a secret from TLS or a key log. Packets that waited for it are decoded by `reopen`.
    pub fn install(&mut self, side: Side, level: Level, suite: Suite, secret: &[u8]) {
        self.senders[side as usize].keys.set(level, Secret::Tls(suite, secret.to_vec()));
    }

    pub fn reopen(&mut self, io: &mut Io) {
        for (packet, setting) in std::mem::take(&mut self.waiting) {
            if let Some(header) = Header::parse(&packet) {
                self.packet(&packet, header, &setting, io);
            }
        }
    }

    pub(super) fn set_initial_keys(&mut self, client_dcid: &[u8]) {
        for side in Side::BOTH {
            self.senders[side as usize].keys.set(Level::Initial, Secret::Initial(client_dcid.to_vec(), side));
        }
    }

    pub(super) fn keys(&mut self, side: Side, level: Level, version: Version) -> Option<&mut Keys> {
        self.senders[side as usize].keys.get(level, version)
    }

    pub(super) fn has_seen(&self, side: Side, level: Level, number: u64) -> bool {
        self.senders[side as usize].tags[level.space()].binary_search_by_key(&number, |(known, _)| *known).is_ok()
    }

    /// The length of the side's first connection ID.
    pub(super) fn id_length(&self, issuer: Side) -> Option<usize> {
        self.senders[issuer as usize].cid_lengths.first().copied()
    }

    pub(super) fn can_open_short(&self, from: Side) -> bool {
        self.senders[from as usize].keys.has(Level::OneRtt)
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// Roughly how many bytes of traffic it holds.
    pub(super) fn held(&self) -> usize {
        self.kept + self.stranded + self.waiting.len() * FULL_SIZE
    }

    fn packet(&mut self, packet: &[u8], header: Header, setting: &Setting, io: &mut Io) {
        match header {
            Header::Short => self.short_packet(packet, setting, io),
            Header::Long { dcid, scid, kind: LongKind::Protected { version, level, token, number_at, .. } } => {
                self.long_packet(packet, (version, level, number_at), [dcid, scid, token], setting, io);
            }
            // Only a datagram's first packet can be one of the others; later, they are bytes that fill it up.
            _ if setting.first_dcid.is_some() => {}
            Header::Long { dcid, scid, kind } => self.unprotected(setting.from, packet, [dcid, scid], kind, io),
        }
    }

    fn long_packet(
        &mut self,
        packet: &[u8],
        (version, level, number_at): (Version, Level, usize),
        [dcid, scid, token]: [&[u8]; 3],
        setting: &Setting,
        io: &mut Io,
    ) {
        let from = setting.from;
        let mut opened = self.senders[from as usize].open(packet, number_at, level, version);
        if (from, level) == (Side::Client, Level::Initial) {
            if self.client_dcids.len() < MAX_CLIENT_DCIDS && !self.client_dcids.iter().any(|known| known == dcid) {
                self.client_dcids.push(dcid.to_vec());
            }
            // The first Initial, and the first after a Retry, name their own keys.
            if opened.is_none() && self.senders[Side::Server as usize].scid.is_none() {
                opened = Keys::initial(version, dcid, from)
                    .open(packet, number_at, level, 0)
                    .inspect(|_| self.set_initial_keys(dcid));
            }
        }
        let Some(opened) = opened else { return self.unopened(packet, level, number_at, setting, io) };

        let words = self.words.clone();
        let kind = [words.initial_packet.kind, words.zero_rtt_packet.kind, words.handshake_packet.kind][level as usize];
        let mut event = words.event(kind, from, [(words.long_packet.scid, io.blobs.intern(scid))]);
        event.fields[words.long_packet.version] = version.number();
        if (from, level) == (Side::Server, Level::Handshake) {
            self.version = version;
        }
        if level == Level::Initial {
            event.fields[words.initial_packet.token] = io.blobs.intern(token);
            let sender = &mut self.senders[from as usize];
            match &sender.scid {
                // A server took a repeated Initial for a second connection, or closes without state. Only the close
                // belongs to this one.
                Some(first) if first != scid && from == Side::Server && !self.at_server => {
                    if !frames::starts_with_close(&opened.bytes[number_at + opened.number_size..]) {
                        self.has_set_aside = true;
                        return;
                    }
                }
                Some(_) => {}
                None => {
                    sender.issue(scid);
                    sender.scid = Some(scid.to_vec());
                    self.memory.cid_lengths[from as usize] = Some(scid.len());
                }
            }
        }
        self.contents(event, packet, (level, number_at, opened), dcid, setting, io);
    }

    /// With the length of its connection ID.
    pub(super) fn open_short(&mut self, from: Side, packet: &[u8]) -> Option<(usize, Opened)> {
        let [client, server] = &mut self.senders;
        let (sender, receiver) = if from == Side::Client { (client, server) } else { (server, client) };
        let mut lengths = receiver.cid_lengths.iter();
        lengths.find_map(|length| Some((*length, sender.open(packet, 1 + length, Level::OneRtt, self.version)?)))
    }

    fn short_packet(&mut self, packet: &[u8], setting: &Setting, io: &mut Io) {
        let Some((length, opened)) = self.open_short(setting.from, packet) else {
            let number_at = 1 + self.id_length(setting.from.other()).unwrap_or(0);
            return self.unopened(packet, Level::OneRtt, number_at, setting, io);
        };
        let (layout, spin) = (&self.words.short_packet, packet[0] & SPIN_BIT != 0);
        let event = self.words.event(
            layout.kind,
            setting.from,
            [(layout.generation, opened.generation), (layout.spin, spin.into())],
        );
        self.contents(event, packet, (Level::OneRtt, 1 + length, opened), &packet[1..=length], setting, io);
    }

    fn unopened(&mut self, packet: &[u8], level: Level, number_at: usize, setting: &Setting, io: &mut Io) {
        if self.senders[setting.from as usize].keys.has(level) {
            let (w, runt) = (&self.words.damaged_packet, !Keys::can_sample(packet, number_at));
            let mut event = self.words.event(w.kind, setting.from, [(w.runt, runt.into())]);
            self.place(&mut event, packet, level, setting);
            io.events.push(event);
        } else if self.expects_keys && self.waiting.len() < MAX_WAITING {
            self.waiting.push((packet.to_vec(), setting.clone()));
        }
    }

    /// Fills in what is known of a packet even if it does not open.
    fn place(&self, event: &mut Event, packet: &[u8], level: Level, Setting { route, time, .. }: &Setting) {
        let (w, time, size) = (&self.words.protected, time.as_micros() as u64, packet.len() as u64);
        set(event, [(w.level, level as u64), (w.time, time), (w.size, size)]);
        set(event, [(w.path, route.path.into()), (w.ecn, route.ecn.into())]);
    }

    /// Reports an opened packet and its frames.
    fn contents(
        &mut self,
        mut event: Event,
        packet: &[u8],
        (level, number_at, opened): (Level, usize, Opened),
        dcid: &[u8],
        setting: &Setting,
        io: &mut Io,
    ) {
        if !self.senders[setting.from as usize].is_new(level, opened.number, packet) {
            return;
        }
        let words = self.words.clone();
        let (layout, first, payload) =
            (&words.packet, opened.bytes[0], &opened.bytes[number_at + opened.number_size..]);
        let dcid = io.blobs.intern(dcid);
        let first_dcid = setting.first_dcid.as_ref().filter(|_| !setting.may_stand_alone);
        self.place(&mut event, packet, level, setting);
        set(
            &mut event,
            [
                (layout.dcid, dcid),
                (layout.fixed_bit, u64::from(first & FIXED_BIT != 0)),
                (layout.reserved, u64::from(first >> reserved_shift(level) & 3)),
                (layout.number, opened.number),
                (layout.number_size, opened.number_size as u64),
                (layout.empty, payload.is_empty().into()),
                (layout.datagram_size, setting.datagram_size),
                (layout.coalesced, setting.first_dcid.is_some().into()),
                (layout.first_dcid, first_dcid.map_or(dcid, |first| io.blobs.intern(first))),
            ],
        );
        let position = io.events.len();
        io.events.push(event);

        let Setting { from, datagram_size, route, .. } = *setting;
        let place = frames::Place { from, level, number: opened.number, datagram_size, path: route.path };
        if level != Level::ZeroRtt || !self.rejects_early_data {
            self.frames(payload, &place, io);
        }
        let (mut eliciting, mut closes, mut padded, mut probing) = (false, false, false, true);
        for frame in io.events[position + 1..].iter().filter(|event| words.is_a(event, words.frame.kind)) {
            eliciting |= words.elicits(frame);
            closes |= words.is_a(frame, words.close.kind);
            padded |= frame.kind == words.padding.kind;
            probing &= words.only_probes(frame);
        }
        let facts = [
            (layout.eliciting, eliciting),
            (layout.closes, closes),
            (layout.padded, padded),
            (layout.probing, probing),
        ];
        set(&mut io.events[position], facts.map(|(index, fact)| (index, fact.into())));
    }
}
