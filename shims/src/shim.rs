//! What the tester needs from any protocol's shim.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use margay_models::{Blobs, Event};

/// The time, and where a shim reports the events in each datagram that it sends or receives.
pub struct Io<'a> {
    pub now: Duration,
    pub blobs: &'a mut Blobs,
    pub events: &'a mut Vec<Event>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Datagram {
    pub bytes: Vec<u8>,
    pub route: Route,
}

/// How a datagram travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Route {
    /// Stands for a pair of addresses, which [`Link`](crate::link::Link) chooses.
    pub path: u8,
    /// The two ECN bits of its IP header.
    pub ecn: u8,
}

/// On the first path, unmarked.
impl From<Vec<u8>> for Datagram {
    fn from(bytes: Vec<u8>) -> Datagram {
        Datagram { bytes, route: Route::default() }
    }
}

/// One end of one connection.
///
/// A *stimulus* is what a negative case, or its twin, sends last. A *fence* is traffic whose acknowledgment shows
/// that the peer has dealt with all that came before it. The provided methods suit a protocol that has no
/// acknowledgments and no connections.
pub trait Shim: Send {
    fn receive(&mut self, datagram: &Datagram, io: &mut Io);

    /// The next datagram to send, if any. There may be events even if there is none.
    fn transmit(&mut self, io: &mut Io) -> Option<Datagram>;

    /// The other addresses at which the peer has asked to be reached.
    fn preferred_addresses(&self) -> &[SocketAddr] {
        &[]
    }

    /// For a server: if the datagram opens a connection, what tells that connection apart.
    fn opening(&self, _datagram: &Datagram) -> Option<Vec<u8>> {
        None
    }

    /// For a server: a second address of its own, which it may offer.
    fn listens_also(&mut self, _address: SocketAddr) {}

    /// For a server: whether it has given the client all that it came for.
    fn has_served(&self) -> bool {
        false
    }

    /// When `transmit` will have more, if nothing arrives first.
    fn timer(&self) -> Option<Duration>;

    /// Starts one of the model's actions, and says whether the next step is to wait for `awaiting`.
    fn act(&mut self, action: &str, arguments: &[u64]) -> Result<bool, Refusal>;

    fn send(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal>;

    /// Sends something harmless where the event would have gone.
    fn send_filler(&mut self, _event: &Event) {}

    /// What the actions and fences so far still wait for, as a noun phrase.
    fn awaiting(&self) -> Option<&'static str> {
        None
    }

    /// Whether the protocol has anything that can serve as a fence.
    fn has_fences(&self) -> bool {
        false
    }

    /// Sends a fence, if the connection has been opened.
    fn settle(&mut self) {}

    /// Sends a fence. Where there is no connection yet, opening one is the fence.
    fn fence(&mut self) {}

    /// Goes on to an established connection, from wherever this one stands.
    fn proceed(&mut self) {}

    /// The last thing sent between this and `end_stimulus` is watched, and is sent again only on request.
    fn begin_stimulus(&mut self);

    fn end_stimulus(&mut self) {}

    fn repeat_stimulus(&mut self) {}

    fn uptake(&self) -> Uptake;

    /// What the peer has sent on the stream of the stimulus, if that was a request's.
    fn reply(&self) -> Reply {
        Reply::default()
    }

    /// The codes with which the peer has aborted requests that this side had not given up.
    fn aborts(&self) -> Vec<u64> {
        Vec::new()
    }

    /// Why the connection can go no further, if it cannot.
    fn ending(&self) -> Option<&Ending>;

    /// Whether this side has closed the connection.
    fn has_closed(&self) -> bool {
        false
    }

    /// Closes the connection, so that the peer can free it.
    fn leave(&mut self) {}

    /// Becomes the end of a new connection, which may draw on what this one has learnt.
    fn start_over(&mut self);

    /// From now on, a close from the peer is reported but does not end the connection.
    fn ignore_closes(&mut self) {}

    /// What the two sides agreed on, by name. Empty until they have.
    fn negotiated(&self) -> Vec<(&'static str, String)>;

    /// How many packets and frames these events are.
    fn tally(&self, events: &[Event]) -> (u64, u64);

    /// Words for an event in a trace; in full, or only if and as far as a reader needs it to follow.
    fn describe(&self, event: &Event, blobs: &Blobs, in_full: bool) -> Option<Phrase>;

    /// For a packet that was reported at this time: how it travelled, if not in the datagram that it was reported with.
    fn detour(&self, _packet: &Event, _reported: Duration) -> Option<Detour> {
        None
    }

    /// The traffic secrets of this connection and of those before it, in the format of SSLKEYLOGFILE.
    fn key_log(&self) -> String {
        String::new()
    }

    /// The story as a qlog, if the protocol has that format. It need not be this connection's.
    fn qlog(&self, _story: &Story) -> Option<Vec<u8>> {
        None
    }

    /// For a client: sends the usual request once more, if the server allows that now, and says whether it has.
    fn fetch(&mut self) -> bool {
        false
    }

    fn fetched(&self) -> Fetched {
        Fetched::default()
    }
}

/// The events of connections that followed one another.
pub struct Story<'a> {
    pub title: &'a str,
    /// What the times of the events count from.
    pub began: SystemTime,
    pub events: &'a [(Duration, Event)],
    pub blobs: &'a Blobs,
    /// The positions at which a further connection starts.
    pub reconnections: &'a [usize],
    /// The position of a packet, and what to say of it.
    pub mark: Option<(usize, &'a str)>,
}

/// How many bytes the peer has sent on streams, and how many responses it has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Fetched {
    pub bytes: u64,
    pub responses: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detour {
    /// It could not be read until later.
    CameAt(Duration),
    /// It was sent later, if at all, with no events.
    HeldBack { datagram_size: usize },
}

/// What the peer has shown of the stimulus, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uptake {
    Unknown,
    /// It acknowledged a later packet, and not this one.
    PassedOver,
    /// It replied without keeping state.
    Answered,
    Processed,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Reply {
    /// The codes, as values of the model's, with which the peer aborted the stream in either direction.
    pub aborts: Vec<u64>,
    pub response: Option<Response>,
}

/// Each says what the peer did, as in "answered with 404".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Response {
    Served(String),
    Refused(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// The peer closed the connection. `code` is a value of the model's codes; `reason` is raw text from the wire.
    Closed { code: u64, reason: String },
    /// This side cannot go on, for the reason given.
    Stuck(String),
    /// It was told to do what has no point with this peer, for the reason given.
    Pointless(String),
}

/// What a model has to declare before a shim can work with it.
#[derive(Debug, thiserror::Error)]
#[error("the model lacks {0}, which its shim needs")]
pub struct Mismatch(pub(crate) String);

/// Why a shim cannot do as it was told.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phrase {
    /// Starts a line of the trace: a label, and remarks if any.
    Packet(String, String),
    /// Continues the line.
    Content(String),
}
