//! Integers and byte strings on the wire, and events whose layout the model declares.

use margay_models::tree::{EventId, EventType, IntWire, Model, Type, Wire};
use margay_models::{Blobs, Event};
use rustc_hash::FxHashMap;

/// Bytes that are consumed from the front. Each read is `None` if too few are left.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    pub fn int(&mut self, wire: IntWire) -> Option<u64> {
        let shift_in = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        match wire {
            IntWire::Varint => self.varint(),
            IntWire::BigEndian(size) => Some(self.take(size as u64)?.iter().fold(0, shift_in)),
            IntWire::LittleEndian(size) => Some(self.take(size as u64)?.iter().rev().fold(0, shift_in)),
        }
    }

    pub fn uint(&mut self, size: usize) -> Option<u64> {
        self.int(IntWire::BigEndian(size))
    }

    /// All the whole big-endian numbers of this size that are left.
    pub fn uints(mut self, size: usize) -> impl Iterator<Item = u64> + 'a {
        std::iter::from_fn(move || self.uint(size))
    }

    pub fn varint(&mut self) -> Option<u64> {
        let size = 1 << (self.0.first()? >> 6);
        Some(self.uint(size)? & u64::MAX >> (66 - 8 * size))
    }

    /// A big-endian length of `size` bytes, then that many bytes.
    pub fn prefixed(&mut self, size: usize) -> Option<&'a [u8]> {
        let length = self.uint(size)?;
        self.take(length)
    }

    /// A variable-length integer, then that many bytes.
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?;
        self.take(length)
    }
}

/// `length` bytes from `offset`, with zeros for those that lie past the end.
pub(crate) fn padded_slice(bytes: &[u8], offset: u64, length: u64) -> Vec<u8> {
    let start = offset.min(bytes.len() as u64) as usize;
    bytes[start..].iter().copied().chain(std::iter::repeat(0)).take(length as usize).collect()
}

pub fn varint_size(value: u64) -> usize {
    match value {
        ..0x40 => 1,
        0x40..0x4000 => 2,
        0x4000..0x4000_0000 => 4,
        _ => 8,
    }
}

pub trait Writer {
    fn int(&mut self, value: u64, wire: IntWire);

    fn uint(&mut self, value: u64, size: usize) {
        self.int(value, IntWire::BigEndian(size));
    }

    /// `size` is 1, 2, 4 or 8, and enough for the value.
    fn wide_varint(&mut self, value: u64, size: usize) {
        self.uint(value | u64::from(size.ilog2()) << (8 * size - 2), size);
    }

    fn varint(&mut self, value: u64) {
        self.wide_varint(value, varint_size(value));
    }

    fn prefixed(&mut self, bytes: &[u8], length: IntWire);
}

impl Writer for Vec<u8> {
    fn int(&mut self, value: u64, wire: IntWire) {
        match wire {
            IntWire::Varint => self.varint(value),
            IntWire::BigEndian(size) => self.extend(&value.to_be_bytes()[8 - size..]),
            IntWire::LittleEndian(size) => self.extend(&value.to_le_bytes()[..size]),
        }
    }

    fn prefixed(&mut self, bytes: &[u8], length: IntWire) {
        self.int(bytes.len() as u64, length);
        self.extend(bytes);
    }
}

/// The same bytes, with up to `count` variable-length integers at their start written in eight bytes each.
pub(crate) fn widened(bytes: &[u8], count: usize) -> Vec<u8> {
    let (mut rest, mut wide) = (Reader(bytes), Vec::new());
    std::iter::from_fn(|| rest.varint()).take(count).for_each(|value| wide.wide_varint(value, 8));
    [&wide, rest.0].concat()
}

/// How many variable-length integers a declared event starts with, a length included.
pub(crate) fn leading_varints(declared: &EventType) -> usize {
    let mut wires = declared.wire_fields().map(|(_, wire)| wire).filter(|wire| *wire != Wire::Flag).peekable();
    let numbers = std::iter::from_fn(|| wires.next_if_eq(&Wire::Int(IntWire::Varint))).count();
    numbers + usize::from(wires.next() == Some(Wire::Prefixed(IntWire::Varint)))
}

/// The events of one family, by their tags.
#[derive(Debug)]
pub struct Tags(FxHashMap<u64, EventId>);

