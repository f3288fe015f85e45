//! Running a model: its state, its expressions, its machines, and the monitor that joins them.

mod eval;
mod hindsight;
mod machine;
mod monitor;
mod ruts;
mod state;
mod store;

pub use eval::{Frame, Overflow};
pub use hindsight::Hindsight;
pub use machine::{Established, Fault, Invariant, LoadedMachine, Plan, VerifiedStateMachine};
pub use monitor::{Assessment, Judgement, Monitor, Pending, Violation};
pub use state::{Entry, Key, State};
