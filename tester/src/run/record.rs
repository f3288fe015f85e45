//! What is left of a session, from which its evidence can be built.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use margay_models::{Blobs, Side};
use margay_shims::recording::Recording;
use margay_shims::{Detour, Shim};

use super::trace::{Mark, Trace};

pub(super) struct Record {
    pub tape: Tape,
    pub key_log: String,
    pub trace: Trace,
    pub blobs: Blobs,
    /// The reason in the peer's close, if it gave one.
    pub close_reason: Option<String>,
}

/// The datagrams of a session, and how they line up with its trace.
#[derive(Default)]
pub(super) struct Tape {
    pub recording: RefCell<Recording>,
    /// One for each datagram.
    pub cues: Vec<Cue>,
}

pub(super) struct Cue {
    pub from: Side,
    pub time: Duration,
    pub size: usize,
    /// The positions in the trace of the events that were reported with the datagram.
    pub events: Range<usize>,
}

/// A session's record, which is there once the session has ended, and what to point at in it.
#[derive(Clone, Default)]
pub(super) struct Exhibit {
    pub record: Rc<OnceCell<Record>>,
    pub mark: Option<Mark>,
}

impl Record {
    /// The position of the datagram that holds the marked packet, and that packet's label.
    pub fn marked_datagram(&self, mark: &Mark, shim: &dyn Shim) -> Option<(usize, String)> {
        let (at, label) = self.trace.marked_packet(mark, shim, &self.blobs)?;
        let ((reported, packet), cues) = (&self.trace.events()[at], &self.tape.cues);
        let position = match shim.detour(packet, *reported) {
            None => cues.iter().position(|cue| cue.events.contains(&at)),
            Some(Detour::CameAt(time)) => {
                cues.iter().position(|cue| cue.from == packet.from && cue.time.as_micros() == time.as_micros())
            }
            Some(Detour::HeldBack { datagram_size }) => cues.iter().position(|cue| {
                cue.events.start > at && cue.events.is_empty() && (cue.from, cue.size) == (packet.from, datagram_size)
            }),
        };
        Some((position?, label))
    }
}
