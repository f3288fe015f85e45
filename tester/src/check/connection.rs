//! One recorded connection, and the monitor that judges it.

use std::collections::BTreeMap;
use std::time::Duration;

use margay_models::run::{Fault, Monitor, Violation};
use margay_models::tree::{RuleId, Strength};
use margay_models::{Blobs, Event, Side};
use margay_shims::capture::{KeyLog, Record, Udp};
use margay_shims::quic::Observer;
use margay_shims::{Io, Phrase};

use super::Checker;
use super::suspect::{Standing, Suspect};
use super::tally::{Sighting, Tally};
use crate::run::trace::{Describe, Mark, Trace};

/// Roughly how many bytes an observer takes beside the traffic that it holds, and how many a monitor's state does.
const OBSERVER_WEIGHT: usize = 24 << 10;
const STATE_WEIGHT: usize = 72 << 10;
/// How often one side's breaches of one rule are looked into, until one is proved.
const MAX_INQUIRIES: u8 = 4;
/// How many records are remembered in which packets were left to wait for their keys.
const MAX_DEFERRED: usize = 64;
/// How many events of the record before are kept.
const MAX_PREVIOUS: usize = 16;

pub(super) struct Connection {
    pub observer: Observer,
    /// `None` once the model has faulted, or nothing more can be read.
    monitor: Option<Monitor>,
    start: Duration,
    /// The record before, for the trace of a finding.
    previous: (Duration, Vec<Event>),
    /// Times in microseconds, and numbers.
    deferred: Vec<(u64, u64)>,
    suspects: Vec<Suspect>,
    /// How often each rule has seemed broken by each side, and whether that was ever proved.
    breaches: BTreeMap<(RuleId, Side), (u8, bool)>,
    is_provoked: [bool; 2],
}

impl Describe for Observer {
    fn describe(&self, event: &Event, _: &Blobs, in_full: bool) -> Option<Phrase> {
        self.describe_discreetly(event, in_full)
    }
}

impl Connection {
    pub fn new(checker: &Checker, record: &Record, udp: &Udp) -> Result<Connection, Fault> {
        Ok(Connection {
            observer: Observer::new(checker.words.clone(), udp),
            monitor: Some(Monitor::new(checker.model.clone(), None)?),
            start: record.time,
            previous: Default::default(),
            deferred: Vec::new(),
            suspects: Vec::new(),
            breaches: BTreeMap::new(),
            is_provoked: [false; 2],
        })
    }

    pub fn weight(&self) -> usize {
        let states = usize::from(self.monitor.is_some()) + 2 * self.suspects.len();
        OBSERVER_WEIGHT + self.observer.held() + states * STATE_WEIGHT
    }

    /// `events` is scratch space.
    pub fn read(
        &mut self,
        from: Side,
        record: &Record,
        udp: &Udp,
        keys: &KeyLog,
        events: &mut Vec<Event>,
        tally: &mut Tally,
    ) {
        let Some(mut monitor) = self.monitor.take() else { return };
        let (now, lacked_keys) = (record.time.saturating_sub(self.start), self.observer.lacks_keys());
        events.clear();
        self.observer.read(from, udp, record.place.is_some(), keys, &mut Io { now, blobs: &mut monitor.blobs, events });
        tally.omissions.keyless += u64::from(self.observer.lacks_keys() && !lacked_keys);
        if self.observer.waiting() > 0 && self.deferred.len() < MAX_DEFERRED {
            self.deferred.push((now.as_micros() as u64, record.number));
        }
        match self.judge(&mut monitor, events, (now, record.number), tally) {
            Ok(()) if self.observer.is_past_reading(from, udp) => tally.count_kept(&monitor),
            Ok(()) => self.monitor = Some(monitor),
            Err(fault) => tally.omissions.note(&fault),
        }
        self.previous.0 = now;
        if events.capacity() <= MAX_PREVIOUS {
            std::mem::swap(&mut self.previous.1, events);
        } else {
            let last = self.observer.packets(events).last().unwrap_or_default();
            self.previous.1 = last[..last.len().min(MAX_PREVIOUS)].to_vec();
            *events = Vec::new();
        }
    }

