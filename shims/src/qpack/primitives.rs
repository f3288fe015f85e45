//! Integers and strings that start inside a byte.

use httlib_huffman::DecoderSpeed;

use super::MAX_INTEGER;
use crate::wire::Reader;

/// Why some bytes cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// They end too soon.
    Short,
    /// An integer has more than 62 bits.
    Oversized,
    Huffman,
}

/// An integer that starts in the low `bits` of the next byte.
pub(super) fn read_integer(bytes: &mut Reader, bits: u32) -> Result<u64, Flaw> {
    let mask = (1 << bits) - 1;
    let mut value = bytes.uint(1).ok_or(Flaw::Short)? & mask;
    if value < mask {
        return Ok(value);
    }
    for shift in (0..63).step_by(7) {
        let byte = bytes.uint(1).ok_or(Flaw::Short)?;
        value += (byte & 0x7f) << shift;
        if byte < 0x80 {
            return if value <= MAX_INTEGER { Ok(value) } else { Err(Flaw::Oversized) };
        }
    }
    Err(Flaw::Oversized)
}

/// `flags` are the bits of the first byte above the low `bits`.
pub(super) fn write_integer(out: &mut Vec<u8>, flags: u8, bits: u32, value: u64) {
    let mask = (1 << bits) - 1;
    out.push(flags | value.min(mask) as u8);
    if let Some(mut rest) = value.checked_sub(mask) {
        while rest >= 0x80 {
            out.push(0x80 | rest as u8);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

/// A string as it stands on the wire.
#[derive(Default)]
pub(super) struct Text<'a> {
    pub huffman: bool,
    bytes: &'a [u8],
}

impl<'a> Text<'a> {
    /// Its length starts in the low `bits` of the next byte, and the bit above those says how it is coded.
    pub fn read(bytes: &mut Reader<'a>, bits: u32) -> Result<Text<'a>, Flaw> {
        let huffman = first_byte(bytes)? >> bits & 1 == 1;
        let length = read_integer(bytes, bits)?;
        Ok(Text { huffman, bytes: bytes.take(length).ok_or(Flaw::Short)? })
    }

    pub fn decode(&self) -> Result<Vec<u8>, Flaw> {
        if !self.huffman {
            return Ok(self.bytes.to_vec());
        }
        let mut text = Vec::new();
        let decoded = httlib_huffman::decode(self.bytes, &mut text, DecoderSpeed::FourBits).is_ok();
        // The library takes zeros for padding. A text has only one right coding.
        (decoded && huffman_coded(&text) == self.bytes).then_some(text).ok_or(Flaw::Huffman)
    }
}

fn huffman_coded(text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Every byte has a code, so this cannot fail.
    let _ = httlib_huffman::encode(text, &mut bytes);
    bytes
}

pub(super) fn write_text(out: &mut Vec<u8>, flags: u8, bits: u32, text: &[u8], coded: bool) {
    let bytes = if coded { &huffman_coded(text) } else { text };
    write_integer(out, flags | u8::from(coded) << bits, bits, bytes.len() as u64);
    out.extend(bytes);
}

pub(super) fn first_byte(bytes: &Reader) -> Result<u8, Flaw> {
    bytes.0.first().copied().ok_or(Flaw::Short)
}
