//! The connections that are being followed, within a limit of memory.

use std::collections::VecDeque;

use lru::LruCache;
use margay_models::{Event, Side};
use margay_shims::capture::{KeyLog, Place, Record, Udp};
use margay_shims::quic::{Directory, Observer};
use rustc_hash::FxBuildHasher;

use super::Checker;
use super::connection::Connection;
use super::tally::Tally;

/// How many connections are kept after their close, for the packets that follow it.
const MAX_CLOSED: usize = 128;

pub(super) struct Roster<'c> {
    checker: &'c Checker,
    directory: Directory,
    connections: LruCache<u64, Box<Connection>, FxBuildHasher>,
    closed: VecDeque<u64>,
    /// The sum of the connections' weights.
    weight: usize,
    opened: u64,
    /// In one of margay's own recordings: the connection that is being read, and its place there.
    session: Option<(u64, Place)>,
    events: Vec<Event>,
    tally: Tally,
}

impl<'c> Roster<'c> {
    pub fn new(checker: &'c Checker) -> Self {
        Roster {
            checker,
            directory: Directory::default(),
            connections: LruCache::unbounded_with_hasher(FxBuildHasher),
            closed: VecDeque::new(),
            weight: 0,
            opened: 0,
            session: None,
            events: Vec::new(),
            tally: Tally::new(checker.model.clone()),
        }
    }

    pub fn read(&mut self, record: &Record, keys: &KeyLog) {
        self.tally.omissions.records = record.number;
        let udp = match record.udp() {
            Ok(udp) => udp,
            Err(why) => return *self.tally.omissions.unread.entry(why).or_default() += 1,
        };
        self.tally.omissions.truncated += u64::from(udp.is_truncated);
        let found = match record.place {
            Some(place) => self.find_in_session(record, &udp, place),
            None => self.find(record, &udp),
        };
        let Some((number, from, connection)) =
            found.and_then(|(n, from)| Some((n, from, self.connections.get_mut(&n)?)))
        else {
            return self.tally.omissions.foreign += 1;
        };
        let (weight, was_closed) = (connection.weight(), connection.observer.counts.is_closed);
        connection.read(from, record, &udp, keys, &mut self.events, &mut self.tally);
        self.directory.update(number, &mut connection.observer);
        self.weight = self.weight + connection.weight() - weight;
        if connection.observer.counts.is_closed && !was_closed && record.place.is_none() {
            self.closed.push_back(number);
        }
        self.make_room(self.checker.memory.saturating_sub(keys.size()).max(self.checker.memory / 3));
    }

    fn find(&mut self, record: &Record, udp: &Udp) -> Option<(u64, Side)> {
        let known = self.directory.find(udp, |number| Some(&self.connections.peek(&number)?.observer));
        known.or_else(|| Observer::begins_with(udp).then(|| self.open(record, udp))?.zip(Some(Side::Client)))
    }

    fn find_in_session(&mut self, record: &Record, udp: &Udp, place: Place) -> Option<(u64, Side)> {
        let (number, last) = match self.session.filter(|_| !place.is_first) {
            Some(session) => session,
            None => (self.open(record, udp)?, place),
        };
        self.session = Some((number, place));
        let connection = self.connections.get_mut(&number)?;
        let from = connection.observer.sender(udp);
        if place.connection != last.connection {
            self.directory.forget(number, &connection.observer);
            self.weight -= connection.weight();
            connection.begin_again(from, udp, &mut self.tally);
            self.weight += connection.weight();
        }
        Some((number, from))
    }

    fn open(&mut self, record: &Record, udp: &Udp) -> Option<u64> {
        let connection =
            Connection::new(self.checker, record, udp).map_err(|fault| self.tally.omissions.note(&fault)).ok()?;
        self.opened += 1;
        self.weight += connection.weight();
        self.connections.put(self.opened, connection.into());
        Some(self.opened)
    }

    fn make_room(&mut self, limit: usize) {
        loop {
            let is_full = self.weight > limit && self.connections.len() > 1;
            let closed = if is_full || self.closed.len() > MAX_CLOSED { self.closed.pop_front() } else { None };
            let Some(number) = closed.or_else(|| Some(*self.connections.peek_lru().filter(|_| is_full)?.0)) else {
                return;
            };
            let Some(connection) = self.connections.pop(&number) else { continue };
            self.tally.omissions.given_up += u64::from(closed.is_none() && !connection.observer.lacks_keys());
            self.directory.forget(number, &connection.observer);
            self.weight -= connection.weight();
            connection.end(&mut self.tally);
        }
    }

    pub fn lacks_keys(&self) -> bool {
        self.tally.omissions.keyless > 0
    }

    pub fn finish(mut self) -> Tally {
        while let Some((_, connection)) = self.connections.pop_lru() {
            connection.end(&mut self.tally);
        }
        self.tally
    }
}