    fn judge(
        &mut self,
        monitor: &mut Monitor,
        events: &[Event],
        moment: (Duration, u64),
        tally: &mut Tally,
    ) -> Result<(), Fault> {
        let mut at = 0;
        for packet in self.observer.packets(events) {
            self.suspects.iter_mut().for_each(|suspect| suspect.witness(&self.observer, packet));
            for event in packet {
                monitor.observe_with(event, moment.0, |monitor, Violation { rule, sure }| {
                    if !super::is_provable(&monitor.model()[rule]) {
                        return;
                    }
                    let (inquiries, is_proved) = self.breaches.entry((rule, event.from)).or_default();
                    let is_open = self.suspects.iter().any(|suspect| suspect.accuses == (rule, event.from));
                    if *is_proved || is_open || *inquiries == MAX_INQUIRIES || tally.has_enough(rule, event.from) {
                        return;
                    }
                    *inquiries += 1;
                    let basis = tally.basis(rule, event);
                    // The model cannot say what may follow a fault of the other side's.
                    if sure && !self.is_provoked[event.from as usize] || basis.is_empty() {
                        let sighting = (!tally.has_found(rule, event.from)).then(|| {
                            let origin = origin(self.observer.time_of(packet), &self.deferred, moment);
                            sighting(&self.observer, &self.previous, events, at, origin)
                        });
                        self.suspects.push(Suspect::new(
                            &self.observer,
                            monitor,
                            rule,
                            (packet, event),
                            basis,
                            sighting,
                        ));
                    }
                })?;
                at += 1;
            }
        }
        self.suspects.retain_mut(|suspect| match suspect.standing(&self.observer) {
            Standing::Open => true,
            Standing::Dropped => false,
            Standing::Proved => {
                let (rule, side) = suspect.accuses;
                self.is_provoked[side.other() as usize] |= monitor.model()[rule].strength == Strength::Must;
                self.breaches.entry(suspect.accuses).or_default().1 = true;
                tally.find(suspect.accuses, suspect.sighting.take());
                false
            }
        });
        Ok(())
    }

    /// Goes on with the next connection between the same two programs.
    pub fn begin_again(&mut self, from: Side, udp: &Udp, tally: &mut Tally) {
        tally.count_traffic(&self.observer);
        (self.observer, self.previous) = (self.observer.successor(from, udp), Default::default());
        self.is_provoked = [false; 2];
        self.monitor.take_if(|monitor| monitor.reconnect().map_err(|fault| tally.omissions.note(&fault)).is_err());
    }

    pub fn end(self, tally: &mut Tally) {
        tally.count_traffic(&self.observer);
        self.monitor.inspect(|monitor| tally.count_kept(monitor));
        self.breaches.into_iter().for_each(|(breach, (_, is_proved))| tally.count_breach(breach, is_proved));
    }
}

/// The time and the number of the record that held a packet of this time, which is read at this moment.
fn origin(time: Option<u64>, deferred: &[(u64, u64)], moment: (Duration, u64)) -> (Duration, u64) {
    let earlier = deferred.iter().find(|(at, _)| Some(*at) == time && u128::from(*at) != moment.0.as_micros());
    earlier.map_or(moment, |(at, number)| (Duration::from_micros(*at), *number))
}

fn sighting(
    observer: &Observer,
    previous: &(Duration, Vec<Event>),
    events: &[Event],
    at: usize,
    (time, number): (Duration, u64),
) -> Sighting {
    let (mut trace, blobs) = (Trace::default(), Blobs::default());
    trace.record(previous.0, previous.1.iter().cloned(), true);
    let mark = Mark { at: trace.len() + at, note: "breaks the rule", with_sequel: false };
    trace.record(time, events.iter().cloned(), true);
    let [client, server] = observer.ends();
    Sighting {
        sent: observer.spell(&events[at], &blobs),
        place: format!("in frame {number}, on the connection from {client} to {server}"),
        trace: trace.excerpt(&mark, observer, &blobs),
    }
}
