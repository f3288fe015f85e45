//! How much a server has sent in answer to requests, and how many more it allows.

use margay_models::{Event, Side};
use rustc_hash::FxHashSet;

use super::Endpoint;
use crate::Fetched;

#[derive(Default)]
pub(super) struct Download {
    allowed_requests: u64,
    ended: FxHashSet<u64>,
}

impl Endpoint {
    pub(super) fn follow_download(&mut self, event: &Event) {
        let (words, download, field) = (&self.words, &mut self.download, |index: usize| event.fields[index]);
        if event.kind == words.initial_max_streams_bidi.kind {
            download.allowed_requests = field(words.initial_max_streams_bidi.value);
        } else if event.kind == words.max_streams.kind && field(words.max_streams.uni) == 0 {
            download.allowed_requests = download.allowed_requests.max(field(words.max_streams.maximum));
        } else if event.kind == words.stream.kind && field(words.stream.fin) == 1 && field(words.stream.id) % 4 == 0 {
            download.ended.insert(field(words.stream.id));
        }
    }

    pub(super) fn request_if_allowed(&mut self) -> bool {
        self.side == Side::Client && self.streams.next(0) / 4 < self.download.allowed_requests && self.request().is_ok()
    }

    pub(super) fn downloaded(&self) -> Fetched {
        Fetched { bytes: self.chores.stream_bytes(), responses: self.download.ended.len() as u64 }
    }
}
