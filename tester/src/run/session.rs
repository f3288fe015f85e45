//! One connection: a link, a shim, and the monitor that judges every event on it.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, SystemTime};

use margay_models::run::Monitor;
use margay_models::tree::{Answers, RuleId, Strength};
use margay_models::{Event, Side};
use margay_shims::link::Arrival;
use margay_shims::recording::Passage;
use margay_shims::{Datagram, Ending, Io, Reply, Shim};
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::context::{Care, Context, ESTABLISHED_WEIGHT};
use super::detour::Detour;
use super::record::{Cue, Exhibit, Record, Tape};
use super::trace::Trace;
use super::way::Way;
use crate::implementation::ImplementationError;

/// Limits on one connection, whatever the peer sends.
const MAX_EVENTS: usize = 200_000;
const MAX_BYTES: usize = 16 << 20;
const MAX_LIFETIME: Duration = Duration::from_secs(20);
/// How many datagrams are read before the other connections get their turn.
const BATCH: usize = 32;
/// Waits are counted in steps of this, so that a stall of our own does not use them up.
const TICK: Duration = Duration::from_millis(25);

/// Why a connection can go no further.
#[derive(Debug, Clone)]
pub(super) enum Halt {
    Closed {
        code: u64,
        reason: String,
    },
    /// The network says that nothing listens.
    Unreachable,
    /// The client that margay started has ended, in the way given.
    Left {
        how: String,
        crashed: bool,
    },
    /// The case needs something that this peer, or the way to it, does not have.
    Unavailable(String),
    /// A reason that is no verdict on the peer.
    Trouble(String),
}

/// An event that broke a rule.
pub(super) struct Breach {
    pub rule: RuleId,
    pub sure: bool,
    pub event: Event,
    /// Its position in the trace.
    pub at: usize,
}

pub(super) struct Session<'c> {
    pub context: &'c Context,
    pub care: Care,
    pub shim: Box<dyn Shim>,
    /// Without it, events go to neither the monitor nor the trace.
    pub judges: bool,
    pub monitor: Monitor,
    pub trace: Trace,
    tape: Tape,
    /// Gets its record when the session ends.
    pub exhibit: Exhibit,
    /// The first breach of each rule, by the tester and by the peer.
    pub own: Vec<Breach>,
    pub theirs: Vec<Breach>,
    /// The rules that the scenario has broken on purpose, with no answer to judge.
    pub forgiven: BTreeSet<RuleId>,
    /// What the peer may answer because of the tester's illegal events, and because of any.
    pub excuses: Answers,
    pub risks: Answers,
    /// When the peer last sent anything.
    pub heard: Option<Duration>,
    /// Since when the first answer has been awaited.
    pub first_sent: Option<Duration>,
    reply: Reply,
    /// How a client that margay started has crashed, if it has.
    pub crash: Option<String>,
    /// Whether the peer has sent anything since the tester did.
    answered: bool,
    detour: Detour<'c>,
    permit: Option<SemaphorePermit<'c>>,
    start: Instant,
    events: Vec<Event>,
    events_judged: usize,
    bytes_received: usize,
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Halt {
        match error.kind() {
            io::ErrorKind::ConnectionRefused | io::ErrorKind::ConnectionReset => Halt::Unreachable,
            io::ErrorKind::Unsupported => Halt::Unavailable(error.to_string()),
            _ => Halt::Trouble(format!("margay's socket failed: {error}")),
        }
    }
}

impl From<ImplementationError> for Halt {
    fn from(error: ImplementationError) -> Halt {
        Halt::Trouble(error.to_string())
    }
}

impl From<margay_models::run::Fault> for Halt {
    fn from(fault: margay_models::run::Fault) -> Halt {
        Halt::Trouble(format!("the model is at fault: {fault}"))
    }
}

impl<'c> Session<'c> {
    pub async fn open(context: &'c Context, case: &'c str, care: Care) -> Result<Session<'c>, Halt> {
        let (permit, mut shim) = (context.admit().await, (context.dial)());
        let way = Way::open(context, case, &mut *shim).await?;
        Ok(Session {
            context,
            care,
            shim,
            judges: true,
            monitor: Monitor::new(context.model.clone(), Some(context.side))?,
            trace: Trace::default(),
            tape: Tape::default(),
            exhibit: Exhibit::default(),
            own: Vec::new(),
            theirs: Vec::new(),
            forgiven: BTreeSet::new(),
            excuses: Answers::default(),
            risks: Answers::default(),
            heard: None,
            reply: Reply::default(),
            crash: None,
            answered: false,
            detour: Detour::new(context, way),
            permit,
            start: Instant::now(),
            first_sent: None,
            events: Vec::new(),
            events_judged: 0,
            bytes_received: 0,
        })
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Sends all that the shim has ready.
    pub async fn flush(&mut self) -> Result<(), Halt> {
        loop {
            let now = self.now();
            let mut io = Io { now, blobs: &mut self.monitor.blobs, events: &mut self.events };
            let Some(datagram) = self.shim.transmit(&mut io) else {
                self.detour.pass_on(&*self.shim).await?;
                return if self.events.is_empty() || !self.judges { Ok(()) } else { self.judge(now) };
            };
            self.first_sent.get_or_insert(now);
            let passage = self.detour.send(&datagram, &*self.shim).await?;
            self.record_and_judge(self.context.side, &datagram, passage, now)?;
        }
    }

