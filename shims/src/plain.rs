//! A shim for any protocol whose UDP datagrams are runs of tagged messages. The model declares the whole format:
//!
//! ```text
//! event message { given tag: u8 }
//! event hello: message tag 0x01 { name: bytes[u8] }
//! ```
//!
//! `message` may also have the bool fields `truncated`, `first` and `last`, and the model may have an event
//! `unknown_message: message { rest: bytes }`. Bytes that the model has no words for end the connection unjudged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use margay_models::tree::{EventId, IntWire, Wire};
use margay_models::{Blobs, Event, Model, Side};

use crate::wire::{Reader, Tags, Writer, own_fields, read_fields, write_fields};
use crate::{Datagram, Ending, Io, Mismatch, Phrase, Refusal, Shim, Uptake};

/// A model, bound to the shim.
pub struct Format {
    model: Arc<Model>,
    tags: Tags,
    tag: usize,
    tag_wire: IntWire,
    truncated: Option<usize>,
    /// Whether a message is the first, and the last, in its datagram.
    first: Option<usize>,
    last: Option<usize>,
    /// `unknown_message`, and its field `rest`.
    unknown: Option<(EventId, usize)>,
    message: EventId,
}

impl Format {
    pub fn new(model: Arc<Model>) -> Result<Format, Mismatch> {
        let lacking = || Mismatch("`event message { given tag: u8 }`, with any integer type for the tag".into());
        let message = model.event_named("message").ok_or_else(lacking)?;
        let field = |name| model[message].field_named(name);
        let tag = field("tag").ok_or_else(lacking)?;
        let Some(Wire::Int(tag_wire)) = model[message].fields[tag].domain.wire else { return Err(lacking()) };
        let unknown = model.event_named("unknown_message").map(|id| {
            let rest = model[id].field_named("rest").filter(|_| model.is_a(id, message));
            rest.map(|rest| (id, rest))
                .ok_or_else(|| Mismatch("`event unknown_message: message { rest: bytes }`".into()))
        });
        Ok(Format {
            tags: Tags::of(&model, |id| model.is_a(id, message)),
            tag,
            tag_wire,
            truncated: field("truncated"),
            first: field("first"),
            last: field("last"),
            unknown: unknown.transpose()?,
            message,
            model,
        })
    }

    /// Reports a datagram's messages, or says what in it the model cannot describe.
    pub fn decode(&self, from: Side, datagram: &[u8], io: &mut Io) -> Result<(), String> {
        let mut bytes = Reader(datagram);
        loop {
            let first = bytes.0.len() == datagram.len();
            let tag = bytes.int(self.tag_wire);
            let (mut event, whole) = match (tag.and_then(|tag| Some((tag, self.tags.get(tag)?))), self.unknown) {
                (Some((tag, kind)), _) => {
                    let mut event = Event::blank(&self.model, kind, from);
                    let whole = read_fields(&self.model[kind], tag, &mut bytes, &mut event, io.blobs).is_some();
                    (event, whole)
                }
                (None, Some((kind, rest))) => {
                    let mut event = Event::blank(&self.model, kind, from);
                    event.fields[rest] = io.blobs.intern(bytes.rest());
                    (event, true)
                }
                (None, None) => {
                    let what = tag.map_or_else(|| "no whole tag".into(), |tag| format!("the tag {tag:#x}"));
                    return Err(format!("the {from} sent {what}, and the model has no `unknown_message`"));
                }
            };
            if !whole && self.truncated.is_none() {
                let name = &self.model[event.kind].name;
                return Err(format!("the {from} cut a `{name}` short, and `message` has no field `truncated`"));
            }
            let last = !whole || bytes.is_empty();
            event.fields[self.tag] = self.model[event.kind].tag.or(tag).unwrap_or(0);
            for (field, value) in [(self.truncated, !whole), (self.first, first), (self.last, last)] {
                field.inspect(|index| event.fields[*index] = value.into());
            }
            io.events.push(event);
            if last {
                return Ok(());
            }
        }
    }

