//! What is left of a session, from which its evidence can be built.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use margay_models::{Blobs, Side};
use margay_shims::recording::Recording;
use margay_shims::{Detour, Shim};

use super::trace::{Mark, Trace};
use crate::implementation::Log;

pub(super) struct Record {
    pub began: SystemTime,
    pub tape: Tape,
    pub key_log: String,
    pub trace: Trace,
    pub blobs: Blobs,
    /// The reason in the peer's close, if it gave one.
    pub close_reason: Option<String>,
    /// What the peer printed meanwhile.
    pub logs: Vec<Log>,
}

/// The datagrams of a session, and how they line up with its trace.
#[derive(Default)]
pub(super) struct Tape {
    pub recording: RefCell<Recording>,
    /// One for each datagram, until the trace is full.
    pub cues: Vec<Cue>,
}

pub(super) struct Cue {
    /// In the recording.
    pub position: usize,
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
    /// For a death: all that the server printed, in place of the record's part of it.
    pub last_words: Option<Log>,
}

impl Record {
    /// The position of the datagram that holds the packet which is at this position in the trace.
    pub fn datagram_of(&self, at: usize, shim: &dyn Shim) -> Option<usize> {
        let ((reported, packet), cues) = (&self.trace.events()[at], &self.tape.cues);
        let cue = match shim.detour(packet, *reported) {
            // A full trace gives a position to one landmark after another.
            None => cues.iter().rfind(|cue| cue.events.contains(&at)),
            Some(Detour::CameAt(time)) => {
                cues.iter().find(|cue| cue.from == packet.from && cue.time.as_micros() == time.as_micros())
            }
            Some(Detour::HeldBack { datagram_size }) => cues.iter().find(|cue| {
                cue.events.start > at && cue.events.is_empty() && (cue.from, cue.size) == (packet.from, datagram_size)
            }),
        };
        Some(cue?.position)
    }
}
