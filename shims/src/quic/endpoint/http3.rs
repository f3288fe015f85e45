//! HTTP/3's events to the bytes of streams, and its chores: the control stream, and the decoder's feedback.

use margay_models::{Blobs, Event};

use super::Endpoint;
use super::chores::Chore;
use super::draft::Draft;
use super::sections::{Pending, source};
use crate::Refusal;
use crate::qpack::{Feedback, Instruction};
use crate::quic::Level;
use crate::quic::application::{RESERVED, frame_type, h3_frame, stream_type};
use crate::wire::{Writer, write_fields};

#[derive(Default)]
pub(super) struct Http3 {
    /// What is to go into the next SETTINGS frame, and into the next field section.
    settings: Vec<(u64, u64)>,
    pub section: Pending,
    /// The first stream of each type that this side has opened, by type.
    critical: [Option<u64>; 4],
    /// How many of the peer's insertions it knows to have arrived.
    known: u64,
}

impl Endpoint {
    pub(super) fn encode_http3(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        if kind == words.h3_setting.kind {
            self.http3.settings.push((field(words.h3_setting.setting), field(words.h3_setting.value)));
            return Ok(());
        } else if kind == words.field_line.kind {
            self.add_line(event, blobs);
            return Ok(());
        }
        let unsendable = || Refusal(format!("the QUIC shim cannot send `{}`", words.model[kind].name));
        if !words.is_a(event, words.h3_event.kind) {
            return Err(unsendable());
        }
        let (id, level) = (field(words.h3_event.id), Level::from_value(field(words.h3_event.level)));
        self.need_keys(level)?;
        let bytes = self.http3_bytes(event, id, blobs).ok_or_else(unsendable)?;
        for draft in self.compose(id, &bytes, kind == words.h3_end.kind || field(words.h3_event.fin) == 1) {
            self.outbox.push_ordered(Draft { level, ..draft });
        }
        if id & 2 == 0 && self.outbox.is_marking() {
            self.replies.watched = Some(id);
        }
        Ok(())
    }