    fn encode(&self, event: &Event, blobs: &Blobs) -> Option<Vec<u8>> {
        let (tag, mut body) = match self.unknown {
            _ if !self.model.is_a(event.kind, self.message) => return None,
            Some((kind, rest)) if kind == event.kind => {
                (event.fields[self.tag], blobs.get(event.fields[rest]).to_vec())
            }
            _ => write_fields(&self.model[event.kind], event, blobs)?,
        };
        body.truncate(body.len().saturating_sub(self.truncated.map_or(0, |index| event.fields[index] as usize)));
        let mut bytes = Vec::new();
        bytes.int(tag, self.tag_wire);
        Some([bytes, body].concat())
    }
}

/// Sends what it is told and nothing else. UDP has no acknowledgments, so a fence is nothing, and any datagram that
/// follows a stimulus is its answer.
pub struct Endpoint {
    format: Arc<Format>,
    side: Side,
    queue: VecDeque<Vec<u8>>,
    /// How many more messages are to share a datagram, and that datagram so far.
    packing: (u64, Vec<u8>),
    heard: bool,
    uptake: Uptake,
    ending: Option<Ending>,
}

impl Endpoint {
    pub fn new(format: Arc<Format>, side: Side) -> Endpoint {
        let (queue, packing) = Default::default();
        Endpoint { format, side, queue, packing, heard: false, uptake: Uptake::Unknown, ending: None }
    }

    fn digest(&mut self, from: Side, datagram: &[u8], io: &mut Io) {
        if let Err(reason) = self.format.decode(from, datagram, io) {
            self.ending.get_or_insert(Ending::Stuck(reason));
        }
    }
}

impl Shim for Endpoint {
    fn receive(&mut self, datagram: &Datagram, io: &mut Io) {
        (self.heard, self.uptake) = (true, Uptake::Answered);
        self.digest(self.side.other(), &datagram.bytes, io);
    }

    fn transmit(&mut self, io: &mut Io) -> Option<Datagram> {
        self.queue.pop_front().inspect(|datagram| self.digest(self.side, datagram, io)).map(Datagram::from)
    }

    fn timer(&self) -> Option<Duration> {
        None
    }

    fn act(&mut self, action: &str, arguments: &[u64]) -> Result<bool, Refusal> {
        let ("together", [messages]) = (action, arguments) else {
            return Err(Refusal(format!("the plain shim has no action `{action}`, only `together(messages: u8)`")));
        };
        self.packing.0 = *messages;
        Ok(false)
    }

    fn send(&mut self, event: &Event, blobs: &Blobs) -> Result<(), Refusal> {
        let untagged = || Refusal(format!("`{}` is no message with a tag", self.format.model[event.kind].name));
        self.packing.1.extend(self.format.encode(event, blobs).ok_or_else(untagged)?);
        self.packing.0 = self.packing.0.saturating_sub(1);
        if self.packing.0 == 0 {
            self.queue.push_back(std::mem::take(&mut self.packing.1));
        }
        Ok(())
    }

    /// Nothing in a datagram tells connections apart, so a listener gets one.
    fn opening(&self, _: &Datagram) -> Option<Vec<u8>> {
        Some(Vec::new())
    }

    fn start_over(&mut self) {
        *self = Endpoint::new(self.format.clone(), self.side);
    }

    fn begin_stimulus(&mut self) {
        self.uptake = Uptake::Unknown;
    }

    fn uptake(&self) -> Uptake {
        self.uptake
    }

    fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    fn negotiated(&self) -> Vec<(&'static str, String)> {
        Vec::from_iter(self.heard.then(|| ("protocol", self.format.model.protocol.clone())))
    }

    fn tally(&self, events: &[Event]) -> (u64, u64) {
        (1, events.len() as u64)
    }

    fn describe(&self, event: &Event, blobs: &Blobs, _: bool) -> Option<Phrase> {
        let Format { model, tag, truncated, first, unknown, .. } = &*self.format;
        let is = |field: &Option<usize>| field.map(|index| event.fields[index] == 1);
        let name = match unknown {
            Some((kind, _)) if *kind == event.kind => format!("tag {:#x}", event.fields[*tag]),
            _ => model[event.kind].name.to_uppercase(),
        };
        let fields = if is(truncated) == Some(true) { "(cut short)".into() } else { own_fields(model, event, blobs) };
        Some(if is(first) == Some(false) {
            Phrase::Content(format!("{name} {fields}"))
        } else {
            Phrase::Packet(name, fields)
        })
    }
}
