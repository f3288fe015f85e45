//! QPACK's instructions and field sections to events, with the facts about their text that a model cannot see.

use std::hash::{Hash, Hasher};

use margay_models::{Blobs, Event};
use rustc_hash::FxHasher;

use super::Decoder;
use super::http3::{Origin, Stall};
use crate::Io;
use crate::qpack::{Feedback, Field, Flaw, Instruction, Line, MAX_INTEGER, Prefix, Source};
use crate::quic::vocabulary::set;
use crate::wire::Reader;

/// A model's strings are no longer.
const MAX_TEXT: usize = u16::MAX as usize;
/// A section is decoded no further than this size, since a byte of it can stand for a whole entry.
const MAX_SECTION: u64 = 1 << 20;
/// The outline of a section draws on so much of its start.
const MAX_OUTLINED: u64 = 2000;

/// A field section that has arrived.
pub(super) struct Section {
    required: u64,
    /// Its Base, unless the prefix gives none.
    base: Result<Option<u64>, Flaw>,
    lines: Vec<u8>,
}

impl Decoder {
    /// Reads the prefix into the event of its frame.
    pub(super) fn section(&self, mut payload: Reader, frame: &mut Event) -> Section {
        let (w, prefix) = (&self.words.h3_section, Prefix::read(&mut payload));
        let stated = prefix.unwrap_or_default();
        let required = stated.required(self.table(frame.from).inserted(), self.max_table_capacity(frame.from));
        set(frame, [(w.encoded_count, stated.encoded_count), (w.sign, stated.sign.into()), (w.delta, stated.delta)]);
        set(frame, [(w.required, required.unwrap_or(0)), (w.impossible, required.is_none().into())]);
        let base = prefix.map(|prefix| prefix.base(required?));
        Section { required: required.unwrap_or(0), base, lines: payload.0.to_vec() }
    }

    /// Reports the lines of a section and takes it, unless it has to wait for entries.
    pub(super) fn decode_section(&mut self, slot: &mut Option<Section>, at: Origin, io: &mut Io) -> Result<(), Stall> {
        let direction = self.direction(at.place.from);
        let required = slot.as_ref().map_or(0, |section| section.required);
        // The encoder may have evicted what a cancelled section needs.
        if required > 0 && direction.cancelled.contains(&at.id) {
            return Err(Stall::Unreadable);
        }
        let Some(section) = slot.take_if(|_| required <= direction.table.inserted()) else {
            direction.blocked.insert((required, at.id));
            return Err(Stall::Waiting);
        };
        let mut outline = Vec::new();
        let digest = section.base.and_then(|base| match base {
            Some(base) => self.lines(Reader(&section.lines), base, &mut outline, at, io),
            None => Ok(None),
        });
        let (w, whole) = (&self.words.field_section_end, digest.ok().flatten());
        let fields = [
            (w.id, at.id),
            (w.required, required),
            (w.outline, io.blobs.intern(outline.trim_ascii_start())),
            (w.whole, whole.is_some().into()),
            (w.digest, whole.unwrap_or(0)),
            (w.garbled, matches!(digest, Err(Flaw::Short | Flaw::Huffman)).into()),
            (w.oversized, (digest == Err(Flaw::Oversized)).into()),
        ];
        io.events.push(self.words.event(w.kind, at.place.from, fields));
        whole.map(drop).ok_or(Stall::Unreadable)
    }

    /// A digest of the fields, if all of them are known.
    fn lines(
        &self,
        mut bytes: Reader,
        base: u64,
        outline: &mut Vec<u8>,
        at: Origin,
        io: &mut Io,
    ) -> Result<Option<u64>, Flaw> {
        let (w, mut hasher, mut size) = (&self.words.field_line, FxHasher::default(), 0);
        while !bytes.is_empty() {
            let line = Line::read(&mut bytes, base)?;
            let (table, index) = source_fields(line.source);
            let form = [(w.indexed, line.indexed), (w.huffman, line.huffman), (w.never_indexed, line.never_indexed)];
            let mut event =
                self.words.event(w.kind, at.place.from, [(w.id, at.id), (w.table, table), (w.index, index)]);
            set(&mut event, form.map(|(index, flag)| (index, flag.into())));
            let field = self.table(at.place.from).field_of(&line);
            field.iter().for_each(|field| self.note_text(field, &mut event, io.blobs));
            io.events.push(event);

            let Some(field) = field.filter(|field| size + field.size() <= MAX_SECTION) else { return Ok(None) };
            size += field.size();
            if (field.name.starts_with(b":") || field.name == b"host") && size < MAX_OUTLINED {
                outline.extend([b" ", &field.name[..], b"=", &field.value[..field.value.len().min(40)]].concat());
            }
            (field.name, field.value).hash(&mut hasher);
        }
        Ok(Some(hasher.finish() & MAX_INTEGER))
    }

