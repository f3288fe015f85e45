//! Mutation, after Kupferman, Li and Seshia (FMCAD 2008).
//!
//! One set of [`Operator`]s, with one order, serves three questions. [`coverage`] mutates what a peer sent and asks
//! whether the model objects. [`vacuity`] mutates the model and asks whether the peer still satisfies it. The third,
//! faults on a link, needs a live peer and so is asked elsewhere.

pub mod coverage;
mod duality;
mod edits;
mod liberties;
mod operators;
mod order;
mod parts;
mod spelling;
mod trace;
pub mod vacuity;
mod waits;

pub use edits::{Edit, Site};
pub use operators::{Mutation, Operator, Stuck, When, upset};
pub use order::Known;
pub use trace::{Judge, Moment, Trace};
