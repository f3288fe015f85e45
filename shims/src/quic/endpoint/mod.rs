//! An endpoint, for either side, that sends exactly what it is told and does the chores by itself.
//!
//! All that it knows of the connection comes from the decoder's events, for its own packets as for the peer's. It
//! carries on where a strict endpoint would close.

mod chores;
mod download;
mod draft;
mod encode;
mod greeting;
mod handshake;
mod http3;
mod outbox;
mod parameters;
mod paths;
mod replies;
mod sections;
mod stateless;
mod streams;
mod transmit;
mod welcome;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use margay_models::{Blobs, Event, Side};
use rustls::pki_types::ServerName;

use super::application::Protocol;
use super::tls::{Identity, Offer, Tickets, Tls};
use super::{Decoder, Level, Request, Suite, Vocabulary};
use crate::{Datagram, Detour, Ending, Fetched, Io, Phrase, Refusal, Reply, Shim, Story, Uptake};
use draft::Draft;
use outbox::Outbox;

/// What all the connections of a run have in common.
pub struct Settings {
    pub words: Arc<Vocabulary>,
    /// The side that the endpoint plays.
    pub side: Side,
    pub alpn: Vec<String>,
    pub server_name: ServerName<'static>,
    pub request: Arc<Request>,
    /// A server needs one; a client shows it if asked.
    pub identity: Option<Identity>,
    /// Those that a client must refuse, in the order of the model's `enum Discredit`; or none, if it may take any.
    pub discredited: Vec<Identity>,
}

pub struct Endpoint {
    settings: Arc<Settings>,
    words: Arc<Vocabulary>,
    side: Side,
    decoder: Decoder,
    tls: Option<Tls>,
    /// Those of the connection before.
    tickets: Option<Tickets>,
    earlier_key_log: String,
    offer: Offer,
    paths: paths::Paths,
    parameters: parameters::Parameters,
    progress: handshake::Progress,
    welcome: welcome::Welcome,
    chores: chores::Chores,
    outbox: Outbox,
    streams: streams::Streams,
    http3: http3::Http3,
    replies: replies::Replies,
    download: download::Download,
    /// The datagrams that are held back, those that no longer are, and the last that a scenario caused.
    held: Vec<Datagram>,
    released: VecDeque<Datagram>,
    last_own: Vec<u8>,
    /// How much each side has sent.
    bytes: [usize; 2],
    scid: Vec<u8>,
    dcid: Vec<u8>,
    token: Vec<u8>,
    spoilt_token: Option<Vec<u8>>,
    /// Whether the tester waits for all that is in flight to be acknowledged.
    settling: bool,
    has_closed: bool,
    peer_closed: bool,
    ignores_closes: bool,
    ending: Option<Ending>,
}

fn random_bytes(length: usize) -> Vec<u8> {
    rand::random_iter().take(length).collect()
}

impl Endpoint {
    pub fn new(settings: Arc<Settings>) -> Endpoint {
        let mut decoder = Decoder::new(settings.words.clone(), settings.request.clone());
        decoder.at_server = settings.side == Side::Server;
        Endpoint {
            words: settings.words.clone(),
            side: settings.side,
            decoder,
            tls: None,
            tickets: None,
            earlier_key_log: String::new(),
            offer: Default::default(),
            paths: Default::default(),
            parameters: Default::default(),
            progress: Default::default(),
            welcome: Default::default(),
            chores: Default::default(),
            outbox: Default::default(),
            streams: Default::default(),
            http3: Default::default(),
            replies: Default::default(),
            download: Default::default(),
            held: Vec::new(),
            released: VecDeque::new(),
            last_own: Vec::new(),
            bytes: [0; 2],
            scid: random_bytes(8),
            dcid: random_bytes(8),
            token: Vec::new(),
            spoilt_token: None,
            settling: false,
            has_closed: false,
            peer_closed: false,
            ignores_closes: false,
            ending: None,
            settings,
        }
    }

    /// Whether the handshake is confirmed.
    pub fn is_established(&self) -> bool {
        self.progress.confirmed
    }

    fn is_over(&self) -> bool {
        self.has_closed || self.peer_closed
    }

    fn protocol(&self) -> Protocol {
        self.decoder.protocol
    }