    fn note_text(&self, Field { name, value }: &Field, event: &mut Event, blobs: &mut Blobs) {
        let w = &self.words.field_line;
        let host_end = value.iter().rposition(|byte| *byte == b':');
        let number = decimal(value);
        let facts = [
            (w.resolved, true),
            (w.pseudo, name.starts_with(b":")),
            (w.capitals, name.iter().any(u8::is_ascii_uppercase)),
            (w.bad_name, !is_token(name.strip_prefix(b":").unwrap_or(name))),
            (w.breaks_line, value.iter().any(|byte| b"\0\r\n".contains(byte))),
            (w.controls, value.iter().any(|byte| byte.is_ascii_control() && !b"\t\0\r\n".contains(byte))),
            (w.token, is_token(value)),
            (w.numeric, number.is_some()),
            (w.userinfo, value.contains(&b'@')),
            (w.has_port, host_end.is_some_and(|end| decimal(&value[end + 1..]).is_some())),
        ];
        set(event, facts.map(|(index, fact)| (index, fact.into())));
        set(event, [(w.number, number.unwrap_or(0)), (w.first_byte, value.first().copied().unwrap_or(0).into())]);
        let texts = [(w.name, name), (w.value, value), (w.folded, &value.to_ascii_lowercase())];
        set(event, texts.map(|(index, text)| (index, intern(text, blobs))));
    }

    pub(super) fn instruction(&mut self, bytes: &mut Reader, at: Origin, io: &mut Io) -> Result<(), Stall> {
        let instruction = Instruction::read(bytes).map_err(|flaw| self.stall(flaw, at, io))?;
        let (words, from) = (&self.words, at.place.from);
        match &instruction {
            Instruction::Capacity(capacity) => {
                self.report(words.qpack_capacity.kind, at, io.events).fields[words.qpack_capacity.capacity] = *capacity;
            }
            Instruction::Duplicate(index) => {
                self.report(words.qpack_duplicate.kind, at, io.events).fields[words.qpack_duplicate.index] = *index;
            }
            Instruction::Insert { source, huffman, .. } => {
                let (w, (table, index)) = (&words.qpack_insert, source_fields(*source));
                let Field { name, value } = self.table(from).entry_of(&instruction).unwrap_or_default();
                let event = self.report(w.kind, at, io.events);
                set(event, [(w.table, table), (w.index, index), (w.huffman, (*huffman).into())]);
                set(event, [(w.name, intern(&name, io.blobs)), (w.value, intern(&value, io.blobs))]);
            }
        }
        let direction = self.direction(from);
        let too_large = matches!(instruction, Instruction::Capacity(capacity) if capacity > direction.max_capacity);
        if too_large || !direction.table.apply(&instruction) {
            return Err(Stall::Unreadable);
        }
        let still_blocked = direction.blocked.split_off(&(direction.table.inserted() + 1, 0));
        for (_, id) in std::mem::replace(&mut direction.blocked, still_blocked) {
            self.read_on(Origin { id, ..at }, io);
        }
        Ok(())
    }

    pub(super) fn feedback(&mut self, bytes: &mut Reader, at: Origin, io: &mut Io) -> Result<(), Stall> {
        let words = self.words.clone();
        let (kind, index, value) = match Feedback::read(bytes).map_err(|flaw| self.stall(flaw, at, io))? {
            Feedback::Acknowledgment(stream) => (words.qpack_ack.kind, words.qpack_ack.stream, stream),
            Feedback::Increment(count) => (words.qpack_increment.kind, words.qpack_increment.increment, count),
            Feedback::Cancellation(stream) => {
                self.direction(at.place.from.other()).cancelled.insert(stream);
                (words.qpack_cancel.kind, words.qpack_cancel.stream, stream)
            }
        };
        self.report(kind, at, io.events).fields[index] = value;
        Ok(())
    }

    /// What a flaw means on a stream of instructions.
    fn stall(&self, flaw: Flaw, at: Origin, io: &mut Io) -> Stall {
        if flaw == Flaw::Short {
            return Stall::Waiting;
        }
        self.report(self.words.qpack_garbled.kind, at, io.events);
        Stall::Unreadable
    }
}

/// The position in the model's `enum Table`, and the index.
fn source_fields(source: Source) -> (u64, u64) {
    match source {
        Source::Literal => (0, 0),
        Source::Static(index) => (1, index),
        Source::Dynamic(index) => (2, index),
    }
}

fn intern(text: &[u8], blobs: &mut Blobs) -> u64 {
    blobs.intern(&text[..text.len().min(MAX_TEXT)])
}

/// As RFC 9110 §5.6.2 has it.
fn is_token(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(byte))
}

/// Any number that is too large for a model reads as the largest.
fn decimal(text: &[u8]) -> Option<u64> {
    let digit = |number: u64, byte: &u8| {
        Some(number.saturating_mul(10).saturating_add(char::from(*byte).to_digit(10)?.into()).min(MAX_INTEGER))
    };
    text.iter().try_fold(0, digit).filter(|_| !text.is_empty())
}
