//! Opening the connection: TLS, Retry, and moving from level to level.

use margay_models::tree::IntWire;
use margay_models::{Blobs, Event, Side};

use super::Endpoint;
use super::chores::Chore;
use super::draft::{Draft, Form};
use crate::quic::application::Protocol;
use crate::quic::tls::Tls;
use crate::quic::{Level, Version};
use crate::wire::{Reader, Writer, padded_slice};
use crate::{Ending, Io};

/// Leaves room in a full-size datagram for the longest header, with a token of the usual size.
const CRYPTO_CHUNK: usize = 900;
pub(super) const HANDSHAKE_DONE: &str = "HANDSHAKE_DONE";

#[derive(Default)]
pub(super) struct Progress {
    goal: Goal,
    /// An Initial packet has come from the peer.
    heard: bool,
    /// This side has sent an unknown version, which is what any Version Negotiation may be about.
    tried_other_version: bool,
    /// The Initial keys are given up: a client has sent a Handshake packet, or a server has received one.
    past_initial: bool,
    /// A client has sent a Handshake or a 1-RTT packet.
    pub past_early_data: bool,
    pub confirmed: bool,
    /// The server's first Handshake packet is the stimulus, whenever it comes to be written.
    is_stimulus: bool,
    /// They may open packets that have been waiting.
    has_new_keys: bool,
    /// This side's Finished, while it is held back.
    held: Vec<u8>,
    /// The size of the pieces in which TLS messages are sent, and whether the last goes first.
    pub split: Option<(usize, bool)>,
    /// How many bytes are to follow the ClientHello.
    pub trailing: usize,
    /// The Source Connection ID and token of a Retry that waits to be followed.
    retry: Option<(Vec<u8>, Vec<u8>)>,
    pub retried: bool,
    /// TLS has refused the answer to a hopeless offer. Fences still show whether the server closes.
    given_up: bool,
    /// The version of the first packet, and the one in use.
    pub original: Version,
    pub version: Version,
    /// How much has been put into each level's CRYPTO stream.
    written: [u64; 4],
    /// The number of the first 1-RTT packet sent for want of a HANDSHAKE_DONE.
    asked_at: Option<u64>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    #[default]
    Nothing,
    Hello,
    Confirmed,
}

impl Progress {
    /// The level that the peer is sure to read.
    pub fn level(&self) -> Level {
        match (self.confirmed, self.past_initial) {
            (true, _) => Level::OneRtt,
            (_, true) => Level::Handshake,
            _ => Level::Initial,
        }
    }

    pub fn version_at(&self, level: Level) -> Version {
        if level == Level::ZeroRtt { self.original } else { self.version }
    }

    pub fn holds_retry(&self) -> bool {
        self.retry.is_some()
    }

    pub fn has_left(&self, level: Level) -> bool {
        level < self.level()
    }

    /// Whether a Handshake packet would make the server give up its Initial keys too soon for the scenario.
    pub fn holds_handshake(&self) -> bool {
        self.goal == Goal::Hello && !self.past_initial
    }
}

/// Where the last of these TLS messages starts.
fn last_message(messages: &[u8]) -> usize {
    let mut rest = Reader(messages);
    let sizes = std::iter::from_fn(|| rest.uint(1).and(rest.prefixed(3)).map(|body| 4 + body.len()));
    messages.len() - sizes.last().unwrap_or(0)
}

impl Endpoint {
    pub(super) fn hello(&mut self) {
        self.hello_in(Form::default());
    }

    /// Starts the handshake, with the first packet in this form.
    pub(super) fn hello_in(&mut self, form: Form) {
        if self.side == Side::Server {
            self.progress.goal = self.progress.goal.max(Goal::Hello);
            self.progress.is_stimulus |= self.outbox.is_marking();
            self.answer_hello();
        } else if self.tls.is_none() {
            self.progress.goal = Goal::Hello;
            self.decoder.set_initial_keys(&self.dcid);
            self.start_tls([None; 2]);
            self.write_tls(Some(form));
        }
    }

    /// A server starts TLS once it has been told to and has all that it needs.
    fn answer_hello(&mut self) {
        if self.tls.is_none() && self.progress.goal > Goal::Nothing && self.welcome.awaited().is_none() {
            let [original, retry] = self.welcome.connection_ids();
            self.start_tls([original.as_deref(), retry.as_deref()]);
            self.feed_tls();
        }
    }

    pub(super) fn complete_handshake(&mut self) {
        self.hello();
        self.progress.goal = Goal::Confirmed;
        if let Some((scid, token)) = self.progress.retry.take() {
            self.follow_retry(scid, token, None);
        }
        let finished = std::mem::take(&mut self.progress.held);
        self.send_tls(Level::Handshake, &finished, None);
    }