    /// Decodes a datagram from either side, and acts on what it holds.
    fn digest(&mut self, from: Side, datagram: &Datagram, io: &mut Io) {
        self.bytes[from as usize] += datagram.bytes.len();
        let mut next = io.events.len();
        self.decoder.datagram(from, datagram, io);
        io.events[next].fields[self.words.datagram.received] = (from != self.side).into();
        while next < io.events.len() {
            for event in &io.events[next..] {
                self.follow_handshake(event, io.blobs);
                if self.side == Side::Server {
                    self.follow_welcome(event, io.blobs);
                }
                self.follow_paths(event, io.blobs);
                self.do_chores(event, io.blobs, io.now);
                if event.from != self.side {
                    self.note_reply(event, io.blobs);
                    self.give_feedback(event);
                    self.follow_download(event);
                }
            }
            next = io.events.len();
            // New keys may open packets that were waiting.
            self.run_tls(io);
        }
        self.settling = self.settling && self.outbox.has_unacknowledged(self.progress.confirmed);
    }

    fn before_hello(&self, what: &str) -> Result<(), Refusal> {
        self.tls.is_none().then_some(()).ok_or_else(|| Refusal(format!("{what} must come before the handshake starts")))
    }

    fn need_keys(&mut self, level: Level) -> Result<(), Refusal> {
        if level == Level::ZeroRtt && self.offer.early_data {
            self.hello();
        }
        let missing = || Refusal(format!("there are no {} keys yet", level.name()));
        self.decoder.keys(self.side, level, self.progress.version_at(level)).map(drop).ok_or_else(missing)
    }
}

impl Shim for Endpoint {
    fn receive(&mut self, datagram: &Datagram, io: &mut Io) {
        // A stuck endpoint answers nothing, and the peer is not to be judged by what it makes of that.
        if !matches!(self.ending, Some(Ending::Stuck(_))) {
            self.notice_follower(&datagram.bytes);
            self.digest(self.side.other(), datagram, io);
        }
    }

    fn transmit(&mut self, io: &mut Io) -> Option<Datagram> {
        self.next_datagram(io)
    }

    fn preferred_addresses(&self) -> &[SocketAddr] {
        &self.paths.preferred
    }

    fn opening(&self, datagram: &Datagram) -> Option<Vec<u8>> {
        self.opened_by(&datagram.bytes)
    }

    fn listens_also(&mut self, address: SocketAddr) {
        self.welcome.spare_address = Some(address);
    }

    fn has_served(&self) -> bool {
        self.streams.has_served
    }

    fn timer(&self) -> Option<Duration> {
        self.retransmission_time()
    }

    fn act(&mut self, action: &str, arguments: &[u64]) -> Result<bool, Refusal> {
        match (action, arguments) {
            ("hello", []) => self.hello(),
            ("handshake", []) => self.proceed(),
            ("settle", []) => self.settle(),
            ("request", []) => self.request()?,
            ("respond", []) => self.respond()?,
            ("show_certificate", [discredit]) => {
                self.before_hello(action).map(|()| self.show_certificate(*discredit))?
            }
            ("prefer_address", []) => self.before_hello(action).map(|()| self.prefer_address())?,
            ("together", [frames]) => self.outbox.pack(*frames),
            ("stop" | "resume", [chore]) => self.chores.switch(*chore, action == "resume"),
            ("cid_length", [length]) => {
                self.before_hello(action).map(|()| self.scid = random_bytes(*length as u8 as usize))?
            }
            ("omit", [id]) => self.before_hello(action).map(|()| self.parameters.omit(*id))?,
            ("coalesce", [packets]) => self.outbox.coalesce(*packets),
            ("hold", [datagrams]) => self.outbox.holding = *datagrams,
            ("release", []) => self.released.extend(self.held.drain(..)),
            ("duplicate", [path]) => {
                self.outbox.push_ordered(Draft::raw(self.last_own.clone(), Some(*path as u8 % 16)))
            }
            ("overlook", [packets]) => self.chores.overlooking = *packets,
            ("mark", [ecn]) => self.paths.route.ecn = *ecn as u8 & 3,
            ("split_crypto", [size, backwards]) => self.progress.split = Some((*size as usize, *backwards == 1)),
            ("split_streams", [size, order]) => self.streams.split(*size, *order),
            _ => return Err(Refusal(format!("the QUIC shim has no action `{action}` with these arguments"))),
        }
        Ok(["hello", "handshake", "settle"].contains(&action))
    }

    fn send(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        self.encode(event, blobs)
    }

    fn send_filler(&mut self, event: &Event) {
        if self.words.is_a(event, self.words.frame.kind) {
            self.outbox.push_ordered(Draft::ping(Level::from_value(event.fields[self.words.frame.level])));
        }
    }

