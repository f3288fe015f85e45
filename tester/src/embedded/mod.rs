//! Implementations that come with margay, so that there is always something to test.

pub mod ping_pong;
pub mod quinn;
pub mod quinn_client;
