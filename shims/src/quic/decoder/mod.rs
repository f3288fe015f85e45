//! The datagrams of one connection, in both directions, to events. Malformed input becomes events too, or nothing.

mod assembly;
mod frames;
mod messages;

use std::collections::BTreeMap;
use std::sync::Arc;

use margay_models::{Event, Side};
use rustc_hash::FxHashMap;

use super::header::{FIXED_BIT, Header, LongKind, reserved_shift};
use super::keys::{Keys, Opened, TAG_SIZE, retry_tag};
use super::vocabulary::set;
use super::{Level, Request, Suite, Vocabulary};
use crate::Io;
use assembly::Assembly;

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
}

/// What is known of one side's packets.
#[derive(Default)]
struct Sender {
    keys: [Option<Keys>; 4],
    /// For each space, the end of the tag of each recent packet, by number.
    tags: [BTreeMap<u64, [u8; 8]>; 3],
    scid: Option<Vec<u8>>,
    /// The lengths of the connection IDs that this side has issued. A short header does not say which it has.
    cid_lengths: Vec<usize>,
    crypto: [messages::CryptoStream; 4],
    streams: FxHashMap<u64, Assembly>,
}

impl Sender {
    fn issue(&mut self, cid: &[u8]) {
        if !self.cid_lengths.contains(&cid.len()) {
            self.cid_lengths.push(cid.len());
        }
    }

    fn open(&mut self, packet: &[u8], number_at: usize, level: Level) -> Option<Opened> {
        let expected = self.tags[level.space()].last_key_value().map_or(0, |(number, _)| number + 1);
        self.keys[level as usize].as_mut()?.open(packet, number_at, level, expected)
    }

    /// False for an exact copy, and for a packet too old to tell.
    fn is_new(&mut self, level: Level, number: u64, packet: &[u8]) -> bool {
        let (tags, Some(tag)) = (&mut self.tags[level.space()], packet.last_chunk()) else { return false };
        if tags.insert(number, *tag) == Some(*tag) {
            return false;
        }
        tags.len() <= MAX_REMEMBERED || tags.pop_first().is_some_and(|(oldest, _)| oldest != number)
    }
}

/// Where a packet stood.
#[derive(Clone)]
struct Setting {
    from: Side,
    datagram_size: u64,
    /// The Destination Connection ID of the datagram's first packet, if this is not that packet.
    first_dcid: Option<Vec<u8>>,
}

impl Decoder {
    pub fn new(words: Arc<Vocabulary>, request: Arc<Request>) -> Decoder {
        Decoder { words, request, senders: Default::default(), client_dcids: Vec::new(), waiting: Vec::new(), kept: 0 }
    }

