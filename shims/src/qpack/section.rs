//! An encoded field section: a prefix, then field lines.

use super::primitives::{Flaw, Text, first_byte, read_integer, write_integer, write_text};
use super::table::OVERHEAD;
use super::{MAX_INTEGER, STATIC_TABLE, Source};
use crate::wire::Reader;

/// As on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Prefix {
    pub encoded_count: u64,
    /// The Base lies below the Required Insert Count.
    pub sign: bool,
    pub delta: u64,
}

/// The range over which the Required Insert Count wraps, given the decoder's maximum capacity.
fn full_range(max_capacity: u64) -> u64 {
    max_capacity / OVERHEAD * 2
}

impl Prefix {
    pub fn read(bytes: &mut Reader) -> Result<Prefix, Flaw> {
        let encoded_count = read_integer(bytes, 8)?;
        Ok(Prefix { encoded_count, sign: first_byte(bytes)? >= 0x80, delta: read_integer(bytes, 7)? })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write_integer(out, 0x00, 8, self.encoded_count);
        write_integer(out, u8::from(self.sign) << 7, 7, self.delta);
    }

    pub fn encode_count(required: u64, max_capacity: u64) -> u64 {
        if required == 0 { 0 } else { required.checked_rem(full_range(max_capacity)).unwrap_or(required) + 1 }
    }

    /// The Required Insert Count for a decoder that has had `inserted` entries, unless no encoder can have meant any.
    pub fn required(&self, inserted: u64, max_capacity: u64) -> Option<u64> {
        let (range, Some(residue)) = (full_range(max_capacity), self.encoded_count.checked_sub(1)) else {
            return Some(0);
        };
        // It is the highest number with that residue which is at most a table's worth ahead of the decoder.
        let highest = inserted + range / 2;
        let excess = highest.checked_sub(residue).filter(|_| residue < range)? % range;
        Some(highest - excess).filter(|required| *required > 0)
    }

    /// `None` if it is negative.
    pub fn base(&self, required: u64) -> Option<u64> {
        if self.sign { required.checked_sub(self.delta + 1) } else { Some(required + self.delta) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Line {
    pub source: Source,
    /// The value comes from the source too.
    pub indexed: bool,
    /// These count only where the source does not give them.
    pub name: Vec<u8>,
    pub value: Vec<u8>,
    pub huffman: bool,
    pub never_indexed: bool,
}

impl Line {
    /// The shortest line for a field that takes neither the dynamic table nor Huffman coding.
    pub fn plain(name: &str, value: &[u8]) -> Line {
        let whole = STATIC_TABLE.iter().position(|entry| entry.0 == name && entry.1.as_bytes() == value);
        let index = whole.or_else(|| STATIC_TABLE.iter().position(|entry| entry.0 == name));
        let source = index.map_or(Source::Literal, |index| Source::Static(index as u64));
        Line { source, indexed: whole.is_some(), name: name.into(), value: value.into(), ..Line::default() }
    }

    /// The least Required Insert Count with which these lines can be decoded.
    pub fn needed(lines: &[Line]) -> u64 {
        let needs = |line: &Line| if let Source::Dynamic(index) = line.source { index + 1 } else { 0 };
        lines.iter().map(needs).max().unwrap_or(0)
    }

    pub fn read(bytes: &mut Reader, base: u64) -> Result<Line, Flaw> {
        let first = first_byte(bytes)?;
        let bit = |position: u32| first >> position & 1 == 1;
        let before = |index: u64| Source::Dynamic(base.checked_sub(index + 1).unwrap_or(MAX_INTEGER).min(MAX_INTEGER));
        let after = |index: u64| Source::Dynamic((base + index).min(MAX_INTEGER));
        let either = |bytes: &mut Reader, bits| {
            read_integer(bytes, bits).map(|index| if bit(bits) { Source::Static(index) } else { before(index) })
        };
        let indexed = |source| Line { source, indexed: true, ..Line::default() };
        let (source, name, never_indexed) = match first {
            0x80.. => return either(bytes, 6).map(indexed),
            0x10..0x20 => return read_integer(bytes, 4).map(after).map(indexed),
            0x40..0x80 => (either(bytes, 4)?, Text::default(), bit(5)),
            0x00..0x10 => (after(read_integer(bytes, 3)?), Text::default(), bit(3)),
            0x20..0x40 => (Source::Literal, Text::read(bytes, 3)?, bit(4)),
        };
        let value = Text::read(bytes, 7)?;
        let huffman = value.huffman;
        Ok(Line { source, indexed: false, name: name.decode()?, value: value.decode()?, huffman, never_indexed })
    }

    pub fn write(&self, out: &mut Vec<u8>, base: u64) {
        let never = u8::from(self.never_indexed);
        match (self.source, self.indexed) {
            (Source::Static(index), true) => return write_integer(out, 0xc0, 6, index),
            (Source::Dynamic(index), true) if index < base => return write_integer(out, 0x80, 6, base - 1 - index),
            (Source::Dynamic(index), true) => return write_integer(out, 0x10, 4, index - base),
            (Source::Static(index), _) => write_integer(out, 0x50 | never << 5, 4, index),
            (Source::Dynamic(index), _) if index < base => write_integer(out, 0x40 | never << 5, 4, base - 1 - index),
            (Source::Dynamic(index), _) => write_integer(out, never << 3, 3, index - base),
            (Source::Literal, _) => write_text(out, 0x20 | never << 4, 3, &self.name, self.huffman),
        }
        write_text(out, 0x00, 7, &self.value, self.huffman);
    }
}
