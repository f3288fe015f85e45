//! The events that a scenario sends, to drafts of packets.

use margay_models::tree::IntWire;
use margay_models::{Blobs, Event, Side};

use super::Endpoint;
use super::chores::Chore;
use super::draft::{Damage, Draft, Form};
use crate::Refusal;
use crate::quic::{Level, Version};
use crate::wire::{Writer, leading_varints, varint_size, widened, write_fields};

/// The most bytes of frames that fit a full-size datagram behind any header without a token.
const MAX_FRAMES: usize = 1120;
/// The largest datagram whose packet can state its length in two bytes.
pub(super) const MAX_DATAGRAM: u64 = 16_383;

impl Endpoint {
    pub(super) fn encode(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let draft = if words.is_a(event, words.frame.kind) {
            self.need_keys(Level::from_value(field(words.frame.level)))?;
            self.frame_draft(event, blobs)
        } else if words.is_a(event, words.packet.kind) {
            let Some(draft) = self.packet_draft(event, blobs)? else { return Ok(()) };
            Some(draft)
        } else if words.is_a(event, words.parameter.kind) || kind == words.parameters_end.kind {
            return self.parameter(event, blobs);
        } else if words.is_http3(event) {
            return self.encode_http3(event, blobs);
        } else if kind == words.client_hello.kind {
            return self.client_hello(event);
        } else if kind == words.encrypted_extensions.kind {
            return self.encrypted_extensions(event);
        } else if kind == words.tls_message.kind {
            let (w, mut message) = (&words.tls_message, vec![field(words.tls_message.r#type) as u8]);
            message.prefixed(blobs.get(field(w.body)), IntWire::BigEndian(3));
            let level = Level::from_value(field(w.level));
            Some(Draft::reliable(level, self.crypto_frame(level, &message)))
        } else if kind == words.damaged_packet.kind {
            Some(self.damaged_draft(event))
        } else {
            self.stateless_draft(event, blobs)?
        };

        let name = &words.model[kind].name;
        let draft = draft.ok_or_else(|| Refusal(format!("the QUIC shim cannot send `{name}`")))?;
        if !draft.form.raw {
            self.need_keys(draft.level)?;
            if draft.frames.len() > MAX_FRAMES {
                return Err(Refusal(format!("this `{name}` has more than the {MAX_FRAMES} bytes that fit a packet")));
            }
        }
        self.outbox.push_ordered(draft);
        Ok(())
    }

    fn frame_draft(&mut self, event: &Event, blobs: &Blobs) -> Option<Draft> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let level = Level::from_value(field(words.frame.level));
        let (tag, body) = self.frame_parts(event, level, blobs)?;
        if let Some((id, _)) = words.abort_of(event, self.protocol()) {
            self.replies.give_up(id);
        }

        let mut frames = Vec::new();
        frames.wide_varint(tag, (varint_size(tag) << field(words.frame.long_type)).min(8));
        frames.extend(&body[..body.len().saturating_sub(field(words.frame.truncated) as usize)]);

        // Path frames are never sent twice, and fill their datagram.
        let on_path = kind == words.path_challenge.kind || kind == words.path_response.kind;
        let mut draft = Draft::once(level, frames);
        draft.reliable = words.elicits(event) && !on_path;
        draft.form.path = Some(field(words.frame.path) as u8);
        draft.form.datagram_size = on_path.then_some(field(words.frame.datagram_size).min(MAX_DATAGRAM) as usize);
        draft.stream =
            words.stream_of(event).filter(|_| kind == words.stream.kind || kind == words.stream_data_blocked.kind);
        Some(draft)
    }

    /// A frame's type, and the bytes after it.
    fn frame_parts(&mut self, event: &Event, level: Level, blobs: &Blobs) -> Option<(u64, Vec<u8>)> {
        let words = &self.words;
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let mut body = Vec::new();
        let tag = if kind == words.padding.kind {
            body.resize(field(words.padding.length).saturating_sub(1) as usize, 0);
            0x00
        } else if kind == words.ack.kind {
            let w = &words.ack;
            [field(w.largest), field(w.delay), 0, field(w.first_range)]
                .into_iter()
                .for_each(|value| body.varint(value));
            let counts = [w.ect0_count, w.ect1_count, w.ce_count].into_iter().filter(|_| field(w.ecn) == 1);
            counts.for_each(|count| body.varint(field(count)));
            body = self.sized(body, usize::MAX);
            0x02 | field(w.ecn)
        } else if kind == words.ack_range.kind {
            let w = &words.ack_range;
            [field(w.previous), 0, 1, 0, field(w.gap), field(w.length)]
                .into_iter()
                .for_each(|value| body.varint(value));
            body = self.sized(body, usize::MAX);
            0x02
        } else if kind == words.crypto.kind {
            let (offset, length) = (field(words.crypto.offset), field(words.crypto.length));
            body.varint(offset);
            body.prefixed(&self.decoder.handshake_slice(self.side, level, offset, length), IntWire::Varint);
            body = self.sized(body, 2);
            if field(words.crypto.differs) == 1 && length > 0 {
                *body.last_mut()? ^= 0xff;
            }
            0x06
        } else if kind == words.stream.kind {
            let w = &words.stream;
            let data = self.stream_slice(field(w.id), field(w.offset), field(w.length));
            body = self.stream_draft(field(w.id), field(w.offset), &data, field(w.fin) == 1).frames;
            if field(w.differs) == 1 && field(w.length) > 0 {
                *body.last_mut()? ^= 0xff;
            }
            body.remove(0).into()
        } else if kind == words.unknown_frame.kind {
            body.extend(blobs.get(field(words.unknown_frame.rest)));
            field(words.unknown_frame.r#type)
        } else {
            let (tag, body) = write_fields(&words.model[kind], event, blobs)?;
            return Some((tag, self.sized(body, leading_varints(&words.model[kind]))));
        };
        Some((tag, body))
    }

    /// `None` if the packet has gone out with the ClientHello.
    fn packet_draft(&mut self, event: &Event, blobs: &Blobs) -> Result<Option<Draft>, Refusal> {
        let words = self.words.clone();
        let (w, field) = (&words.packet, |index: usize| event.fields[index]);
        let bytes = |index: usize| blobs.get(field(index)).to_vec();
        let (level, number, dcid) = (Level::from_value(field(w.level)), field(w.number), bytes(w.dcid));
        let mut form = Form {
            datagram_size: Some(field(w.datagram_size).min(MAX_DATAGRAM) as usize),
            cleared_fixed_bit: field(w.fixed_bit) == 0,
            reserved: field(w.reserved) as u8 & 3,
            number_size: Some(field(w.number_size).clamp(1, 4) as usize),
            old_number: (number < self.chores.next_number(level)).then_some(number),
            path: Some(field(w.path) as u8),
            ..Form::default()
        };
        self.chores.number_from(level, number);

        if level == Level::OneRtt {
            let wanted = field(words.short_packet.generation);
            form.generation = self.update_keys_for(wanted).map(|newest| wanted.clamp(newest.saturating_sub(1), newest));
            form.spin = field(words.short_packet.spin) == 1;
            form.canary = field(w.empty) == 0 && field(w.eliciting) == 1 && field(words.short_packet.challenges) == 1;
        } else {
            form.version = Some(known_version(field(words.long_packet.version))?);
            // Before a server's first packet, the model knows no ID of its own.
            form.scid =
                Some(bytes(words.long_packet.scid)).filter(|scid| self.side == Side::Client || !scid.is_empty());
        }
        if level == Level::Initial {
            let mut token = bytes(words.initial_packet.token);
            if let Some(last) = token.last_mut().filter(|_| field(words.initial_packet.spoilt) == 1) {
                *last ^= 1;
                self.spoilt_token = Some(token.clone());
            }
            let opens = self.side == Side::Client && self.tls.is_none();
            if opens && field(w.eliciting) == 0 {
                (self.dcid, self.scid) = (dcid.clone(), form.scid.clone().unwrap_or_default());
                self.decoder.set_initial_keys(&dcid);
            } else if opens || self.progress.holds_retry() {
                if field(w.empty) == 1 {
                    return Err(Refusal("the first packet holds the ClientHello, so it cannot be empty".into()));
                }
                self.greet(dcid, token, form);
                return Ok(None);
            }
            form.token = Some(token);
        }
        form.dcid = Some(dcid);
        let leaders = Vec::from_iter((field(w.coalesced) == 1).then(|| Draft::once(Level::Initial, vec![0x01])));
        // PING, or PADDING.
        let frames = Vec::from_iter((field(w.empty) == 0).then_some(field(w.eliciting) as u8));
        Ok(Some(Draft { form, leaders, ..Draft::once(level, frames) }))
    }

    fn damaged_draft(&mut self, event: &Event) -> Draft {
        let (words, field) = (self.words.clone(), |index: usize| event.fields[index]);
        let (w, level) = (&words.damaged_packet, Level::from_value(field(words.damaged_packet.level)));
        let form = Form {
            damage: Some(if field(w.runt) == 1 { Damage::Runt } else { Damage::Tag }),
            canary: level == Level::OneRtt,
            path: Some(field(words.protected.path) as u8),
            generation: self.update_keys_for(0).map(|current| current + field(w.next_phase)),
            ..Form::default()
        };
        Draft { form, ..Draft::once(level, vec![0x01]) }
    }

    /// Writes up to so many integers at the start of these bytes as the chore has it.
    pub(super) fn sized(&self, bytes: Vec<u8>, integers: usize) -> Vec<u8> {
        if self.chores.does(Chore::ShorteningIntegers) { bytes } else { widened(&bytes, integers) }
    }
}

pub(super) fn known_version(number: u64) -> Result<Version, Refusal> {
    let unknown = || Refusal(format!("{number:#x} is neither version 1 nor 2; send it as an `unknown_version`"));
    Version::from_number(number).ok_or_else(unknown)
}
