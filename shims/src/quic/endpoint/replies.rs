//! What the peer has made of each request.

use std::collections::{BTreeMap, BTreeSet};

use margay_models::{Blobs, Event, Side};

use super::Endpoint;
use crate::{Reply, Response};

#[derive(Default)]
pub(super) struct Replies {
    by_stream: BTreeMap<u64, Reply>,
    /// The streams that a scenario has reset or stopped. The peer may echo any code on those.
    given_up: BTreeSet<u64>,
    /// The last request stream that the stimulus wrote on.
    pub watched: Option<u64>,
}

impl Replies {
    pub fn give_up(&mut self, id: u64) {
        self.given_up.insert(id);
    }

    pub fn to_watched(&self) -> Reply {
        self.watched.and_then(|id| self.by_stream.get(&id)).cloned().unwrap_or_default()
    }

    pub fn aborts(&self) -> Vec<u64> {
        self.by_stream.values().flat_map(|reply| reply.aborts.clone()).collect()
    }

    fn to(&mut self, id: u64) -> Option<&mut Reply> {
        (id.is_multiple_of(4) && !self.given_up.contains(&id)).then(|| self.by_stream.entry(id).or_default())
    }
}

impl Endpoint {
    pub(super) fn note_reply(&mut self, event: &Event, blobs: &Blobs) {
        let (words, field) = (&self.words, |index: usize| event.fields[index]);
        let line = &words.field_line;
        let (id, response) = if event.kind == line.kind && blobs.get(field(line.name)) == b":status" {
            let words = format!("answered with {}", field(line.number));
            match field(line.number) {
                ..200 => return,
                200..400 => (field(line.id), Response::Served(words)),
                400.. => (field(line.id), Response::Refused(words)),
            }
        } else if event.kind == words.h3_end.kind && event.from == Side::Server {
            (field(words.h3_event.id), Response::Refused("ended the stream with no response".into()))
        } else {
            if let Some((id, code)) = words.abort_of(event, self.protocol())
                && let Some(reply) =
                    self.replies.to(id).filter(|reply| reply.aborts.len() < 2 && !reply.aborts.contains(&code))
            {
                reply.aborts.push(code);
            }
            return;
        };
        if let Some(reply) = self.replies.to(id) {
            reply.response.get_or_insert(response);
        }
    }
}
