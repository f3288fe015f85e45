//! QUIC versions 1 and 2.

mod application;
mod decoder;
mod describe;
mod describe_http3;
mod endpoint;
mod header;
mod hello;
mod keys;
mod observer;
mod qlog;
mod tls;
mod version;
mod vocabulary;

pub use application::Request;
pub use decoder::Decoder;
pub use endpoint::{Endpoint, Settings};
pub use keys::Suite;
pub use observer::{Counts, Directory, Doubt, Observer, Proof};
pub use tls::{Identity, crypto_provider};
pub use version::Version;
pub use vocabulary::Vocabulary;

/// An encryption level, in the order of the model's `enum Level`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Initial,
    ZeroRtt,
    Handshake,
    OneRtt,
}

impl Level {
    const ALL: [Level; 4] = [Level::Initial, Level::ZeroRtt, Level::Handshake, Level::OneRtt];

    fn from_value(value: u64) -> Level {
        Level::ALL[value as usize % 4]
    }

    /// The index of its packet number space.
    fn space(self) -> usize {
        [0, 2, 1, 2][self as usize]
    }

    fn name(self) -> &'static str {
        ["Initial", "0-RTT", "Handshake", "1-RTT"][self as usize]
    }
}

/// The least size of a datagram that must be padded.
const FULL_SIZE: usize = 1200;
