//! One connection as a third party sees it, in a capture that may miss, repeat and reorder packets.

mod batches;
mod directory;
mod doubt;
mod gaps;
mod secrets;

use std::net::SocketAddr;
use std::sync::Arc;

use margay_models::{Blobs, Event, Side};

use super::header::{Header, LongKind};
use super::hello::FINISHED;
use super::keys::Keys;
use super::{Decoder, Level, Version, Vocabulary};
use crate::capture::{KeyLog, Udp};
use crate::link::{OTHER_FAMILY, PREFERRED};
use crate::{Io, Phrase, Route};
use batches::Batches;
pub use directory::Directory;
pub use doubt::{Doubt, Proof};
use gaps::Gaps;
use secrets::Secrets;

/// The model's numbers for the paths that the client has moved to.
const CLIENTS_PATHS: [u8; 11] = [1, 2, 3, 4, 5, 6, 7, 12, 13, 14, 15];
/// How many pairs of addresses, and how many connection IDs, are remembered.
const MAX_KNOWN: usize = 128;

/// The addresses of the client and of the server.
type Ends = [SocketAddr; 2];

fn ends_of(from: Side, udp: &Udp) -> Ends {
    if from == Side::Client { [udp.source, udp.destination] } else { [udp.destination, udp.source] }
}

pub struct Observer {
    words: Arc<Vocabulary>,
    decoder: Decoder,
    /// Whether the recording is known to be just what one of the two sides sent and read.
    is_exact: bool,
    secrets: Secrets,
    batches: [Batches; 2],
    gaps: Gaps,
    opening: Opening,
    paths: Vec<(Ends, u8)>,
    /// The connection IDs, each with the side that sends to it.
    ids: Vec<(Side, Box<[u8]>)>,
    /// Whether either of those two lists has changed since the directory read them.
    has_news: bool,
    /// Whether each side's TLS messages in the Initial and in the Handshake space have all been seen.
    flights: [[bool; 2]; 2],
    has_settings: [bool; 2],
    /// Whether the events have stopped matching what happened, in a way that packet numbers do not show.
    is_astray: bool,
    pub counts: Counts,
}

#[derive(Default)]
struct Opening {
    /// The version and the Destination Connection ID of the first Initial.
    first: Option<(u64, u64)>,
    /// Whether that may have followed a Retry which the capture lacks.
    may_follow_retry: bool,
    /// The server's Source Connection ID, once it has sent an Initial.
    server: Option<u64>,
    offers_address: bool,
}

#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub packets: u64,
    pub frames: u64,
    /// The packets that the keys of their level did not open.
    pub unopened: u64,
    pub is_closed: bool,
}

impl Observer {
    /// Whether the datagram starts with a client's Initial that its own Destination Connection ID opens.
    pub fn begins_with(udp: &Udp) -> bool {
        let Some(Header::Long { dcid, kind: LongKind::Protected { version, level, number_at, end, .. }, .. }) =
            Header::parse(&udp.payload)
        else {
            return false;
        };
        let opens = || Keys::initial(version, dcid, Side::Client).open(&udp.payload[..end], number_at, level, 0);
        level == Level::Initial && opens().is_some()
    }

    /// `first` is from the client.
    pub fn new(words: Arc<Vocabulary>, first: &Udp) -> Observer {
        Observer::with(Decoder::new(words.clone(), Arc::default()), words, ends_of(Side::Client, first))
    }

    /// For the next connection between the same two programs.
    pub fn successor(&mut self, from: Side, first: &Udp) -> Observer {
        Observer::with(self.decoder.successor(), self.words.clone(), ends_of(from, first))
    }

    fn with(decoder: Decoder, words: Arc<Vocabulary>, ends: Ends) -> Observer {
        Observer {
            words,
            decoder,
            is_exact: false,
            secrets: Secrets::default(),
            batches: Default::default(),
            gaps: Gaps::default(),
            opening: Opening::default(),
            paths: vec![(ends, 0)],
            ids: Vec::new(),
            has_news: true,
            flights: Default::default(),
            has_settings: Default::default(),
            is_astray: false,
            counts: Counts::default(),
        }
    }

    /// Reports the events in one record, and those in earlier ones that waited for it.
    ///
    /// Each datagram is reported as `received`, since both sides are under test.
    pub fn read(&mut self, from: Side, udp: &Udp, is_exact: bool, keys: &KeyLog, io: &mut Io) {
        (self.is_exact, self.decoder.meets_batches) = (is_exact, !is_exact);
        if !is_exact && !self.is_attributable(from, udp) {
            return;
        }
        let (route, packets) = (Route { path: self.path(from, udp), ecn: udp.ecn }, self.counts.packets);
        let mut noted = io.events.len();
        self.batches[from as usize].read(&mut self.decoder, from, udp, route, io);
        while noted < io.events.len() {
            for index in std::mem::replace(&mut noted, io.events.len())..noted {
                self.note(&mut io.events[index], io.blobs);
            }
            self.secrets.install(&mut self.decoder, keys, self.flights[Side::Client as usize][1], io);
        }
        self.is_astray |= self.decoder.has_set_aside;
        self.is_exact &= !self.decoder.has_set_aside;
        // One packet on two paths was captured on both sides of a NAT, for all that we know.
        self.is_astray |= route.path != 0 && self.counts.packets == packets;
    }

