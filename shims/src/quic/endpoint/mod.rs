//! An endpoint, for either side, that sends exactly what it is told and does the chores by itself.
//!
//! All that it knows of the connection comes from the decoder's events, for its own packets as for the peer's. It
//! carries on where a strict endpoint would close.

mod chores;
mod encode;
mod handshake;
mod outbox;
mod parameters;
mod transmit;

use std::sync::Arc;
use std::time::Duration;

use margay_models::{Blobs, Event, Side};
use rustls::pki_types::ServerName;

use super::application::Protocol;
use super::tls::{Identity, Tls};
use super::{Decoder, Level, Request, Suite, Vocabulary};
use crate::{Ending, Io, Phrase, Refusal, Shim, Uptake};
use outbox::{Draft, Outbox};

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
}

pub struct Endpoint {
    settings: Arc<Settings>,
    words: Arc<Vocabulary>,
    side: Side,
    decoder: Decoder,
    tls: Option<Tls>,
    suite: Option<Suite>,
    parameters: parameters::Parameters,
    progress: handshake::Progress,
    chores: chores::Chores,
    outbox: Outbox,
    scid: Vec<u8>,
    dcid: Vec<u8>,
    token: Vec<u8>,
    /// Whether the tester waits for all that is in flight to be acknowledged.
    settling: bool,
    has_closed: bool,
    ending: Option<Ending>,
}

fn random_bytes(length: usize) -> Vec<u8> {
    rand::random_iter().take(length).collect()
}

impl Endpoint {
    pub fn new(settings: Arc<Settings>) -> Endpoint {
        Endpoint {
            words: settings.words.clone(),
            side: settings.side,
            decoder: Decoder::new(settings.words.clone(), settings.request.clone()),
            tls: None,
            suite: None,
            parameters: Default::default(),
            progress: Default::default(),
            chores: Default::default(),
            outbox: Default::default(),
            scid: random_bytes(8),
            dcid: random_bytes(8),
            token: Vec::new(),
            settling: false,
            has_closed: false,
            ending: None,
            settings,
        }
    }

    /// Whether the handshake is confirmed.
    pub fn is_established(&self) -> bool {
        self.progress.confirmed
    }

    fn protocol(&self) -> Protocol {
        self.tls.as_ref().and_then(Tls::alpn).map_or(Protocol::Other, Protocol::from_alpn)
    }

    /// Decodes a datagram from either side, and acts on what it holds.
    fn digest(&mut self, from: Side, datagram: &[u8], io: &mut Io) {
        let mut next = io.events.len();
        self.decoder.datagram(from, datagram, io);
        while next < io.events.len() {
            for event in &io.events[next..] {
                self.follow_handshake(event, io.blobs);
                self.do_chores(event, io.blobs, io.now);
            }
            next = io.events.len();
            // New keys may open packets that were waiting.
            self.run_tls(io);
        }
    }

    fn before_hello(&self, what: &str) -> Result<(), Refusal> {
        self.tls.is_none().then_some(()).ok_or_else(|| Refusal(format!("{what} must come before the handshake starts")))
    }

    fn need_keys(&mut self, level: Level) -> Result<(), Refusal> {
        let missing = || Refusal(format!("there are no {} keys yet", level.name()));
        self.decoder.keys(self.side, level).map(drop).ok_or_else(missing)
    }
}

impl Shim for Endpoint {
    fn receive(&mut self, datagram: &[u8], io: &mut Io) {
        // A stuck endpoint answers nothing, and the peer is not to be judged by what it makes of that.
        if !matches!(self.ending, Some(Ending::Stuck(_))) {
            self.digest(self.side.other(), datagram, io);
        }
    }

    fn transmit(&mut self, io: &mut Io) -> Option<Vec<u8>> {
        let datagram = self.next_datagram(io.now)?;
        self.digest(self.side, &datagram, io);
        Some(datagram)
    }

    fn timer(&self) -> Option<Duration> {
        self.retransmission_time()
    }

    fn act(&mut self, action: &str, arguments: &[u64]) -> Result<(), Refusal> {
        match (action, arguments) {
            ("hello", []) => self.hello(),
            ("handshake", []) => self.proceed(),
            ("settle", []) => self.settle(),
            ("request", []) => self.request()?,
            ("together", [frames]) => self.outbox.pack(*frames),
            ("stop" | "resume", [chore]) => self.chores.switch(*chore, action == "resume"),
            ("cid_length", [length]) => {
                self.before_hello(action).map(|()| self.scid = random_bytes(*length as u8 as usize))?
            }
            ("omit", [id]) => self.before_hello(action).map(|()| self.parameters.omit(*id))?,
            ("prefer_cipher", [id]) => {
                self.before_hello(action)?;
                self.suite =
                    Some(Suite::from_id(*id).ok_or_else(|| Refusal(format!("{id:#x} is no cipher suite of QUIC")))?);
            }
            _ => return Err(Refusal(format!("the QUIC shim has no action `{action}` with these arguments"))),
        }
        Ok(())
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
        let unsettled = self.settling && !self.has_closed && self.outbox.has_unacknowledged();
        self.awaited_in_handshake().or(unsettled.then_some("an acknowledgment"))
    }

    fn has_fences(&self) -> bool {
        true
    }

    fn settle(&mut self) {
        if self.tls.is_some() && !self.has_closed {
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

    fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    fn has_closed(&self) -> bool {
        self.has_closed
    }

    fn leave(&mut self) {
        self.outbox.clear();
        if self.tls.is_some() && !self.has_closed {
            // A server that has our Finished reads no more Handshake packets, so both levels get one.
            let level = self.progress.level();
            for level in [level].into_iter().chain((level == Level::Handshake).then_some(Level::OneRtt)) {
                // CONNECTION_CLOSE with NO_ERROR.
                self.outbox.push_ordered(Draft::once(level, vec![0x1c, 0, 0, 0]));
            }
        }
    }

    fn negotiated(&self) -> Vec<(&'static str, String)> {
        let Some(tls) = self.tls.as_ref().filter(|_| self.progress.confirmed) else { return Vec::new() };
        vec![
            ("version", "1".into()),
            ("alpn", String::from_utf8_lossy(tls.alpn().unwrap_or_default()).into_owned()),
            ("cipher_suite", tls.suite().map_or("", Suite::name).into()),
            ("retry", (!self.token.is_empty()).to_string()),
        ]
    }

    fn tally(&self, events: &[Event]) -> (u64, u64) {
        let words = &self.words;
        let frames =
            events.iter().filter(|event| words.is_a(event, words.frame.kind) && event.kind != words.ack_range.kind);
        let packets = events.iter().filter(|event| words.model[event.kind].container == Some(words.datagram.kind));
        (packets.count() as u64, frames.count() as u64)
    }

    fn describe(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<Phrase> {
        self.words.describe(event, blobs, in_full)
    }
}
