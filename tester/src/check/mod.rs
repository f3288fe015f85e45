//! Judging recorded traffic: both sides of every QUIC connection in a capture.
//!
//! The `roster` sorts datagrams into connections, each `connection` is monitored, a `suspect` is a breach that the
//! capture has yet to prove, and the `tally` turns it all into results.

mod connection;
mod notes;
mod plain;
mod roster;
mod suspect;
mod tally;

use std::io::Read;
use std::sync::Arc;
use std::time::Instant;

use margay_models::Model;
use margay_models::tree::{Rule, Strength};
use margay_shims::capture::{self, CaptureError, Item, KeyLog};
use margay_shims::{Mismatch, quic};

use crate::results::Results;
pub use plain::check_plain;
use roster::Roster;

pub const DEFAULT_MEMORY: usize = 56 << 20;

pub struct Checker {
    model: Arc<Model>,
    words: Arc<quic::Vocabulary>,
    /// Roughly how many bytes the keys and the connections may take; the latter get a third of it in any case. Past
    /// that, the connections that have been quiet longest are given up.
    pub memory: usize,
}

pub struct Checked {
    pub results: Results,
    /// Whether the capture's own secrets came after packets that needed them, so that a second reading would help.
    pub has_late_secrets: bool,
}

/// Whether a single packet can prove a breach. That leaves out what rests on timing, or on something not being sent.
fn is_provable(rule: &Rule) -> bool {
    rule.strength != Strength::May && !rule.circumstantial && rule.within.is_none()
}

impl Checker {
    pub fn new(model: Model) -> Result<Checker, Mismatch> {
        let model = Arc::new(model.sliced(is_provable));
        Ok(Checker { words: quic::Vocabulary::new(model.clone())?.into(), model, memory: DEFAULT_MEMORY })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// The capture's own secrets are added to `keys`.
    pub fn check(&self, input: impl Read, keys: &mut KeyLog) -> Result<Checked, CaptureError> {
        let (start, mut roster, mut has_late_secrets) = (Instant::now(), Roster::new(self), false);
        let stop = capture::read(input, &self.model.protocol, |item| match item {
            Item::Record(record) => roster.read(&record, keys),
            Item::Secrets(text) => {
                let before = keys.size();
                // An error comes again when the next block is read.
                let _ = keys.read(text);
                has_late_secrets |= keys.size() > before && roster.lacks_keys();
            }
        })?;
        let mut tally = roster.finish();
        (tally.omissions.stop, tally.omissions.has_keys) = (stop, keys.size() > 0);
        Ok(Checked { results: Results { seconds: start.elapsed().as_secs_f64(), ..tally.results() }, has_late_secrets })
    }
}