    fn awaiting(&self) -> Option<&'static str> {
        let unsettled = self.settling && !self.has_closed && self.outbox.has_unacknowledged(self.progress.confirmed);
        let awaited = self.awaited_in_handshake().or(unsettled.then_some("an acknowledgment"));
        awaited.filter(|_| !(self.peer_closed && self.ignores_closes))
    }

    fn has_fences(&self) -> bool {
        true
    }

    fn settle(&mut self) {
        if self.tls.is_some() && !self.is_over() && !self.progress.holds_retry() {
            self.settling = true;
            let level = self.progress.level();
            self.outbox.push(Draft::ping(level));
            // In 1-RTT the last packet may wait for its acknowledgment, so the one that matters is not the last.
            if level == Level::OneRtt {
                self.outbox.push(Draft { reliable: false, ..Draft::ping(level) });
            }
        }
    }

    fn fence(&mut self) {
        if self.tls.is_none() {
            self.hello();
        } else if self.awaited_in_handshake().is_none() {
            self.settle();
        }
    }

    fn proceed(&mut self) {
        self.complete_handshake();
    }

    fn begin_stimulus(&mut self) {
        self.outbox.begin_stimulus();
        self.chores.has_outdated_stimulus = false;
        self.replies.watched = None;
    }

    fn end_stimulus(&mut self) {
        // Transport parameters, or the lack of one, go out with the ClientHello.
        if self.tls.is_none() && !self.outbox.has_stimulus() {
            self.hello();
        }
        self.outbox.end_stimulus();
    }

    fn repeat_stimulus(&mut self) {
        self.outbox.repeat_stimulus();
    }

    fn uptake(&self) -> Uptake {
        self.outbox.uptake()
    }

    fn reply(&self) -> Reply {
        self.replies.to_watched()
    }

    fn aborts(&self) -> Vec<u64> {
        if self.ignores_closes { Vec::new() } else { self.replies.aborts() }
    }

    fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    fn has_closed(&self) -> bool {
        self.has_closed
    }

    fn leave(&mut self) {
        self.outbox.clear();
        if self.tls.is_some() && !self.is_over() {
            // A server that has our Finished reads no more Handshake packets, so both levels get one.
            let level = self.progress.level();
            for level in [level].into_iter().chain((level == Level::Handshake).then_some(Level::OneRtt)) {
                // CONNECTION_CLOSE with NO_ERROR.
                self.outbox.push_ordered(Draft::once(level, vec![0x1c, 0, 0, 0]));
            }
        }
    }

    fn start_over(&mut self) {
        let earlier_key_log = self.key_log();
        let (decoder, tickets) =
            (self.decoder.successor(), self.tls.take().map(|tls| tls.tickets).or(self.tickets.take()));
        *self = Endpoint { decoder, tickets, earlier_key_log, ..Endpoint::new(self.settings.clone()) };
    }

    fn ignore_closes(&mut self) {
        self.ignores_closes = true;
    }

    fn negotiated(&self) -> Vec<(&'static str, String)> {
        let Some(tls) = self.tls.as_ref().filter(|_| self.progress.confirmed) else { return Vec::new() };
        vec![
            ("version", self.progress.version.ordinal().to_string()),
            ("alpn", String::from_utf8_lossy(tls.alpn().unwrap_or_default()).into_owned()),
            ("cipher_suite", tls.suite().map_or("", Suite::name).into()),
            ("retry", self.progress.retried.to_string()),
        ]
    }

    fn tally(&self, events: &[Event]) -> (u64, u64) {
        self.words.tally(events)
    }

    fn describe(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<Phrase> {
        self.words.describe(event, blobs, self.protocol(), in_full)
    }

    fn detour(&self, packet: &Event, reported: Duration) -> Option<Detour> {
        let (words, field) = (&self.words, |index: usize| packet.fields[index]);
        if words.is_a(packet, words.packet.kind) && field(words.packet.delayed) == 1 {
            return Some(Detour::HeldBack { datagram_size: field(words.packet.datagram_size) as usize });
        }
        let came = words.is_a(packet, words.protected.kind).then(|| field(words.protected.time))?;
        (u128::from(came) != reported.as_micros()).then(|| Detour::CameAt(Duration::from_micros(came)))
    }

    fn key_log(&self) -> String {
        self.earlier_key_log.clone() + &self.tls.as_ref().map(Tls::key_log).unwrap_or_default()
    }

    fn qlog(&self, story: &Story) -> Option<Vec<u8>> {
        Some(self.words.qlog(self.side, story))
    }

    fn fetch(&mut self) -> bool {
        self.request_if_allowed()
    }

    fn fetched(&self) -> Fetched {
        self.downloaded()
    }
}