    pub(super) fn awaited_in_handshake(&self) -> Option<&'static str> {
        match self.progress.goal {
            _ if self.side == Side::Server && self.welcome.awaited().is_some() => self.welcome.awaited(),
            Goal::Nothing => None,
            // Some TLS stacks that send 0-RTT have no key for Handshake packets until they have the Finished.
            Goal::Hello if self.side == Side::Server => {
                (self.progress.holds_handshake() && !self.welcome.early_data).then_some("a Handshake packet")
            }
            _ if self.progress.holds_retry() || self.progress.given_up => None,
            _ if !self.progress.heard => Some("an answer to the first Initial"),
            _ if !self.tls.as_ref().is_some_and(Tls::is_complete) => Some("the rest of the handshake"),
            Goal::Confirmed if !self.progress.confirmed => Some(HANDSHAKE_DONE),
            _ => None,
        }
    }

    /// What to send when the handshake stalls with nothing in flight.
    pub(super) fn probe(&mut self) {
        if self.progress.goal == Goal::Confirmed && self.tls.as_ref().is_some_and(Tls::is_complete) {
            self.progress.asked_at.get_or_insert(self.chores.next_number(Level::OneRtt));
            self.outbox.push(Draft::once(Level::OneRtt, vec![0x01]));
        } else {
            self.outbox.push(Draft::once(self.progress.level(), vec![0x01]));
        }
    }

    fn start_tls(&mut self, earlier_ids: [Option<&[u8]>; 2]) {
        let wide = !self.chores.does(Chore::ShorteningIntegers);
        let parameters = self.parameters.encode(&self.scid, earlier_ids, self.progress.version, wide);
        match Tls::new(&self.settings, self.tickets.take(), &self.offer, &parameters) {
            Ok(tls) => self.tls = Some(tls),
            Err(error) => self.stick(format!("TLS cannot start: {error}")),
        }
        self.install_secrets();
    }

    fn install_secrets(&mut self) {
        let Some((suite, tls)) = self.tls.as_mut().and_then(|tls| Some((tls.suite()?, tls))) else { return };
        let secrets = tls.take_secrets();
        secrets.iter().for_each(|(side, level, secret)| self.decoder.install(*side, *level, suite, secret));
        self.progress.has_new_keys |= !secrets.is_empty();
    }

    pub(super) fn stick(&mut self, reason: String) {
        self.ending.get_or_insert(Ending::Stuck(reason));
    }

    pub(super) fn run_tls(&mut self, io: &mut Io) {
        if self.side == Side::Server {
            self.answer_hello();
        }
        self.feed_tls();
        // What 0-RTT packets hold means nothing before the server's parameters and protocol are out.
        if (self.side == Side::Client || self.welcome.has_answered) && std::mem::take(&mut self.progress.has_new_keys) {
            self.decoder.reopen(io);
        }
    }

    fn feed_tls(&mut self) {
        let Some(tls) = &mut self.tls else { return };
        for level in [Level::Initial, Level::Handshake, Level::OneRtt] {
            // After the handshake TLS has only tickets to offer, and nothing it says may stop the connection.
            let bytes = self.decoder.take_handshake_bytes(self.side.other(), level);
            if !bytes.is_empty()
                && let (false, Err(error)) = (tls.is_complete(), tls.read(level, bytes))
            {
                if !self.offer.is_hopeless() {
                    return self.stick(format!("the TLS handshake failed: {error}"));
                }
                self.progress.given_up = true;
            }
        }
        let confirms = self.side == Side::Server && tls.is_complete() && !self.progress.confirmed;
        self.install_secrets();
        self.write_tls(None);
        if confirms {
            if self.chores.does(Chore::Confirming) {
                self.outbox.push(Draft::reliable(Level::OneRtt, vec![0x1e]));
            }
            self.confirm();
        }
    }

    fn write_tls(&mut self, mut first: Option<Form>) {
        while let Some((level, mut bytes)) = self.tls.as_mut().and_then(Tls::write) {
            // The start of a Certificate that never ends. A ClientHello could be the answer to a HelloRetryRequest.
            bytes.extend(padded_slice(&[11, 0, 0x40, 0], 0, std::mem::take(&mut self.progress.trailing) as u64));
            if level == Level::Handshake && self.progress.goal == Goal::Hello {
                let kept_from = if self.side == Side::Server { last_message(&bytes) } else { 0 };
                self.progress.held.extend(bytes.drain(kept_from..));
            }
            self.send_tls(level, &bytes, first.take());
        }
    }

    /// With a form, the first packet has it, and is the stimulus if one is being sent.
    fn send_tls(&mut self, level: Level, bytes: &[u8], mut first: Option<Form>) {
        let (size, backwards) = self.progress.split.unwrap_or((CRYPTO_CHUNK, false));
        let mut frames: Vec<_> =
            bytes.chunks(size.clamp(1, CRYPTO_CHUNK)).map(|chunk| self.crypto_frame(level, chunk)).collect();
        if backwards {
            frames.reverse();
        }
        for draft in frames.into_iter().map(|frame| Draft::reliable(level, frame)) {
            match first.take() {
                Some(form) => self.outbox.push_watched(Draft { form, ..draft }),
                None if level == Level::Handshake && std::mem::take(&mut self.progress.is_stimulus) => {
                    self.outbox.push_stimulus(draft);
                }
                None => self.outbox.push(draft),
            }
        }
    }

    /// A CRYPTO frame that adds to the level's stream.
    pub(super) fn crypto_frame(&mut self, level: Level, data: &[u8]) -> Vec<u8> {
        let mut frame = vec![0x06];
        frame.varint(self.progress.written[level as usize]);
        frame.prefixed(data, IntWire::Varint);
        self.progress.written[level as usize] += data.len() as u64;
        frame
    }

    fn confirm(&mut self) {
        if std::mem::replace(&mut self.progress.confirmed, true) {
            return;
        }
        self.outbox.forget(|draft| draft.level.space() != Level::OneRtt.space());
        self.outbox.end_backoff();
        if self.protocol() == Protocol::H3 && self.chores.does(Chore::OpeningControl) {
            self.open_control();
        }
    }

    pub(super) fn follow_handshake(&mut self, event: &Event, blobs: &Blobs) {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        if kind == words.handshake_packet.kind && event.from == Side::Client {
            self.progress.past_initial = true;
            self.outbox.forget(|draft| draft.level == Level::Initial);
        }
        if event.from == self.side {
            self.progress.past_early_data |= kind == words.handshake_packet.kind || kind == words.short_packet.kind;
            self.progress.tried_other_version |= kind == words.unknown_version.kind;
            return;
        }
        if kind == words.initial_packet.kind && !std::mem::replace(&mut self.progress.heard, true) {
            self.dcid = blobs.get(field(words.long_packet.scid)).to_vec();
            self.chores.add_peer_id(0, &self.dcid);
            if self.side == Side::Server {
                self.progress.version = Version::from_number(field(words.long_packet.version)).unwrap_or_default();
                self.progress.original = self.progress.version;
            }
        }
        if self.side == Side::Server {
            return;
        }
        if words.is_a(event, words.long_packet.kind) && self.progress.version == self.progress.original {
            self.progress.version = Version::from_number(field(words.long_packet.version)).unwrap_or_default();
        } else if kind == words.stateless_reset.kind && !self.chores.has_outdated_stimulus {
            self.outbox.answered(|draft| draft.form.raw);
        } else if kind == words.handshake_done.kind && self.progress.held.is_empty() && self.progress.past_initial {
            self.confirm();
        } else if kind == words.ack.kind && field(words.frame.level) == Level::OneRtt as u64 {
            if self.progress.asked_at.is_some_and(|number| field(words.ack.largest) >= number) {
                self.confirm();
            }
        } else if kind == words.retry.kind && field(words.retry.tag_valid) == 1 {
            let [scid, token] = [words.retry.scid, words.retry.token].map(|index| blobs.get(field(index)).to_vec());
            if self.tls.is_none() {
                self.outbox.answered(|draft| draft.form.raw);
            } else if field(words.retry.version) == self.progress.original.number() {
                self.take_retry(scid, token);
            }
        } else if kind == words.version_negotiation.kind {
            self.outbox.answered(|draft| draft.form.raw || draft.reliable);
            if !self.progress.heard && !self.progress.tried_other_version && !self.outbox.has_stimulus() {
                self.stick(format!("the server does not speak QUIC version {}", self.progress.original.ordinal()));
            }
        }
    }

    fn take_retry(&mut self, scid: Vec<u8>, token: Vec<u8>) {
        if self.progress.heard || self.progress.retried || self.progress.holds_retry() || token.is_empty() {
            return;
        }
        self.outbox.answered(|draft| draft.reliable);
        match self.chores.does(Chore::FollowingRetries) {
            true => self.follow_retry(scid, token, None),
            false => self.progress.retry = Some((scid, token)),
        }
    }

    /// Sends the first flight again. A form does as in `send_tls`.
    pub(super) fn follow_retry(&mut self, dcid: Vec<u8>, token: Vec<u8>, first: Option<Form>) {
        self.decoder.set_initial_keys(&dcid);
        (self.dcid, self.token, self.progress.retry, self.progress.retried) = (dcid, token, None, true);
        if let Some(form) = first
            && let Some(draft) = self.outbox.recall()
        {
            self.outbox.push_watched(Draft { form, ..draft });
        }
        self.outbox.end_backoff();
        self.outbox.requeue();
    }
}
