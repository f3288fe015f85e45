//! Experiments: test beds described in YAML, in the format of the PANTHER project.
//!
//! A `document` is the text, `format` is its shape, and the `plan` is what it comes to: a list of [`Trial`]s, each with
//! two parties and a link.

mod document;
mod format;
mod housing;
mod keys;
mod pairing;
mod parties;
mod plan;
mod properties;
mod scalars;
mod service;
mod summary;
mod tool;

pub use document::{Mistake, Place};
pub use format::schema;
pub use parties::{Parties, Subject, Tester};
pub use plan::{Plan, Trial};
pub use properties::{group_names, group_patterns};
pub use service::Service;
pub use summary::{Entry, Standing, Summary};
pub use tool::Tool;
