//! Files of known results, which let CI fail on new faults only.

mod file;
mod judge;
mod names;

pub use file::{ExpectError, ExpectFile};
pub use judge::judge;
pub use names::Names;
