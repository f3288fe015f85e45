//! Judging a relay's recording of a protocol of plain messages. It has all that each side sent, in order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use margay_models::run::Monitor;
use margay_models::{Model, Side};
use margay_shims::capture::{self, Item, Record};
use margay_shims::plain::{Endpoint, Format};
use margay_shims::{Io, Shim};

use super::is_provable;
use super::tally::{Sighting, Tally};
use crate::results::Results;
use crate::run::trace::{Describe, Mark, Trace};

/// All between the server and one address of a client.
struct Conversation {
    monitor: Monitor,
    start: Duration,
    trace: Trace,
    /// The model cannot say what may follow a fault.
    is_over: bool,
}

struct Judge {
    format: Arc<Format>,
    server: SocketAddr,
    conversations: BTreeMap<SocketAddr, Conversation>,
    tally: Tally,
    has_answered: bool,
}

/// Also says whether the server sent anything.
pub fn check_plain(model: &Arc<Model>, recording: &[u8], server: SocketAddr) -> Result<(Results, bool), String> {
    let format = Format::new(model.clone()).map_err(|error| error.to_string())?.into();
    let tally = Tally::new(model.clone());
    let (mut judge, mut read) =
        (Judge { format, server, conversations: BTreeMap::new(), tally, has_answered: false }, Ok(()));
    let each = |item: Item| {
        if let (Item::Record(record), Ok(())) = (item, &read) {
            read = judge.read(model, &record);
        }
    };
    capture::read(recording, &model.protocol, each).map_err(|error| error.to_string())?;
    read?;
    judge.tally.connections = judge.conversations.len() as u64;
    judge.conversations.values().for_each(|conversation| judge.tally.count_kept(&conversation.monitor));
    Ok((judge.tally.results(), judge.has_answered))
}

impl Judge {
    fn read(&mut self, model: &Arc<Model>, record: &Record) -> Result<(), String> {
        let Ok(udp) = record.udp() else { return Ok(()) };
        let (from, client) =
            if udp.source == self.server { (Side::Server, udp.destination) } else { (Side::Client, udp.source) };
        self.has_answered |= from == Side::Server;
        let Conversation { monitor, start, trace, is_over } = match self.conversations.entry(client) {
            Entry::Occupied(known) if known.get().is_over => return Ok(()),
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let monitor = Monitor::new(model.clone(), None).map_err(|fault| fault.to_string())?;
                new.insert(Conversation { monitor, start: record.time, trace: Trace::default(), is_over: false })
            }
        };

        let (now, mut events) = (record.time.saturating_sub(*start), Vec::new());
        self.format.decode(from, &udp.payload, &mut Io { now, blobs: &mut monitor.blobs, events: &mut events })?;
        (self.tally.packets, self.tally.frames) = (self.tally.packets + 1, self.tally.frames + events.len() as u64);
        let mut breaches = Vec::new();
        for (at, event) in events.iter().enumerate() {
            let violations = monitor.observe(event, now).map_err(|fault| fault.to_string())?.violations;
            let proved = violations.into_iter().filter(|found| found.sure && is_provable(&model[found.rule]));
            breaches.extend(proved.map(|found| (at, found.rule)));
        }
        *is_over = !breaches.is_empty();
        let (first, words): (_, &dyn Shim) = (trace.len(), &Endpoint::new(self.format.clone(), from));
        trace.record(now, events.iter().cloned(), *is_over);
        for (at, rule) in breaches {
            let mark = Mark { at: first + at, note: "breaks the rule", with_sequel: false };
            let sighting = Sighting {
                sent: words.spell(&events[at], &monitor.blobs),
                place: format!("in frame {}, between {client} and {}", record.number, self.server),
                trace: trace.excerpt(&mark, words, &monitor.blobs),
            };
            self.tally.count_breach((rule, from), true);
            self.tally.find((rule, from), Some(sighting));
        }
        Ok(())
    }
}
