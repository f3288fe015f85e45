//! What could not be judged in a capture, and the sentences that say so.

use std::collections::BTreeMap;

use margay_models::run::Fault;
use margay_shims::capture::{Stop, Unread};

use crate::report::counted;

#[derive(Default)]
pub(super) struct Omissions {
    /// How many records were read, and why no more were.
    pub records: u64,
    pub stop: Option<Stop>,
    pub unread: BTreeMap<Unread, u64>,
    /// Datagrams of no known connection.
    pub foreign: u64,
    pub truncated: u64,
    pub unopened: u64,
    pub has_keys: bool,
    /// These count connections.
    pub keyless: u64,
    pub stalled: u64,
    pub patchy: u64,
    pub given_up: u64,
    faults: BTreeMap<String, u64>,
}

impl Omissions {
    pub fn note(&mut self, fault: &Fault) {
        *self.faults.entry(fault.to_string()).or_default() += 1;
    }

    pub fn notes(&self, connections: u64) -> Vec<String> {
        let count = |count: u64, noun| (count > 0).then(|| counted(count as usize, noun));
        let share = |part: u64| match (part, connections) {
            (0, _) => None,
            (_, 1) => Some("the connection".into()),
            _ => Some(format!("{part} of {connections} connections")),
        };
        let read = counted(self.records as usize, "record");
        let remedy = if self.has_keys { "the key log has only those of other connections" } else { "give --keylog" };
        let notes = [
            self.stop.as_ref().map(|stop| match stop {
                Stop::CutOff => format!("The file is cut off after {read}, and was judged up to the cut."),
                Stop::Damaged(how) => format!("The file is damaged after {read} ({how}), and was judged up to there."),
            }),
            share(self.keyless).map(|these| format!("No keys for {these}, so only the Initial packets were judged; {remedy}.")),
            share(self.stalled).map(|these| format!("Part of the handshake of {these} is missing, so later packets could not be read.")),
            share(self.patchy).map(|these| {
                format!("Packets of {these} are missing or out of order, so rules that depend on earlier packets could not be held against anyone from there on.")
            }),
            share(self.given_up).map(|these| format!("For want of memory, margay gave up {these} before any close; see --memory.")),
            count(self.truncated, "datagram").map(|these| format!("The snapshot length cut {these} short; capture with -s 0.")),
            count(self.unopened, "packet").map(|these| format!("The keys did not open {these}.")),
            count(self.foreign, "UDP datagram")
                .map(|these| format!("Passed over {these} of other protocols, or of connections whose start was not captured.")),
        ];
        let unread = self.unread.iter().filter_map(|(why, number)| match why {
            Unread::Link(link) => count(*number, "record")
                .map(|these| format!("Passed over {these} of link type {link}, which margay does not read.")),
            Unread::Fragment => count(*number, "IP fragment").map(|these| format!("Passed over {these}.")),
            Unread::NotUdp => None,
        });
        let faults = self.faults.iter().filter_map(|(fault, number)| {
            share(*number).map(|these| format!("Judging stopped on {these}, since the model is at fault: {fault}."))
        });
        notes.into_iter().flatten().chain(unread).chain(faults).collect()
    }
}
