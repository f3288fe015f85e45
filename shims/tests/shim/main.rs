//! The shims, driven in memory on a virtual clock.

mod arbitrary;
mod connection;
mod decoding;
mod extensions;
mod forge;
mod greeting;
mod http3;
mod observer;
mod pair;
mod plain;
mod qpack;
mod relay;
mod round_trip;
mod routes;
