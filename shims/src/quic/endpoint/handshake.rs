//! Opening the connection: TLS, Retry, and moving from level to level.

use margay_models::tree::IntWire;
use margay_models::{Blobs, Event, Side};

use super::Endpoint;
use super::outbox::{Draft, Form};
use crate::quic::Level;
use crate::quic::application::{CONTROL_OPENING, CONTROL_STREAM, Protocol};
use crate::quic::tls::Tls;
use crate::wire::Writer;
use crate::{Ending, Io};

/// Leaves room in a full-size datagram for the longest header, with a token of the usual size.
const CRYPTO_CHUNK: usize = 900;

#[derive(Default)]
pub(super) struct Progress {
    goal: Goal,
    /// An Initial packet has come from the peer.
    heard: bool,
    /// This side has sent an unknown version, which is what any Version Negotiation may be about.
    tried_other_version: bool,
    /// The Initial keys are given up: a client has sent a Handshake packet, or a server has received one.
    past_initial: bool,
    pub confirmed: bool,
    /// The client's Finished, while it is held back.
    held: Vec<Draft>,
    /// How much has been put into each level's CRYPTO stream.
    written: [u64; 4],
    /// The number of the first 1-RTT packet sent for want of a HANDSHAKE_DONE.
    asked_at: Option<u64>,
}

#[derive(Default, Clone, Copy, PartialEq, PartialOrd)]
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

    pub fn has_left(&self, level: Level) -> bool {
        level < self.level()
    }

    /// Whether a Handshake packet would make the server give up its Initial keys too soon for the scenario.
    pub fn holds_handshake(&self) -> bool {
        self.goal == Goal::Hello && !self.past_initial
    }
}

impl Endpoint {
    pub(super) fn hello(&mut self) {
        self.hello_in(Form::default());
    }

    /// Starts the handshake, with the first packet in this form.
    pub(super) fn hello_in(&mut self, form: Form) {
        if self.tls.is_none() && self.side == Side::Client {
            self.progress.goal = Goal::Hello;
            self.decoder.set_initial_keys(&self.dcid);
            self.start_tls(None);
            self.write_tls(Some(form));
        }
    }

    pub(super) fn complete_handshake(&mut self) {
        self.hello();
        self.progress.goal = Goal::Confirmed;
        std::mem::take(&mut self.progress.held).into_iter().for_each(|draft| self.outbox.push(draft));
    }

    pub(super) fn awaited_in_handshake(&self) -> Option<&'static str> {
        match self.progress.goal {
            Goal::Nothing => None,
            _ if !self.progress.heard => Some("an answer to the first Initial"),
            _ if !self.tls.as_ref().is_some_and(Tls::is_complete) => Some("the rest of the handshake"),
            Goal::Confirmed if !self.progress.confirmed => Some("HANDSHAKE_DONE"),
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

    fn start_tls(&mut self, original_dcid: Option<&[u8]>) {
        match Tls::new(&self.settings, self.suite, self.parameters.encode(&self.scid, original_dcid)) {
            Ok(tls) => self.tls = Some(tls),
            Err(error) => self.stick(format!("TLS cannot start: {error}")),
        }
    }

    pub(super) fn stick(&mut self, reason: String) {
        self.ending.get_or_insert(Ending::Stuck(reason));
    }

    pub(super) fn run_tls(&mut self, io: &mut Io) {
        let Some(tls) = &mut self.tls else { return };
        for level in [Level::Initial, Level::Handshake, Level::OneRtt] {
            // After the handshake TLS has only tickets to offer, and nothing it says may stop the connection.
            let bytes = self.decoder.take_handshake_bytes(self.side.other(), level);
            if !bytes.is_empty()
                && !tls.is_complete()
                && let Err(error) = tls.read(level, bytes)
            {
                return self.stick(format!("the TLS handshake failed: {error}"));
            }
        }
        for (side, level, secret) in tls.take_secrets() {
            if let Some(suite) = tls.suite() {
                self.decoder.install(side, level, suite, &secret, io);
            }
        }
        let confirms = self.side == Side::Server && tls.is_complete() && !self.progress.confirmed;
        self.write_tls(None);
        if confirms {
            self.outbox.push(Draft::reliable(Level::OneRtt, vec![0x1e]));
            self.confirm();
        }
    }

    fn write_tls(&mut self, mut first: Option<Form>) {
        while let Some((level, bytes)) = self.tls.as_mut().and_then(Tls::write) {
            for chunk in bytes.chunks(CRYPTO_CHUNK) {
                let draft = Draft::reliable(level, self.crypto_frame(level, chunk));
                match first.take() {
                    Some(form) => self.outbox.push_watched(Draft { form, ..draft }),
                    None if level == Level::Handshake && self.progress.goal == Goal::Hello => {
                        self.progress.held.push(draft)
                    }
                    None => self.outbox.push(draft),
                }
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
        self.outbox.forget(|draft| draft.level != Level::OneRtt);
        self.outbox.end_backoff();
        if self.protocol() == Protocol::H3 {
            let id = CONTROL_STREAM + self.side as u64;
            self.outbox.push(self.stream_draft(id, 0, CONTROL_OPENING.len() as u64, false));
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
            self.progress.tried_other_version |= kind == words.unknown_version.kind;
            return;
        }
        if kind == words.initial_packet.kind && !std::mem::replace(&mut self.progress.heard, true) {
            self.dcid = blobs.get(field(words.long_packet.scid)).to_vec();
            self.chores.add_peer_id(0, &self.dcid);
            if self.side == Side::Server {
                self.start_tls(Some(blobs.get(field(words.packet.dcid))));
            }
        }
        if self.side == Side::Server {
            return;
        }
        if kind == words.handshake_done.kind && self.progress.held.is_empty() && self.progress.past_initial {
            self.confirm();
        } else if kind == words.ack.kind && field(words.frame.level) == Level::OneRtt as u64 {
            if self.progress.asked_at.is_some_and(|number| field(words.ack.largest) >= number) {
                self.confirm();
            }
        } else if kind == words.retry.kind && field(words.retry.tag_valid) == 1 {
            self.follow_retry(blobs.get(field(words.retry.scid)), blobs.get(field(words.retry.token)));
        } else if kind == words.version_negotiation.kind {
            self.outbox.answered(|draft| draft.form.raw || draft.reliable);
            if !self.progress.heard && !self.progress.tried_other_version && !self.outbox.has_stimulus() {
                self.stick("the server does not speak QUIC version 1".into());
            }
        }
    }

    fn follow_retry(&mut self, scid: &[u8], token: &[u8]) {
        if self.progress.heard || !self.token.is_empty() || token.is_empty() {
            return;
        }
        self.outbox.answered(|draft| draft.reliable);
        (self.dcid, self.token) = (scid.to_vec(), token.to_vec());
        self.decoder.set_initial_keys(scid);
        self.outbox.end_backoff();
        self.outbox.requeue();
    }
}
