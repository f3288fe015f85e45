//! Running cases against a live server, or against clients.
//!
//! From the bottom: a `session` is one connection, a `script` plays a scenario on it, an `attempt` is one try of a
//! case with its twin, `tries` repeats that until it is sure, `rounds` runs many cases at once, and the
//! `suite` gathers their `findings`. Each session leaves a `record`, from which the `evidence` is built.

mod archive;
mod attempt;
mod choice;
mod context;
mod crossing;
mod demand;
mod detour;
mod evidence;
mod explore;
mod fault;
mod fences;
mod findings;
mod negative;
mod peer;
mod record;
mod rounds;
mod script;
mod session;
mod shrink;
mod suite;
mod thinning;
mod timing;
pub(crate) mod trace;
mod tries;
mod twin;
mod visit;
mod way;
mod wording;

pub use archive::{Provocation, Recorded};
pub use choice::choose;
pub use crossing::Crossing;
pub use demand::spell_duty;
pub use peer::Peer;
pub use suite::{Options, Progress, Suite, probe_of, runtime};
pub use visit::Clients;
