//! Finds the connection that a datagram belongs to, by its addresses and its connection ID.

use std::net::SocketAddr;

use margay_models::Side;
use rustc_hash::FxHashMap;

use super::Observer;
use crate::capture::Udp;
use crate::quic::header::Header;

/// A shorter ID may be several connections', so it is trusted only between known addresses.
const LENGTHS: std::ops::RangeInclusive<usize> = 4..=20;

/// The number of a connection, and which of its sides is the sender.
type Entry = (u64, Side);

#[derive(Default)]
pub struct Directory {
    /// By source and destination. Where connections share those, it has the latest.
    by_addresses: FxHashMap<[SocketAddr; 2], Entry>,
    by_id: FxHashMap<Box<[u8]>, Entry>,
    /// One bit for each length of ID that has been seen.
    lengths: u32,
    /// What each connection has put in `by_id`.
    listed: FxHashMap<u64, Vec<Box<[u8]>>>,
}

impl Directory {
    /// The connection and the sender. If there is none, [`Observer::begins_with`] says whether one begins.
    pub fn find<'o>(&self, udp: &Udp, observer: impl Fn(u64) -> Option<&'o Observer>) -> Option<Entry> {
        let is_addressed =
            |(number, from): &Entry| observer(*number).is_some_and(|o| o.is_addressed(*from, &udp.payload));
        let neighbour = self.by_addresses.get(&[udp.source, udp.destination]).copied();
        if neighbour.as_ref().is_some_and(is_addressed) {
            return neighbour;
        }
        let named = match Header::parse(&udp.payload)? {
            Header::Long { dcid, .. } => self.by_id.get(dcid),
            Header::Short => {
                let mut lengths = LENGTHS.rev().filter(|length| self.lengths >> length & 1 == 1);
                lengths.find_map(|length| self.by_id.get(udp.payload.get(1..=length)?))
            }
        };
        let named = named.copied().filter(is_addressed);
        // The same Initial between other addresses is a replay, or a second view of the connection beyond a NAT.
        let is_at_home =
            |(number, _): Entry| observer(number).is_some_and(|o| o.ends() == [udp.source, udp.destination]);
        let found = named.or(neighbour)?;
        (named.is_some_and(is_at_home) || !Observer::begins_with(udp)).then_some(found)
    }

    /// Follows each record that the observer has read.
    pub fn update(&mut self, number: u64, observer: &mut Observer) {
        if !std::mem::take(&mut observer.has_news) {
            return;
        }
        for ([client, server], _) in &observer.paths {
            self.by_addresses.insert([*client, *server], (number, Side::Client));
            self.by_addresses.insert([*server, *client], (number, Side::Server));
        }
        self.unlist(number);
        for (sender, id) in observer.ids.iter().filter(|(_, id)| LENGTHS.contains(&id.len())) {
            self.lengths |= 1 << id.len();
            self.by_id.insert(id.clone(), (number, *sender));
            self.listed.entry(number).or_default().push(id.clone());
        }
    }

    pub fn forget(&mut self, number: u64, observer: &Observer) {
        self.unlist(number);
        for addresses in
            observer.paths.iter().flat_map(|([client, server], _)| [[*client, *server], [*server, *client]])
        {
            if self.by_addresses.get(&addresses).is_some_and(|(owner, _)| *owner == number) {
                self.by_addresses.remove(&addresses);
            }
        }
    }

    fn unlist(&mut self, number: u64) {
        for id in self.listed.remove(&number).into_iter().flatten() {
            if self.by_id.get(&id).is_some_and(|(owner, _)| *owner == number) {
                self.by_id.remove(&id);
            }
        }
    }
}
