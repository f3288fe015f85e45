//! The events that a scenario sends, to drafts of packets.

use margay_models::tree::IntWire;
use margay_models::{Blobs, Event};

use super::outbox::{Damage, Draft, Form};
use super::{Endpoint, random_bytes};
use crate::Refusal;
use crate::quic::application::Protocol;
use crate::quic::header::{FIXED_BIT, long_header};
use crate::quic::{FULL_SIZE, Level};
use crate::wire::{Writer, varint_size, write_fields};

/// The most bytes of frames that fit a full-size datagram behind any header without a token.
const MAX_FRAMES: usize = 1120;
/// The largest datagram whose packet can state its length in two bytes.
const MAX_DATAGRAM: u64 = 16_383;

impl Endpoint {
    pub(super) fn encode(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let draft = if words.is_a(event, words.frame.kind) {
            self.frame_draft(event, blobs)
        } else if words.is_a(event, words.packet.kind) {
            let Some(draft) = self.packet_draft(event, blobs)? else { return Ok(()) };
            Some(draft)
        } else if words.is_a(event, words.parameter.kind) || kind == words.parameters_end.kind {
            return self.parameter(event, blobs);
        } else if kind == words.tls_message.kind {
            let (w, mut message) = (&words.tls_message, vec![field(words.tls_message.r#type) as u8]);
            message.prefixed(blobs.get(field(w.body)), IntWire::BigEndian(3));
            let level = Level::from_value(field(w.level));
            Some(Draft::reliable(level, self.crypto_frame(level, &message)))
        } else if kind == words.damaged_packet.kind {
            let (w, level) = (&words.damaged_packet, Level::from_value(field(words.damaged_packet.level)));
            let damage = Some(if field(w.runt) == 1 { Damage::Runt } else { Damage::Tag });
            Some(Draft {
                form: Form { damage, canary: level == Level::OneRtt, ..Form::default() },
                ..Draft::once(level, vec![0x01])
            })
        } else {
            self.stateless_draft(event, blobs)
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

    pub(super) fn request(&mut self) -> Result<(), Refusal> {
        self.need_keys(Level::OneRtt)?;
        if self.protocol() == Protocol::Other {
            return Err(Refusal("a request can be sent only in h3 and hq-interop".into()));
        }
        let (id, length) =
            (self.chores.opened * 4 + self.side as u64, self.settings.request.bytes(self.protocol()).len());
        self.chores.opened += 1;
        self.outbox.push_ordered(self.stream_draft(id, 0, length as u64, true));
        Ok(())
    }

    pub(super) fn stream_draft(&self, id: u64, offset: u64, length: u64, fin: bool) -> Draft {
        let mut frame = vec![0x0a | u8::from(offset > 0) << 2 | u8::from(fin)];
        frame.varint(id);
        if offset > 0 {
            frame.varint(offset);
        }
        frame.prefixed(&self.settings.request.slice(self.protocol(), id, offset, length), IntWire::Varint);
        Draft { stream: Some(id), ..Draft::reliable(Level::OneRtt, frame) }
    }

    fn frame_draft(&mut self, event: &Event, blobs: &Blobs) -> Option<Draft> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let level = Level::from_value(field(words.frame.level));
        let (tag, body) = self.frame_parts(event, level, blobs)?;

        let mut frames = Vec::new();
        frames.wide_varint(tag, (varint_size(tag) << field(words.frame.long_type)).min(8));
        frames.extend(&body[..body.len().saturating_sub(field(words.frame.truncated) as usize)]);

        // Path frames are never sent twice, and fill their datagram.
        let on_path = kind == words.path_challenge.kind || kind == words.path_response.kind;
        let mut draft = Draft::once(level, frames);
        draft.reliable = words.elicits(event) && !on_path;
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
            body.resize(body.len() + 3 * field(w.ecn) as usize, 0);
            0x02 | field(w.ecn)
        } else if kind == words.ack_range.kind {
            let w = &words.ack_range;
            [field(w.previous), 0, 1, 0, field(w.gap), field(w.length)]
                .into_iter()
                .for_each(|value| body.varint(value));
            0x02
        } else if kind == words.crypto.kind {
            let (offset, length) = (field(words.crypto.offset), field(words.crypto.length));
            body.varint(offset);
            body.prefixed(&self.decoder.handshake_slice(self.side, level, offset, length), IntWire::Varint);
            0x06
        } else if kind == words.stream.kind {
            let w = &words.stream;
            body = self.stream_draft(field(w.id), field(w.offset), field(w.length), field(w.fin) == 1).frames;
            if field(w.differs) == 1 && field(w.length) > 0 {
                *body.last_mut()? ^= 0xff;
            }
            body.remove(0).into()
        } else if kind == words.unknown_frame.kind {
            body.extend(blobs.get(field(words.unknown_frame.rest)));
            field(words.unknown_frame.r#type)
        } else {
            return write_fields(&words.model[kind], event, blobs);
        };
        Some((tag, body))
    }

    /// `None` if the packet was the first, and has gone out with the ClientHello.
    fn packet_draft(&mut self, event: &Event, blobs: &Blobs) -> Result<Option<Draft>, Refusal> {
        let words = self.words.clone();
        let (w, field) = (&words.packet, |index: usize| event.fields[index]);
        let bytes = |index: usize| blobs.get(field(index)).to_vec();
        let (level, number) = (Level::from_value(field(w.level)), field(w.number));
        let scid = words.is_a(event, words.long_packet.kind).then(|| bytes(words.long_packet.scid));
        let mut form = Form {
            datagram_size: Some(field(w.datagram_size).min(MAX_DATAGRAM) as usize),
            cleared_fixed_bit: field(w.fixed_bit) == 0,
            reserved: field(w.reserved) as u8 & 3,
            number_size: Some(field(w.number_size).clamp(1, 4) as usize),
            old_number: (number < self.chores.next_number(level)).then_some(number),
            coalesced: field(w.coalesced) == 1,
            ..Form::default()
        };
        self.chores.number_from(level, number);

        if self.tls.is_none() && level == Level::Initial {
            if field(w.empty) == 1 {
                return Err(Refusal("the first packet holds the ClientHello, so it cannot be empty".into()));
            }
            (self.dcid, self.scid) = (bytes(w.dcid), scid.unwrap_or_default());
            self.token = bytes(words.initial_packet.token);
            self.hello_in(form);
            return Ok(None);
        }
        // An ID that the peer issued is kept for the packets that follow; any other is for this one alone.
        match bytes(w.dcid) {
            dcid if level == Level::OneRtt && self.chores.is_peer_id(&dcid) => self.dcid = dcid,
            dcid => form.dcid = Some(dcid),
        }
        form.token = (level == Level::Initial).then(|| bytes(words.initial_packet.token));
        (form.scid, form.canary) = (scid, level == Level::OneRtt && field(w.empty) == 0);
        if level == Level::OneRtt
            && let Some(keys) = self.decoder.keys(self.side, level)
            && keys.generation < field(words.short_packet.generation)
        {
            keys.update();
        }
        Ok(Some(Draft { form, ..Draft::once(level, if field(w.empty) == 1 { Vec::new() } else { vec![0x01] }) }))
    }

    fn parameter(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        self.before_hello("a transport parameter")?;
        let (words, field) = (&self.words, |index: usize| event.fields[index]);
        if event.kind == words.parameters_end.kind {
            self.parameters.ragged = field(words.parameters_end.ragged) == 1;
            let always = || Refusal("the transport parameters extension cannot be left out".into());
            return (field(words.parameters_end.present) == 1).then_some(()).ok_or_else(always);
        }
        let (id, mut value) = match write_fields(&words.model[event.kind], event, blobs) {
            Some(declared) => declared,
            None if event.kind == words.unknown_parameter.kind => {
                (field(words.parameter.tag), blobs.get(field(words.unknown_parameter.value)).to_vec())
            }
            None => return Err(Refusal(format!("`{}` has no tag", words.model[event.kind].name))),
        };
        value.truncate(value.len().saturating_sub(field(words.parameter.truncated) as usize));
        value.resize(value.len() + field(words.parameter.overlong) as usize, 0);
        self.parameters.choose(id, value);
        Ok(())
    }

    /// The packets that have no protection.
    fn stateless_draft(&self, event: &Event, blobs: &Blobs) -> Option<Draft> {
        let (words, field) = (&self.words, |index: usize| event.fields[index]);
        let header = |bits, version, dcid, scid| {
            long_header(FIXED_BIT | bits, version, blobs.get(field(dcid)), blobs.get(field(scid)))
        };
        let mut datagram;
        if event.kind == words.unknown_version.kind {
            let w = &words.unknown_version;
            datagram = header(0, field(w.version), w.dcid, w.scid);
            // What follows reads as a version 1 Initial too, for servers that parse before they look at the version.
            let rest = (field(w.datagram_size).min(MAX_DATAGRAM) as usize).saturating_sub(datagram.len() + 3);
            datagram.push(0);
            datagram.wide_varint(rest as u64, 2);
            datagram.extend(random_bytes(rest));
        } else if event.kind == words.version_negotiation.kind {
            let w = &words.version_negotiation;
            datagram = header(0, 0, w.dcid, w.scid);
            datagram.extend([0x1a, 0x2a, 0x3a, 0x4a].iter().cycle().take(FULL_SIZE.min(field(w.list_size) as usize)));
        } else if event.kind == words.retry.kind {
            let w = &words.retry;
            datagram = header(0x30, 1, w.dcid, w.scid);
            datagram.extend(blobs.get(field(w.token)));
            let mut tag = self.decoder.tag_for_retry(&datagram);
            tag[0] ^= u8::from(field(w.tag_valid) == 0);
            datagram.extend(tag);
        } else {
            return None;
        }
        Some(Draft { form: Form { raw: true, ..Form::default() }, ..Draft::once(Level::Initial, datagram) })
    }
}