    fn http3_bytes(&mut self, event: &Event, id: u64, blobs: &Blobs) -> Option<Vec<u8>> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        let text = |index: usize| blobs.get(field(index)).to_vec();
        Some(match kind {
            _ if words.is_a(event, words.h3_frame.kind) => {
                let (tag, mut payload) = self.frame_payload(event, blobs)?;
                payload.truncate(payload.len().saturating_sub(field(words.h3_frame.truncated) as usize));
                payload.extend((field(words.h3_frame.overlong) == 1).then_some(0));
                self.sized(h3_frame(tag, &payload), 2)
            }
            _ if kind == words.h3_end.kind => Vec::new(),
            _ if kind == words.h3_bytes.kind => text(words.h3_bytes.data),
            _ if kind == words.h3_stream.kind => {
                let mut header = self.stream_header(id, field(words.h3_stream.r#type));
                if field(words.h3_stream.r#type) == stream_type::PUSH {
                    header.varint(field(words.h3_stream.push_id));
                }
                self.sized(header, 2)
            }
            _ if kind == words.qpack_capacity.kind => {
                self.instruction(id, Instruction::Capacity(field(words.qpack_capacity.capacity)))
            }
            _ if kind == words.qpack_duplicate.kind => {
                self.instruction(id, Instruction::Duplicate(field(words.qpack_duplicate.index)))
            }
            _ if kind == words.qpack_insert.kind => {
                let w = &words.qpack_insert;
                let (source, huffman) = (source(field(w.table), field(w.index)), field(w.huffman) == 1);
                self.instruction(id, Instruction::Insert { source, name: text(w.name), value: text(w.value), huffman })
            }
            _ if kind == words.qpack_ack.kind => {
                self.feedback(id, Feedback::Acknowledgment(field(words.qpack_ack.stream)))
            }
            _ if kind == words.qpack_cancel.kind => {
                self.feedback(id, Feedback::Cancellation(field(words.qpack_cancel.stream)))
            }
            _ if kind == words.qpack_increment.kind => {
                self.feedback(id, Feedback::Increment(field(words.qpack_increment.increment)))
            }
            _ => return None,
        })
    }

    /// A frame's type, and its payload.
    fn frame_payload(&mut self, event: &Event, blobs: &Blobs) -> Option<(u64, Vec<u8>)> {
        let words = self.words.clone();
        let (kind, field) = (event.kind, |index: usize| event.fields[index]);
        Some(match kind {
            _ if kind == words.h3_data.kind => {
                (frame_type::DATA, vec![b'.'; field(words.h3_data.length).min(u16::MAX.into()) as usize])
            }
            _ if kind == words.h3_headers.kind => (frame_type::HEADERS, self.take_section(event)),
            _ if kind == words.h3_push_promise.kind => {
                let mut payload = Vec::new();
                payload.varint(field(words.h3_push_promise.push_id));
                (frame_type::PUSH_PROMISE, [payload, self.take_section(event)].concat())
            }
            _ if kind == words.h3_settings.kind => (frame_type::SETTINGS, self.take_settings()),
            _ if kind == words.h3_unknown_frame.kind => {
                (field(words.h3_unknown_frame.r#type), blobs.get(field(words.h3_unknown_frame.payload)).to_vec())
            }
            _ => write_fields(&words.model[kind], event, blobs)?,
        })
    }

    /// The settings that a scenario has given, and one that is reserved.
    fn take_settings(&mut self) -> Vec<u8> {
        let mut payload = Vec::new();
        let reserved = self.http3.settings.iter().all(|(setting, _)| *setting != RESERVED).then_some((RESERVED, 0));
        for (setting, value) in self.http3.settings.drain(..).chain(reserved) {
            payload.varint(setting);
            payload.varint(value);
        }
        self.sized(payload, usize::MAX)
    }

    /// Nothing, if the stream has begun.
    fn stream_header(&mut self, id: u64, kind: u64) -> Vec<u8> {
        let mut header = Vec::new();
        if !self.streams.is_composed(id) {
            header.varint(kind);
            if let Some(first) = usize::try_from(kind).ok().and_then(|kind| self.http3.critical.get_mut(kind)) {
                first.get_or_insert(id);
            }
        }
        header
    }

    fn instruction(&mut self, id: u64, instruction: Instruction) -> Vec<u8> {
        let mut bytes = self.stream_header(id, stream_type::ENCODER);
        instruction.write(&mut bytes);
        bytes
    }

    fn feedback(&mut self, id: u64, feedback: Feedback) -> Vec<u8> {
        if let Feedback::Increment(count) = feedback {
            self.http3.known = self.http3.known.saturating_add(count);
        }
        let mut bytes = self.stream_header(id, stream_type::DECODER);
        feedback.write(&mut bytes);
        bytes
    }

    fn next_uni_stream(&self) -> u64 {
        self.streams.next(2 + self.side as u64)
    }

    pub(super) fn open_control(&mut self) {
        if self.http3.critical[stream_type::CONTROL as usize].is_none() {
            let id = self.next_uni_stream();
            let mut bytes = self.stream_header(id, stream_type::CONTROL);
            bytes.extend(h3_frame(frame_type::SETTINGS, &self.take_settings()));
            self.compose(id, &bytes, false).into_iter().for_each(|draft| self.outbox.push(draft));
        }
    }

    /// Tells the peer's encoder what an event of the peer's calls for.
    pub(super) fn give_feedback(&mut self, event: &Event) {
        let inserted = self.decoder.table(event.from).inserted();
        let (words, kind, field) = (&self.words, event.kind, |index: usize| event.fields[index]);
        let (end, does) = (&words.field_section_end, |chore| inserted > 0 && self.chores.does(chore));
        let is_insert = kind == words.qpack_insert.kind || kind == words.qpack_duplicate.kind;
        let feedback = if is_insert && does(Chore::AcknowledgingInserts) && inserted > self.http3.known {
            Feedback::Increment(inserted - self.http3.known)
        } else if !does(Chore::AcknowledgingSections) {
            return;
        } else if kind == end.kind && field(end.required) > 0 && field(end.whole) == 1 {
            self.http3.known = self.http3.known.max(field(end.required));
            Feedback::Acknowledgment(field(end.id))
        } else {
            return;
        };
        let id = self.http3.critical[stream_type::DECODER as usize].unwrap_or(self.next_uni_stream());
        let bytes = self.feedback(id, feedback);
        self.compose(id, &bytes, false).into_iter().for_each(|draft| self.react(draft));
    }
}