impl Tags {
    pub fn of(model: &Model, member: impl Fn(EventId) -> bool) -> Tags {
        let mut tags = FxHashMap::default();
        for id in model.concrete_events().filter(|id| member(*id)) {
            let flagged = model[id].wire_fields().any(|(_, wire)| wire == Wire::Flag);
            tags.extend(model[id].tag.into_iter().flat_map(|tag| [(tag, id), (tag | u64::from(flagged), id)]));
        }
        Tags(tags)
    }

    pub fn get(&self, tag: u64) -> Option<EventId> {
        self.0.get(&tag).copied()
    }
}

/// Fills in the fields that follow `tag`. `None` if the bytes end first; the fields up to there are filled.
pub fn read_fields(
    declared: &EventType,
    tag: u64,
    bytes: &mut Reader,
    event: &mut Event,
    blobs: &mut Blobs,
) -> Option<()> {
    for (index, wire) in declared.wire_fields() {
        event.fields[index] = match wire {
            Wire::Flag => tag & 1,
            Wire::Int(wire) => bytes.int(wire)?,
            Wire::Fixed(length) => blobs.intern(bytes.take(length as u64)?),
            Wire::Prefixed(wire) => bytes.int(wire).and_then(|length| bytes.take(length)).map(|b| blobs.intern(b))?,
            Wire::Rest => blobs.intern(bytes.rest()),
        };
    }
    Some(())
}

/// The tag of a declared event, and the bytes that follow it. `None` if the event has no tag.
pub fn write_fields(declared: &EventType, event: &Event, blobs: &Blobs) -> Option<(u64, Vec<u8>)> {
    let (mut tag, mut body) = (declared.tag?, Vec::new());
    for (index, wire) in declared.wire_fields() {
        let value = event.fields[index];
        match wire {
            Wire::Flag => tag |= value,
            Wire::Int(wire) => body.int(value, wire),
            Wire::Prefixed(wire) => body.prefixed(blobs.get(value), wire),
            Wire::Fixed(length) => body.extend(padded_slice(blobs.get(value), 0, length as u64)),
            Wire::Rest => body.extend(blobs.get(value)),
        }
    }
    Some((tag, body))
}

/// The fields that an event does not inherit, in brief: flags by their name if set, and long bytes by their start.
pub(crate) fn own_fields(model: &Model, event: &Event, blobs: &Blobs) -> String {
    let declared = &model[event.kind];
    let own = declared.fields.iter().zip(&event.fields).skip(declared.inherited);
    let spelt = own.filter_map(|(field, value)| match (field.domain.ty, blobs.get(*value)) {
        (Type::Bool, _) => (*value == 1).then(|| field.name.clone()),
        (Type::Bytes, []) if *value != 0 => Some(format!("{}={}", field.name, withheld(*value))),
        (Type::Bytes, bytes) if !(1..=4).contains(&bytes.len()) => Some(match bytes.first_chunk() {
            Some(start) => format!("{}={:08x}…({})", field.name, u32::from_be_bytes(*start), bytes.len()),
            None => format!("{}=(empty)", field.name),
        }),
        (Type::Bytes, bytes) => Some(format!("{}={}", field.name, hex::encode(bytes))),
        (ty, _) => Some(format!("{}={}", field.name, model.spell(*value, ty, blobs))),
    });
    spelt.collect::<Vec<_>>().join(" ")
}

/// Stands for a string that is not among the blobs at hand.
pub(crate) fn withheld(handle: u64) -> String {
    format!("({} bytes)", Blobs::length(handle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_match_the_samples_of_rfc_9000() {
        let samples =
            [("c2197c5eff14e88c", 151_288_809_941_952_652), ("9d7f3e7d", 494_878_333), ("7bbd", 15_293), ("25", 37)];
        for (text, value) in samples {
            let bytes = hex::decode(text).unwrap();
            assert_eq!(Reader(&bytes).varint(), Some(value));
            assert_eq!(Reader(&bytes[..bytes.len() - 1]).varint(), None);
            let mut written = Vec::new();
            written.varint(value);
            assert_eq!(written, bytes);
        }
        assert_eq!(Reader(&[0x40, 0x25]).varint(), Some(37));
    }
}
