//! Running a model: its state, its expressions, its machines, and the monitor that joins them.

mod eval;
mod machine;
mod monitor;
mod state;
mod store;

pub use eval::{Frame, Overflow};
pub use machine::{Established, Fault, Invariant, LoadedMachine, Plan, VerifiedStateMachine};
pub use monitor::{Assessment, Judgement, Monitor, Pending, Violation};
pub use state::{Entry, Key, State};