    /// A packet that no key protects may answer one of another connection, which the capture lacks.
    fn is_attributable(&self, from: Side, udp: &Udp) -> bool {
        match Header::parse(&udp.payload) {
            Some(Header::Short | Header::Long { kind: LongKind::Protected { .. }, .. }) => true,
            Some(Header::Long { dcid, scid, kind }) => {
                let echoes = !matches!(kind, LongKind::VersionNegotiation { .. }) || self.is_id(Side::Client, scid);
                let is_first = self.opening.server.is_none() && !self.opening.may_follow_retry;
                let is_answer = from == Side::Server && !matches!(kind, LongKind::UnknownVersion(_));
                is_answer && is_first && echoes && self.is_id(from, dcid) && !udp.is_truncated
            }
            None => false,
        }
    }

    fn is_id(&self, sender: Side, dcid: &[u8]) -> bool {
        self.ids.iter().any(|(side, id)| *side == sender && **id == *dcid)
    }

    /// Whether the datagram is addressed to one of this connection's IDs, and does not begin afresh in another version.
    fn is_addressed(&self, from: Side, datagram: &[u8]) -> bool {
        let is_afresh = |version: Version| {
            self.opening.server.is_none() && self.opening.first.is_some_and(|(first, _)| first != version.number())
        };
        match Header::parse(datagram) {
            Some(Header::Long { kind: LongKind::Protected { version, level: Level::Initial, .. }, .. })
                if from == Side::Client && is_afresh(version) =>
            {
                false
            }
            Some(Header::Long { dcid, .. }) => self.is_id(from, dcid),
            Some(Header::Short) => self.ids.iter().any(|(side, id)| *side == from && datagram[1..].starts_with(id)),
            None => false,
        }
    }

    fn path(&mut self, from: Side, udp: &Udp) -> u8 {
        let ends = ends_of(from, udp);
        if let Some((_, path)) = self.paths.iter().find(|(known, _)| *known == ends) {
            return *path;
        }
        let names: &[u8] = match self.paths[0].0[1] {
            server if server == ends[1] => &CLIENTS_PATHS,
            server if server.is_ipv4() == ends[1].is_ipv4() => &[PREFERRED],
            _ => &[OTHER_FAMILY],
        };
        let free = names.iter().find(|name| self.paths.iter().all(|(_, used)| used != *name));
        // A path that the client did not choose, or to an address that was not offered, is the network's doing.
        self.is_astray |= free.is_none() || from == Side::Server || names.len() == 1 && !self.opening.offers_address;
        let path = *free.unwrap_or(&names[0]);
        self.paths.extend((self.paths.len() < MAX_KNOWN).then_some((ends, path)));
        self.has_news = true;
        path
    }

    fn note(&mut self, event: &mut Event, blobs: &Blobs) {
        let (words, kind, from) = (&*self.words, event.kind, event.from);
        let (packets, frames) = words.tally(std::slice::from_ref(event));
        (self.counts.packets, self.counts.frames) = (self.counts.packets + packets, self.counts.frames + frames);
        self.gaps.note(words, event);
        match kind {
            _ if kind == words.datagram.kind => event.fields[words.datagram.received] = 1,
            _ if kind == words.short_packet.kind || kind == words.stream.kind || kind == words.ack.kind => {}
            _ if kind == words.damaged_packet.kind => self.counts.unopened += 1,
            _ if kind == words.stateless_reset.kind || words.is_a(event, words.close.kind) => {
                self.counts.is_closed = true;
            }
            _ if kind == words.h3_settings_end.kind => self.has_settings[from as usize] = true,
            // Without the limit on its table, a side's use of QPACK cannot be decoded.
            _ if kind == words.qpack_capacity.kind
                || words.is_a(event, words.h3_section.kind) && event.fields[words.h3_section.encoded_count] > 0 =>
            {
                self.is_astray |= !self.has_settings[from.other() as usize];
            }
            _ => self.note_handshake(event, blobs),
        }
    }

