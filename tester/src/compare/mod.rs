//! Several runs side by side, and what changed between two.

mod matrix;
mod run;
mod view;

pub use matrix::{Change, Comparison, Row};
pub use run::{ReadError, Run};
pub use view::View;
