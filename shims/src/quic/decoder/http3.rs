//! The streams of an HTTP/3 connection to events, each once all that comes before it on its stream has arrived.

use std::collections::BTreeSet;

use margay_models::tree::EventId;
use margay_models::{Event, Side};
use rustc_hash::FxHashMap;

use super::Decoder;
use super::fields::Section;
use super::frames::Place;
use super::inbox::Inbox;
use crate::Io;
use crate::qpack::Table;
use crate::quic::application::{frame_type, stream_type};
use crate::quic::vocabulary::set;
use crate::wire::{Reader, read_fields};

/// A stream is read no further than a frame or an instruction that would have to be held and is longer than this.
const MAX_HELD: u64 = 60_000;
/// Nor past a gap that has this much behind it.
const MAX_STRANDED: usize = 8 << 20;
const QPACK_MAX_TABLE_CAPACITY: u64 = 0x01;

/// What one side sends.
#[derive(Default)]
pub(super) struct Direction {
    streams: FxHashMap<u64, Stream>,
    pub table: Table,
    /// The most that the other side allows for `table`.
    pub max_capacity: u64,
    /// The streams that wait for entries, after the number of insertions that each needs.
    pub blocked: BTreeSet<(u64, u64)>,
    /// The streams whose sections the other side has said it will not decode.
    pub cancelled: BTreeSet<u64>,
}

#[derive(Default)]
struct Stream {
    inbox: Inbox,
    content: Content,
    /// Nothing behind it is read until it is decoded.
    section: Option<Section>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Content {
    #[default]
    Untyped,
    Frames,
    Instructions,
    Feedback,
    /// Of an unknown type, past something unreadable, or at its end.
    Ignored,
}

/// Why a stream yields no more for now.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stall {
    /// For more of its bytes, or for entries.
    Waiting,
    Unreadable,
}

/// The stream that is being read, and the packet that has let it go on.
#[derive(Clone, Copy)]
pub(super) struct Origin<'p> {
    pub place: &'p Place,
    pub id: u64,
}

impl Decoder {
    /// The most that the side's peer allows for the side's table.
    pub(in crate::quic) fn max_table_capacity(&self, side: Side) -> u64 {
        self.senders[side as usize].http3.max_capacity
    }

    pub(in crate::quic) fn table(&self, side: Side) -> &Table {
        &self.senders[side as usize].http3.table
    }

    pub(super) fn direction(&mut self, side: Side) -> &mut Direction {
        &mut self.senders[side as usize].http3
    }

    /// Follows the event of the STREAM frame that holds the piece.
    pub(super) fn http3_bytes(
        &mut self,
        place: &Place,
        id: u64,
        (offset, piece, fin): (u64, &[u8], bool),
        io: &mut Io,
    ) {
        let (is_uni, is_own) = (id & 2 != 0, id & 1 == place.from as u64);
        let content = match is_uni {
            true if is_own => Content::Untyped,
            true => Content::Ignored,
            false => Content::Frames,
        };
        let streams = &mut self.senders[place.from as usize].http3.streams;
        let stream = streams.entry(id).or_insert_with(|| Stream { content, ..Stream::default() });
        if stream.content == Content::Ignored {
            return;
        }
        self.stranded -= stream.inbox.stranded;
        stream.inbox.add(offset, piece, fin);
        self.stranded += stream.inbox.stranded;
        if !stream.inbox.unread().is_empty() || stream.inbox.is_complete() || stream.inbox.stranded > 0 {
            self.read_on(Origin { place, id }, io);
        }
    }

    pub(super) fn read_on(&mut self, at: Origin, io: &mut Io) {
        let Some(mut stream) = self.direction(at.place.from).streams.remove(&at.id) else { return };
        let stalled = loop {
            match self.read_next(&mut stream, at, io) {
                Ok(length) => stream.inbox.consume(length),
                Err(stall) => break stall,
            }
        };
        let is_blocked = stream.section.is_some();
        let ends = stream.inbox.is_complete() && !is_blocked;
        if ends && stalled == Stall::Waiting && stream.content != Content::Untyped {
            let w = &self.words.h3_end;
            self.report(w.kind, at, io.events).fields[w.cut_short] = stream.inbox.is_midway().into();
        }
        let most = if is_blocked { MAX_STRANDED } else { MAX_HELD as usize };
        let is_too_long = stream.inbox.unread().len() > most || stream.inbox.stranded > MAX_STRANDED;
        if ends || stalled != Stall::Waiting || is_too_long {
            self.stranded -= stream.inbox.stranded;
            stream = Stream { content: Content::Ignored, ..Stream::default() };
        }
        self.direction(at.place.from).streams.insert(at.id, stream);
    }