    fn note_handshake(&mut self, event: &Event, blobs: &Blobs) {
        let (words, kind, from, field) = (self.words.clone(), event.kind, event.from, |at: usize| event.fields[at]);
        self.secrets.note(&words, event);
        match kind {
            _ if kind == words.initial_packet.kind => {
                let (dcid, scid) = (field(words.packet.dcid), field(words.long_packet.scid));
                self.learn_id(from.other(), blobs.get(scid));
                if from == Side::Server {
                    self.opening.server.get_or_insert(scid);
                } else if self.opening.first.is_none() {
                    self.opening.first = Some((field(words.long_packet.version), dcid));
                    self.opening.may_follow_retry = field(words.initial_packet.token) != 0;
                    self.learn_id(from, blobs.get(dcid));
                }
            }
            // The client may have chosen another of two connections that the server made of a repeated Initial.
            _ if kind == words.handshake_packet.kind => {
                self.is_astray |= !self.is_id(from, blobs.get(field(words.packet.dcid)));
            }
            _ if kind == words.retry.kind => {
                // The client may have had it undamaged.
                self.is_astray |= field(words.retry.tag_valid) == 0;
                self.learn_id(from.other(), blobs.get(field(words.retry.scid)));
            }
            _ if kind == words.new_connection_id.kind => {
                self.learn_id(from.other(), blobs.get(field(words.new_connection_id.cid)));
            }
            _ if kind == words.preferred_address.kind => {
                self.opening.offers_address = true;
                self.learn_id(from.other(), blobs.get(field(words.preferred_address.cid)));
            }
            _ if kind == words.original_destination_connection_id.kind && from == Side::Server => {
                let original = field(words.original_destination_connection_id.cid);
                self.opening.may_follow_retry &= self.opening.first.is_none_or(|(_, dcid)| dcid != original);
            }
            _ if kind == words.client_hello.kind => self.flights[from as usize][0] = true,
            // Each flight answers the one before it, and a HelloRetryRequest calls for another ClientHello.
            _ if kind == words.server_hello.kind => {
                let is_final = field(words.server_hello.retry) == 0;
                self.is_astray |= !std::mem::replace(&mut self.flights[Side::Client as usize][0], is_final);
                self.flights[from as usize][0] = is_final;
            }
            _ if kind == words.tls_message.kind && field(words.tls_message.r#type) == FINISHED => {
                self.flights[from as usize][1] = true;
                self.is_astray |= !self.flights[Side::Server as usize][1];
            }
            _ => {}
        }
    }

    fn learn_id(&mut self, sender: Side, id: &[u8]) {
        if !self.is_id(sender, id) {
            self.ids.drain(..usize::from(self.ids.len() == MAX_KNOWN));
            self.ids.push((sender, id.into()));
            self.has_news = true;
        }
    }

    /// The side that sent a datagram which is known to belong here.
    pub fn sender(&self, udp: &Udp) -> Side {
        let has = |side: Side, address| self.paths.iter().any(|(ends, _)| ends[side as usize] == address);
        let is_servers = has(Side::Server, udp.source) || has(Side::Client, udp.destination);
        if is_servers { Side::Server } else { Side::Client }
    }

    pub fn ends(&self) -> Ends {
        self.paths[0].0
    }

    /// Whether nothing past the Initial packets could be read, though the server went on.
    pub fn lacks_keys(&self) -> bool {
        self.secrets.are_missing()
    }

    /// Whether this datagram shows that a connection without keys has sent its last Initial packet.
    pub fn is_past_reading(&self, from: Side, udp: &Udp) -> bool {
        self.lacks_keys()
            && !self.is_exact
            && from == Side::Client
            && matches!(Header::parse(&udp.payload), Some(Header::Short))
    }

    /// Whether the capture is seen to miss packets, or to have them out of order.
    pub fn is_patchy(&self) -> bool {
        self.gaps.any_is_spoilt()
    }

    /// How many packets still wait for a handshake message that would let them be read.
    pub fn waiting(&self) -> usize {
        self.decoder.waiting()
    }

    /// Roughly how many bytes of traffic it holds.
    pub fn held(&self) -> usize {
        self.decoder.held()
    }

    /// The events of a record, in runs that each start with a datagram or a packet.
    pub fn packets<'e>(&self, events: &'e [Event]) -> impl Iterator<Item = &'e [Event]> + use<'e, '_> {
        let (model, datagram) = (&self.words.model, self.words.datagram.kind);
        events.chunk_by(move |_, next| model[next.kind].container.is_some_and(|container| container != datagram))
    }

    /// When the packet that starts these events was recorded, in microseconds, if it says.
    pub fn time_of(&self, packet: &[Event]) -> Option<u64> {
        let first = packet.first().filter(|first| self.words.is_a(first, self.words.protected.kind));
        first.map(|first| first.fields[self.words.protected.time])
    }

    /// Words for an event that give away no string from the wire, only its length.
    pub fn describe_discreetly(&self, event: &Event, in_full: bool) -> Option<Phrase> {
        self.words.describe(event, &Blobs::default(), self.decoder.protocol, in_full)
    }
}
