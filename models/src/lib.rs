//! margay's model language, and its built-in models.
//!
//! [`Model::load`] parses and checks `.vsm` files into the typed [`tree`]. A [`run::Monitor`] judges the events of a
//! connection against it, and a [`generate::Generator`] chooses events from it. Nothing here knows any protocol, and
//! nothing touches a socket or a clock.

mod cases;
mod check;
mod diagnostic;
mod event;
pub mod examples;
pub mod export;
pub mod generate;
pub mod ledger;
pub mod mutate;
pub mod prove;
pub mod run;
mod slice;
mod sources;
mod syntax;
pub mod tree;

pub use diagnostic::{Diagnostic, Span, nearest};
pub use event::{Blobs, Event, Side};
pub use slice::Basis;
pub use sources::{DEFAULT_PROTOCOL, LoadError, Source};
pub use tree::Model;
