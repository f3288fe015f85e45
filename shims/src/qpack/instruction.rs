//! What the encoder stream and the decoder stream carry.

use super::Source;
use super::primitives::{Flaw, Text, first_byte, read_integer, write_integer, write_text};
use crate::wire::Reader;

/// From an encoder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Instruction {
    Capacity(u64),
    /// `name` counts only if the source is a literal.
    Insert {
        source: Source,
        name: Vec<u8>,
        value: Vec<u8>,
        huffman: bool,
    },
    /// Of the entry that has so many newer ones.
    Duplicate(u64),
}

/// From a decoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feedback {
    /// Of a section on this stream.
    Acknowledgment(u64),
    Cancellation(u64),
    Increment(u64),
}

impl Instruction {
    pub fn read(bytes: &mut Reader) -> Result<Instruction, Flaw> {
        let (source, name) = match first_byte(bytes)? {
            0x00..0x20 => return read_integer(bytes, 5).map(Instruction::Duplicate),
            0x20..0x40 => return read_integer(bytes, 5).map(Instruction::Capacity),
            0x40..0x80 => (Source::Literal, Text::read(bytes, 5)?),
            0x80..0xc0 => (Source::Dynamic(read_integer(bytes, 6)?), Text::default()),
            0xc0.. => (Source::Static(read_integer(bytes, 6)?), Text::default()),
        };
        let value = Text::read(bytes, 7)?;
        Ok(Instruction::Insert { source, name: name.decode()?, value: value.decode()?, huffman: value.huffman })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Instruction::Duplicate(index) => write_integer(out, 0x00, 5, *index),
            Instruction::Capacity(capacity) => write_integer(out, 0x20, 5, *capacity),
            Instruction::Insert { source, name, value, huffman } => {
                match *source {
                    Source::Literal => write_text(out, 0x40, 5, name, *huffman),
                    Source::Dynamic(index) => write_integer(out, 0x80, 6, index),
                    Source::Static(index) => write_integer(out, 0xc0, 6, index),
                }
                write_text(out, 0x00, 7, value, *huffman);
            }
        }
    }
}

impl Feedback {
    pub fn read(bytes: &mut Reader) -> Result<Feedback, Flaw> {
        match first_byte(bytes)? {
            0x00..0x40 => read_integer(bytes, 6).map(Feedback::Increment),
            0x40..0x80 => read_integer(bytes, 6).map(Feedback::Cancellation),
            0x80.. => read_integer(bytes, 7).map(Feedback::Acknowledgment),
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Feedback::Increment(count) => write_integer(out, 0x00, 6, count),
            Feedback::Cancellation(stream) => write_integer(out, 0x40, 6, stream),
            Feedback::Acknowledgment(stream) => write_integer(out, 0x80, 7, stream),
        }
    }
}
