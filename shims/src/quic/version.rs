//! What differs between QUIC versions 1 and 2: RFC 9369 §3.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Version {
    #[default]
    V1,
    V2,
}

pub(super) struct Constants {
    pub number: u64,
    /// What is added to version 1's packet types, modulo four.
    pub type_shift: u8,
    pub initial_salt: [u8; 20],
    /// The start of each label for deriving keys.
    pub label: &'static str,
    pub retry_key: u128,
    pub retry_nonce: [u8; 12],
}

const CONSTANTS: [Constants; 2] = [
    Constants {
        number: 1,
        type_shift: 0,
        initial_salt: *b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a",
        label: "quic ",
        retry_key: 0xbe0c690b9f66575a1d766b54e368c84e,
        retry_nonce: *b"\x46\x15\x99\xd3\x5d\x63\x2b\xf2\x23\x98\x25\xbb",
    },
    Constants {
        number: 0x6b3343cf,
        type_shift: 1,
        initial_salt: *b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9",
        label: "quicv2 ",
        retry_key: 0x8fb4b01b56ac48e260fbcbcead7ccc92,
        retry_nonce: *b"\xd8\x69\x69\xbc\x2d\x7c\x6d\x99\x90\xef\xb0\x4a",
    },
];

impl Version {
    pub(super) fn from_number(number: u64) -> Option<Version> {
        [Version::V1, Version::V2].into_iter().find(|version| version.number() == number)
    }

    pub(super) fn number(self) -> u64 {
        self.constants().number
    }

    /// As people name it.
    pub(super) fn ordinal(self) -> usize {
        self as usize + 1
    }

    pub(super) fn constants(self) -> &'static Constants {
        &CONSTANTS[self as usize]
    }
}