    /// Keeps the connection going until `done`, and says whether that came within `limit`.
    pub async fn until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<bool, Halt> {
        let (mut waited, mut last) = (Duration::ZERO, self.now());
        loop {
            // What a client sent before it ended is read first.
            let departure = self.detour.way.departure().await;
            let has_more = self.receive()? || self.detour.is_bringing_more();
            self.flush().await?;
            match self.shim.ending() {
                Some(Ending::Closed { code, reason }) => {
                    return Err(Halt::Closed { code: *code, reason: reason.clone() });
                }
                Some(Ending::Stuck(reason)) => return Err(Halt::Trouble(reason.clone())),
                Some(Ending::Pointless(reason)) => return Err(Halt::Unavailable(reason.clone())),
                None if self.care == Care::Glance && self.heard.is_some() => {
                    return Err(Halt::Trouble("it answers".into()));
                }
                None if done(self) => return Ok(true),
                None => {}
            }
            if let Some(halt) = departure.filter(|_| !has_more) {
                self.crash = if let Halt::Left { how, crashed: true } = &halt { Some(how.clone()) } else { None };
                return Err(halt);
            }
            let now = self.now();
            waited += (now - std::mem::replace(&mut last, now)).min(TICK * 2);
            if waited >= limit {
                return Ok(false);
            }
            if now > MAX_LIFETIME + self.context.allowance() * 20 {
                return Err(Halt::Trouble(format!("the connection took more than {} s", now.as_secs())));
            }
            if now > self.heard.unwrap_or(TICK * 2) + TICK + self.context.allowance() {
                self.rest();
            }
            let timer = self.shim.timer().map_or(TICK, |timer| timer.saturating_sub(now)).min(self.detour.wait());
            if let Ok(ready) =
                tokio::time::timeout(timer.min(TICK).min(limit - waited), self.detour.way.readable()).await
            {
                ready?;
            }
        }
    }

