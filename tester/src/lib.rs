//! margay tests a live network implementation against a model of its protocol.
//!
//! [`ServerTest`] tests a QUIC server from your own `#[test]`.
//!
//! Below it, [`run::Suite`] runs a model's cases against a [`run::Peer`] and returns [`results::Results`], which
//! [`report`] writes out. [`check::Checker`] gives the same for a capture. No rule of any protocol lives here: those
//! are in the model.

pub mod check;
pub mod compare;
pub mod compose;
pub mod embedded;
pub mod expect;
pub mod experiment;
pub mod implementation;
pub mod mutate;
pub mod protocol;
pub mod report;
pub mod results;
pub mod run;
mod server_test;
pub mod target;

pub use margay_shims::relay;
pub use server_test::{ServerTest, Untested};
