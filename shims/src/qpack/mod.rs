//! QPACK (RFC 9204). It reads what is wrong as far as it can, and writes whatever it is given.

mod instruction;
mod primitives;
mod section;
mod static_table;
mod table;

pub use instruction::{Feedback, Instruction};
pub use primitives::Flaw;
pub use section::{Line, Prefix};
pub use static_table::STATIC_TABLE;
pub use table::{Field, Table};

/// Where the name of a field comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Source {
    #[default]
    Literal,
    Static(u64),
    /// In a field line, the absolute index. In an instruction, how many entries are newer.
    Dynamic(u64),
}

/// The largest integer that every decoder can read. As an absolute index, it stands for one that would be negative.
pub const MAX_INTEGER: u64 = (1 << 62) - 1;
