//! Packet headers: what can be read of them without keys, and how they are written.

use margay_models::tree::IntWire;

use super::keys::{Keys, TAG_SIZE};
use super::{Level, Version};
use crate::wire::{Reader, Writer};

const LONG: u8 = 0x80;
pub const FIXED_BIT: u8 = 0x40;
pub const SPIN_BIT: u8 = 0x20;
/// Version 1's packet type of a Retry. The others are in the order of `Level`.
pub const RETRY: u8 = 3;

/// The first packet in some bytes.
pub enum Header<'a> {
    Short,
    Long { dcid: &'a [u8], scid: &'a [u8], kind: LongKind<'a> },
}

pub enum LongKind<'a> {
    VersionNegotiation {
        list: &'a [u8],
    },
    UnknownVersion(u64),
    Retry {
        version: Version,
        token: &'a [u8],
        tag: &'a [u8],
    },
    /// `number_at` and `end` count from the packet's first byte.
    Protected {
        version: Version,
        level: Level,
        token: &'a [u8],
        number_at: usize,
        end: usize,
    },
}

impl<'a> Header<'a> {
    /// `None` if the bytes end before the packet does.
    pub fn parse(packet: &'a [u8]) -> Option<Header<'a>> {
        let mut bytes = Reader(packet);
        let first = bytes.uint(1)? as u8;
        if first & LONG == 0 {
            return Some(Header::Short);
        }
        let (number, dcid, scid) = (bytes.uint(4)?, bytes.prefixed(1)?, bytes.prefixed(1)?);
        let typed = |version: Version| (version, ((first >> 4) - version.constants().type_shift) & 3);
        let kind = match Version::from_number(number).map(typed) {
            None if number == 0 => LongKind::VersionNegotiation { list: bytes.rest() },
            None => LongKind::UnknownVersion(number),
            Some((version, RETRY)) => {
                let (token, tag) = bytes.0.split_at(bytes.0.len().checked_sub(TAG_SIZE)?);
                LongKind::Retry { version, token, tag }
            }
            Some((version, kind)) => {
                let level = Level::from_value(kind.into());
                let token = if level == Level::Initial { bytes.counted()? } else { &[] };
                let length = bytes.counted()?.len();
                let end = packet.len() - bytes.0.len();
                LongKind::Protected { version, level, token, number_at: end - length, end }
            }
        };
        Some(Header::Long { dcid, scid, kind })
    }
}

/// The part of a long header that every version shares.
pub fn long_header(type_bits: u8, version: u64, dcid: &[u8], scid: &[u8]) -> Vec<u8> {
    let mut bytes = vec![LONG | type_bits];
    bytes.uint(version, 4);
    bytes.prefixed(dcid, IntWire::BigEndian(1));
    bytes.prefixed(scid, IntWire::BigEndian(1));
    bytes
}

/// The bits of the first byte that give a packet type, named by its number in version 1.
pub fn type_bits(version: Version, kind: u8) -> u8 {
    ((kind + version.constants().type_shift) & 3) << 4
}

pub fn reserved_shift(level: Level) -> u8 {
    if level == Level::OneRtt { 3 } else { 2 }
}

/// All that goes into a protected packet.
pub struct Packet<'a> {
    pub version: Version,
    pub level: Level,
    pub fixed_bit: bool,
    pub spin: bool,
    pub reserved: u8,
    pub generation: u64,
    pub dcid: &'a [u8],
    pub scid: &'a [u8],
    pub token: &'a [u8],
    /// How many bytes a long header's Length takes.
    pub length_size: usize,
    pub number: u64,
    /// From 1 to 4.
    pub number_size: usize,
    pub frames: &'a [u8],
    /// PADDING is added to reach this size, unless there are no frames at all.
    pub least_size: usize,
}

impl Packet<'_> {
    pub fn seal(&self, keys: &Keys) -> Vec<u8> {
        let fixed = if self.fixed_bit { FIXED_BIT } else { 0 };
        let bits = fixed | self.reserved << reserved_shift(self.level) | (self.number_size as u8 - 1);
        let mut bytes = match self.level {
            Level::OneRtt => {
                let spin = if self.spin { SPIN_BIT } else { 0 };
                [&[bits | spin | (self.generation as u8 & 1) << 2], self.dcid].concat()
            }
            level => {
                long_header(bits | type_bits(self.version, level as u8), self.version.number(), self.dcid, self.scid)
            }
        };
        if self.level == Level::Initial {
            bytes.prefixed(self.token, IntWire::Varint);
        }
        let length_size = if self.level == Level::OneRtt { 0 } else { self.length_size };
        let number_at = bytes.len() + length_size;

        // Header protection needs four bytes of packet number and payload to take its sample from.
        let unpadded = self.number_size + self.frames.len();
        let wanted = if self.frames.is_empty() { 0 } else { self.least_size.saturating_sub(number_at + TAG_SIZE) };
        let padding = wanted.max(4).saturating_sub(unpadded);
        if length_size > 0 {
            bytes.wide_varint((unpadded + padding + TAG_SIZE) as u64, length_size);
        }
        bytes.uint(self.number, self.number_size);
        // In front, where it cannot complete a frame that was cut short on purpose.
        bytes.resize(bytes.len() + padding, 0);
        bytes.extend(self.frames);
        keys.seal(&mut bytes, number_at, self.number, self.generation);
        bytes
    }
}
