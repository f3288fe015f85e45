//! Bytes to events and back, for margay.
//!
//! A [`Shim`] is one end of one connection. It takes datagrams and a time, returns datagrams, and reports what both
//! sides sent as the model's events. It sends what it is told, legal or not, and judges nothing. Only [`link`],
//! [`listener`] and [`relay`] touch a socket.

pub mod capture;
pub mod faults;
pub mod impaired;
pub mod link;
pub mod listener;
pub mod mutant;
pub mod plain;
pub mod qpack;
pub mod quic;
pub mod recording;
pub mod relay;
mod shim;
mod udp;
pub mod wire;

pub use shim::{
    Datagram, Detour, Ending, Fetched, Io, Mismatch, Phrase, Refusal, Reply, Response, Route, Shim, Story, Uptake,
};