    /// Reports one thing, and says how many bytes it takes.
    fn read_next(&mut self, stream: &mut Stream, at: Origin, io: &mut Io) -> Result<u64, Stall> {
        let mut bytes = Reader(stream.inbox.unread());
        match stream.content {
            _ if stream.section.is_some() => self.decode_section(&mut stream.section, at, io)?,
            Content::Untyped => stream.content = self.stream_header(&mut bytes, at, io).ok_or(Stall::Waiting)?,
            Content::Frames => return self.http3_frame(bytes, stream.inbox.position(), &mut stream.section, at, io),
            Content::Instructions => self.instruction(&mut bytes, at, io)?,
            Content::Feedback => self.feedback(&mut bytes, at, io)?,
            Content::Ignored => return Err(Stall::Unreadable),
        }
        Ok((stream.inbox.unread().len() - bytes.0.len()) as u64)
    }

    pub(super) fn report<'e>(&self, kind: EventId, at: Origin, events: &'e mut Vec<Event>) -> &'e mut Event {
        let w = &self.words.h3_event;
        events.push(self.words.event(kind, at.place.from, [(w.id, at.id), (w.level, at.place.level as u64)]));
        let last = events.len() - 1;
        &mut events[last]
    }

    fn stream_header(&self, bytes: &mut Reader, at: Origin, io: &mut Io) -> Option<Content> {
        let (w, kind) = (&self.words.h3_stream, bytes.varint()?);
        let push_id = if kind == stream_type::PUSH { bytes.varint()? } else { 0 };
        set(self.report(w.kind, at, io.events), [(w.r#type, kind), (w.push_id, push_id)]);
        Some(match kind {
            stream_type::CONTROL | stream_type::PUSH => Content::Frames,
            stream_type::ENCODER => Content::Instructions,
            stream_type::DECODER => Content::Feedback,
            _ => Content::Ignored,
        })
    }

    /// DATA and unknown frames are reported as soon as their length is known, and the others once they are whole.
    fn http3_frame(
        &mut self,
        mut bytes: Reader,
        position: u64,
        section: &mut Option<Section>,
        at: Origin,
        io: &mut Io,
    ) -> Result<u64, Stall> {
        let (words, before) = (self.words.clone(), bytes.0.len());
        let (tag, length) = bytes.varint().zip(bytes.varint()).ok_or(Stall::Waiting)?;
        let size = (before - bytes.0.len()) as u64 + length;
        let (w, end) = (&words.h3_frame, (words.h3_frame.end, position + size));
        let kind = match tag {
            frame_type::DATA => {
                set(self.report(words.h3_data.kind, at, io.events), [(words.h3_data.length, length), end]);
                return Ok(size);
            }
            frame_type::HEADERS => Some(words.h3_headers.kind),
            frame_type::PUSH_PROMISE => Some(words.h3_push_promise.kind),
            frame_type::SETTINGS => Some(words.h3_settings.kind),
            _ => words.h3_frames.get(tag),
        };
        let Some(kind) = kind else {
            set(self.report(words.h3_unknown_frame.kind, at, io.events), [(words.h3_unknown_frame.r#type, tag), end]);
            return Ok(size);
        };

        let mut payload = Reader(bytes.take(length).ok_or(Stall::Waiting)?);
        let event = self.report(kind, at, io.events);
        set(event, [end]);
        match tag {
            frame_type::SETTINGS => self.settings(payload, at.place.from, io),
            frame_type::HEADERS => *section = Some(self.section(payload, event)),
            frame_type::PUSH_PROMISE => match payload.varint() {
                Some(push_id) => {
                    event.fields[words.h3_push_promise.push_id] = push_id;
                    *section = Some(self.section(payload, event));
                }
                None => event.fields[w.truncated] = 1,
            },
            _ => {
                let whole = read_fields(&words.model[kind], tag, &mut payload, event, io.blobs).is_some();
                set(event, [(w.truncated, (!whole).into()), (w.overlong, (whole && !payload.is_empty()).into())]);
            }
        }
        Ok(size)
    }

    /// Follows the event of the frame.
    fn settings(&mut self, mut payload: Reader, from: Side, io: &mut Io) {
        let (words, frame, mut capacity) = (self.words.clone(), io.events.len() - 1, 0);
        while !payload.is_empty() {
            let (w, Some((setting, value))) = (&words.h3_setting, payload.varint().zip(payload.varint())) else {
                io.events[frame].fields[words.h3_frame.truncated] = 1;
                return;
            };
            io.events.push(words.event(w.kind, from, [(w.setting, setting), (w.value, value)]));
            capacity = if setting == QPACK_MAX_TABLE_CAPACITY { value } else { capacity };
        }
        self.direction(from.other()).max_capacity = capacity;
        io.events.push(words.event(words.h3_settings_end.kind, from, []));
    }
}