    /// Waits for the shim's actions and fences, and names what never came.
    pub async fn catch_up(&mut self) -> Result<Option<&'static str>, Halt> {
        let limit = if self.risks.drop { self.context.linger(self.care) } else { self.context.patience(self.care) };
        self.until(limit, |session| session.shim.awaiting().is_none()).await?;
        Ok(self.shim.awaiting())
    }

    /// The first rule that the tester has broken, as a reason to judge nothing.
    pub fn own_breach(&self) -> Option<String> {
        self.own.first().map(|breach| format!("margay itself broke {}", self.context.model[breach.rule].name))
    }

    /// Lets another connection be busy, since this one is about to idle.
    pub fn rest(&mut self) {
        self.permit = None;
    }

    pub async fn leave(mut self) {
        self.context.sabotage.set(self.detour.sabotage());
        self.detour.way.prepare_to_end();
        self.shim.leave();
        // The verdict is in, and the peer's idle timer does the rest if this fails.
        let _ = self.flush().await;
        let _ = self.detour.drain(&*self.shim).await;
        let (began, logs) = (SystemTime::now() - self.now(), self.detour.way.end().await);
        let close_reason = match self.shim.ending() {
            Some(Ending::Closed { reason, .. }) if !reason.is_empty() => Some(reason.clone()),
            _ => None,
        };
        self.trace.shrink_to_fit();
        let (tape, trace, blobs) = (self.tape, self.trace, self.monitor.blobs);
        self.exhibit.record.get_or_init(|| Record {
            began,
            tape,
            key_log: self.shim.key_log(),
            trace,
            blobs,
            close_reason,
            logs,
        });
    }

    /// Leaves the connection for a new one: from a new port, or the next that the client makes.
    pub async fn reconnect(&mut self) -> Result<(), Halt> {
        if self.shim.has_served() {
            // The client needs time to keep its tickets, and then leaves by itself.
            let _ = self.until(self.context.linger(self.care), |_| false).await;
        }
        self.shim.leave();
        self.flush().await?;
        self.detour.drain(&*self.shim).await?;
        self.shim.start_over();
        self.trace.reconnect();
        self.monitor.reconnect()?;
        self.tape.recording.get_mut().reconnect();
        self.rest();
        self.permit = self.context.admit().await;
        match &mut self.detour.way {
            Way::ToServer(link, _) => *link = self.context.connect()?,
            Way::FromClient(visit) => visit.begin_again(&mut *self.shim, self.context.patience(self.care)).await?,
        }
        (self.heard, self.answered, self.first_sent, self.excuses, self.risks) = Default::default();
        Ok(())
    }

    /// Says whether more may be waiting.
    fn receive(&mut self) -> Result<bool, Halt> {
        for _ in 0..BATCH {
            if self.shim.ending().is_some() {
                return Ok(false);
            }
            let Some(Arrival { datagram, passage }) = self.detour.try_receive(&*self.shim)? else { return Ok(false) };
            let read = self.now();
            let now = read.saturating_sub(SystemTime::now().duration_since(passage.time).unwrap_or_default());
            self.heard = Some(read);
            if (self.context.clients.is_none() || self.first_sent.is_some())
                && !std::mem::replace(&mut self.answered, true)
            {
                self.note_first_answer(now, read);
            }
            self.shim.receive(&datagram, &mut Io { now, blobs: &mut self.monitor.blobs, events: &mut self.events });
            self.bytes_received += datagram.bytes.len();
            self.record_and_judge(self.context.peer(), &datagram, passage, now)?;
            if self.events_judged > MAX_EVENTS || self.bytes_received > MAX_BYTES {
                let limits = format!("{MAX_EVENTS} events or {} MiB", MAX_BYTES >> 20);
                return Err(Halt::Trouble(format!(
                    "the {} sent more than {limits} on one connection",
                    self.context.peer()
                )));
            }
        }
        Ok(true)
    }

    fn note_first_answer(&mut self, arrived: Duration, read: Duration) {
        // The server may well have ignored an illegal packet, and answered a later one.
        if let Some(sent) = self.first_sent.filter(|_| self.own.is_empty()) {
            self.context.note_latency(read - sent);
            self.context.note_round_trip(arrived.saturating_sub(sent));
        }
        // It has done the costly part, and from here on the connection mostly waits.
        if let Some(permit) = &mut self.permit {
            drop(permit.split(permit.num_permits().saturating_sub(ESTABLISHED_WEIGHT)));
        }
    }

    fn record_and_judge(
        &mut self,
        from: Side,
        datagram: &Datagram,
        passage: Passage,
        now: Duration,
    ) -> Result<(), Halt> {
        if !self.judges {
            self.events.clear();
            return Ok(());
        }
        let (first, judged) = (self.trace.len(), self.judge(now));
        let (position, events) = (self.tape.recording.get_mut().push(passage, datagram), first..self.trace.len());
        if !events.is_empty() || !self.trace.is_full() {
            self.tape.cues.push(Cue { position, from, time: now, size: datagram.bytes.len(), events });
        }
        judged
    }

    /// Judges the events of one datagram.
    fn judge(&mut self, now: Duration) -> Result<(), Halt> {
        let model = &self.context.model;
        let (first, mut notable) = (self.trace.len(), false);
        for (index, event) in self.events.iter().enumerate() {
            let mut judgement = self.monitor.observe(event, now)?;
            if event.from == self.context.side {
                judgement.violations.retain(|violation| !self.forgiven.contains(&violation.rule));
                self.risks.extend(&judgement.risks);
                if !judgement.violations.is_empty() {
                    self.excuses.extend(&judgement.excuses);
                }
            }
            let breaches = if event.from == self.context.side { &mut self.own } else { &mut self.theirs };
            for violation in judgement.violations {
                let counts = event.from == self.context.side
                    || violation.sure && model[violation.rule].strength != Strength::May;
                if counts && breaches.iter().all(|breach| breach.rule != violation.rule) {
                    breaches.push(Breach {
                        rule: violation.rule,
                        sure: violation.sure,
                        event: event.clone(),
                        at: first + index,
                    });
                    notable = true;
                }
            }
        }
        let (packets, frames) = self.shim.tally(&self.events);
        self.context.packets.update(|count| count + packets);
        self.context.frames.update(|count| count + frames);
        self.events_judged += self.events.len();
        let reply = self.shim.reply();
        if std::mem::replace(&mut self.reply, reply) != self.reply {
            self.trace.reply();
        }
        self.trace.record(now, self.events.drain(..), notable || self.shim.ending().is_some());
        Ok(())
    }
}
