//! A packet that is yet to be sealed.

use std::time::Duration;

use crate::quic::{Level, Version};

#[derive(Clone)]
pub(super) struct Draft {
    pub level: Level,
    pub frames: Vec<u8>,
    /// Whether it is sent again until it is acknowledged.
    pub reliable: bool,
    /// Whether that is so even in a stimulus, which is then of no use unless all of it arrives.
    pub insistent: bool,
    /// The stream whose reset makes it obsolete.
    pub stream: Option<u64>,
    pub form: Form,
    /// The packets that come before it in its datagram.
    pub leaders: Vec<Draft>,
    /// Whether a scenario asked for it, so that it goes out even at a level that the handshake has left.
    pub ordered: bool,
    pub is_stimulus: bool,
    /// The numbers that it has gone out with, and when.
    pub sendings: Vec<(u64, Duration)>,
}

/// How a draft departs from an ordinary packet.
#[derive(Clone, Default)]
pub(super) struct Form {
    pub datagram_size: Option<usize>,
    pub cleared_fixed_bit: bool,
    pub spin: bool,
    pub reserved: u8,
    pub version: Option<Version>,
    pub generation: Option<u64>,
    pub dcid: Option<Vec<u8>>,
    pub scid: Option<Vec<u8>>,
    pub token: Option<Vec<u8>>,
    /// A number below the highest that was used.
    pub old_number: Option<u64>,
    pub number_size: Option<usize>,
    /// A fresh PATH_CHALLENGE is added each time that it is sent.
    pub canary: bool,
    pub path: Option<u8>,
    /// Its datagram waits until it is released.
    pub held: bool,
    pub damage: Option<Damage>,
    /// The frames are a whole datagram, to be sent as they are.
    pub raw: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Damage {
    Tag,
    Runt,
}

impl Draft {
    pub fn reliable(level: Level, frames: Vec<u8>) -> Draft {
        Draft { reliable: true, ..Draft::once(level, frames) }
    }

    pub fn once(level: Level, frames: Vec<u8>) -> Draft {
        let (form, leaders, sendings) = Default::default();
        Draft {
            level,
            frames,
            reliable: false,
            insistent: false,
            stream: None,
            form,
            leaders,
            ordered: false,
            is_stimulus: false,
            sendings,
        }
    }

    /// A whole datagram, to be sent as it is.
    pub fn raw(bytes: Vec<u8>, path: Option<u8>) -> Draft {
        Draft { form: Form { raw: true, path, ..Form::default() }, ..Draft::once(Level::Initial, bytes) }
    }

    pub fn ping(level: Level) -> Draft {
        Draft::reliable(level, vec![0x01])
    }
}