    pub fn datagram(&mut self, from: Side, datagram: &[u8], io: &mut Io) {
        let mut setting = Setting { from, datagram_size: datagram.len() as u64, first_dcid: None };
        let layout = &self.words.datagram;
        io.events.push(self.words.event(layout.kind, from, [(layout.size, setting.datagram_size)]));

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
        }
    }

    /// Takes a secret from TLS or a key log, and decodes the packets that waited for it.
    pub fn install(&mut self, side: Side, level: Level, suite: Suite, secret: &[u8], io: &mut Io) {
        self.senders[side as usize].keys[level as usize] = Some(Keys::new(suite, secret));
        for (packet, setting) in std::mem::take(&mut self.waiting) {
            if let Some(header) = Header::parse(&packet) {
                self.packet(&packet, header, &setting, io);
            }
        }
    }

    pub(super) fn set_initial_keys(&mut self, client_dcid: &[u8]) {
        for side in Side::BOTH {
            self.senders[side as usize].keys[Level::Initial as usize] = Some(Keys::initial(client_dcid, side));
        }
    }

    pub(super) fn keys(&mut self, side: Side, level: Level) -> Option<&mut Keys> {
        self.senders[side as usize].keys[level as usize].as_mut()
    }

    pub(super) fn tag_for_retry(&self, retry: &[u8]) -> [u8; TAG_SIZE] {
        retry_tag(self.client_dcids.first().map_or(&[], Vec::as_slice), retry)
    }

    fn packet(&mut self, packet: &[u8], header: Header, setting: &Setting, io: &mut Io) {
        let (words, from) = (&self.words, setting.from);
        let Header::Long { dcid, scid, kind } = header else { return self.short_packet(packet, setting, io) };
        let (dcid_value, scid_value) = (io.blobs.intern(dcid), io.blobs.intern(scid));
        let event = match kind {
            LongKind::Protected { level, token, number_at, .. } => {
                return self.long_packet(packet, (level, number_at), [dcid, scid, token], setting, io);
            }
            // Only a datagram's first packet can be one of the others; later, they are bytes that fill it up.
            _ if setting.first_dcid.is_some() => return,
            LongKind::VersionNegotiation { list } => {
                let w = &words.version_negotiation;
                words.event(
                    w.kind,
                    from,
                    [(w.dcid, dcid_value), (w.scid, scid_value), (w.list_size, list.len() as u64)],
                )
            }
            LongKind::UnknownVersion(version) => {
                let (w, size) = (&words.unknown_version, setting.datagram_size);
                words.event(
                    w.kind,
                    from,
                    [(w.version, version), (w.dcid, dcid_value), (w.scid, scid_value), (w.datagram_size, size)],
                )
            }
            LongKind::Retry { token, tag } => {
                let body = &packet[..packet.len() - TAG_SIZE];
                let valid = self.client_dcids.iter().any(|dcid| retry_tag(dcid, body) == tag);
                let (w, token) = (&words.retry, io.blobs.intern(token));
                words.event(
                    w.kind,
                    from,
                    [(w.dcid, dcid_value), (w.scid, scid_value), (w.token, token), (w.tag_valid, valid.into())],
                )
            }
        };
        io.events.push(event);
    }

    fn long_packet(
        &mut self,
        packet: &[u8],
        (level, number_at): (Level, usize),
        [dcid, scid, token]: [&[u8]; 3],
        setting: &Setting,
        io: &mut Io,
    ) {
        let from = setting.from;
        let mut opened = self.senders[from as usize].open(packet, number_at, level);
        if (from, level) == (Side::Client, Level::Initial) {
            if self.client_dcids.len() < MAX_CLIENT_DCIDS && !self.client_dcids.iter().any(|known| known == dcid) {
                self.client_dcids.push(dcid.to_vec());
            }
            // The first Initial, and the first after a Retry, name their own keys.
            if opened.is_none() && self.senders[Side::Server as usize].scid.is_none() {
                opened = Keys::initial(dcid, from)
                    .open(packet, number_at, level, 0)
                    .inspect(|_| self.set_initial_keys(dcid));
            }
        }
        let Some(opened) = opened else { return self.unopened(packet, level, number_at, setting, io) };

        let words = self.words.clone();
        let kind = [words.initial_packet.kind, words.zero_rtt_packet.kind, words.handshake_packet.kind][level as usize];
        let mut event = words.event(kind, from, [(words.long_packet.scid, io.blobs.intern(scid))]);
        if level == Level::Initial {
            event.fields[words.initial_packet.token] = io.blobs.intern(token);
            let sender = &mut self.senders[from as usize];
            match &sender.scid {
                // A server took a repeated Initial for a second connection, or closes without state. Only the close
                // belongs to this one.
                Some(first) if first != scid && from == Side::Server => {
                    if !frames::starts_with_close(&opened.bytes[number_at + opened.number_size..]) {
                        return;
                    }
                }
                Some(_) => {}
                None => {
                    sender.issue(scid);
                    sender.scid = Some(scid.to_vec());
                }
            }
        }
        self.contents(event, packet, (level, number_at, opened), dcid, setting, io);
    }

    fn short_packet(&mut self, packet: &[u8], setting: &Setting, io: &mut Io) {
        let [client, server] = &mut self.senders;
        let (sender, receiver) = if setting.from == Side::Client { (client, server) } else { (server, client) };
        let mut lengths = receiver.cid_lengths.iter();
        let Some((length, opened)) =
            lengths.find_map(|length| Some((*length, sender.open(packet, 1 + length, Level::OneRtt)?)))
        else {
            let number_at = 1 + receiver.cid_lengths.first().unwrap_or(&0);
            return self.unopened(packet, Level::OneRtt, number_at, setting, io);
        };
        let layout = &self.words.short_packet;
        let event = self.words.event(layout.kind, setting.from, [(layout.generation, opened.generation)]);
        self.contents(event, packet, (Level::OneRtt, 1 + length, opened), &packet[1..=length], setting, io);
    }

    fn unopened(&mut self, packet: &[u8], level: Level, number_at: usize, setting: &Setting, io: &mut Io) {
        if self.senders[setting.from as usize].keys[level as usize].is_some() {
            let (layout, runt) = (&self.words.damaged_packet, !Keys::can_sample(packet, number_at));
            io.events.push(self.words.event(
                layout.kind,
                setting.from,
                [(layout.level, level as u64), (layout.runt, runt.into())],
            ));
        } else if self.waiting.len() < MAX_WAITING {
            self.waiting.push((packet.to_vec(), setting.clone()));
        }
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
        set(
            &mut event,
            [
                (layout.level, level as u64),
                (layout.dcid, dcid),
                (layout.fixed_bit, u64::from(first & FIXED_BIT != 0)),
                (layout.reserved, u64::from(first >> reserved_shift(level) & 3)),
                (layout.number, opened.number),
                (layout.number_size, opened.number_size as u64),
                (layout.empty, payload.is_empty().into()),
                (layout.datagram_size, setting.datagram_size),
                (layout.coalesced, setting.first_dcid.is_some().into()),
                (layout.first_dcid, setting.first_dcid.as_ref().map_or(dcid, |first| io.blobs.intern(first))),
            ],
        );
        let position = io.events.len();
        io.events.push(event);

        let place =
            frames::Place { from: setting.from, level, number: opened.number, datagram_size: setting.datagram_size };
        self.frames(payload, &place, io);
        let frames = || io.events[position..].iter().filter(|event| words.is_a(event, words.frame.kind));
        let eliciting = frames().any(|frame| words.elicits(frame));
        let closes = frames().any(|frame| words.is_a(frame, words.close.kind));
        set(&mut io.events[position], [(layout.eliciting, eliciting.into()), (layout.closes, closes.into())]);
    }
}
