//! What all the connections of a run share: the model, the address, the pace and the counts.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use margay_models::{Model, Side};
use margay_shims::faults::Faults;
use margay_shims::impaired::Impairment;
use margay_shims::link::Link;
use tokio::sync::{Mutex, OnceCell, Semaphore, SemaphorePermit, SetOnce};
use tokio::time::Instant;

use super::Options;
use super::archive::Recorded;
use super::fault::Subject;
use super::visit::Clients;
use crate::implementation::Log;
use crate::protocol::Dialer;

/// How many connections may be opening at once. More would only queue in the server's socket, and overflow it.
const BUSY_CONNECTIONS: u32 = 8;
/// On a long path a connection mostly waits, so each of these in the round trip admits as many again, up to a limit.
const SHORT_ROUND_TRIP: Duration = Duration::from_millis(6);
const MAX_STRETCH: u32 = 16;
/// A connection that is opening on a short path holds `MAX_STRETCH` permits, and one that is past that holds this many.
pub(super) const ESTABLISHED_WEIGHT: usize = 3;
const MAX_LATENCY: Duration = Duration::from_secs(1);

pub(super) struct Context {
    pub model: Arc<Model>,
    pub dial: Dialer,
    /// The side that margay plays.
    pub side: Side,
    /// The server's, once one is chosen; or else the clients.
    pub address: Cell<Option<SocketAddr>>,
    pub clients: Option<Rc<Clients>>,
    /// That of the latest start of a server that margay runs.
    pub server_log: RefCell<Option<Log>>,
    /// When the user stopped the run.
    pub interrupted: SetOnce<Instant>,
    pub seed: u64,
    direct: bool,
    pub leeway: Duration,
    pub impairment: Option<Impairment>,
    /// How many impaired links have been seeded.
    pub lanes: Cell<u64>,
    /// Those of each link, and what `Detour::sabotage` last said of one.
    pub faults: Option<Faults>,
    pub sabotage: Cell<[u64; 3]>,
    pub keeps_traces: bool,
    /// Where every session leaves its trace, if anywhere.
    pub archive: Option<Rc<RefCell<Vec<Recorded>>>>,
    /// When walks are cut short, and no more cases start.
    pub deadline: Cell<Option<Instant>>,
    /// The least time between two connections.
    pub spacing: Duration,
    next_start: Cell<Instant>,
    busy: Semaphore,
    turnstile: Mutex<()>,
    /// Whether a fault shows in its rule's control, once that has been tried.
    pub controls: RefCell<BTreeMap<Subject, Rc<OnceCell<bool>>>>,
    /// The faults that a case named after their rule, or the probe, has confirmed.
    pub owned: RefCell<BTreeSet<Subject>>,
    /// How long the server has lately taken to answer, at its slowest.
    latency: Cell<Duration>,
    /// And at its fastest.
    round_trip: Cell<Option<Duration>>,
    /// What was agreed on an established connection: the probe's, once that has one.
    pub negotiated: RefCell<BTreeMap<String, String>>,
    pub connections: Cell<u64>,
    pub packets: Cell<u64>,
    pub frames: Cell<u64>,
}

/// How much time a try may spend on waiting.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Care {
    /// Enough that an absence is evidence.
    Full,
    /// Little: the try only guides a search, whose result is then tried with full care.
    Hasty,
    /// As much as `Full` for the first datagram from the peer, and none after it.
    Glance,
}

impl Context {
    pub fn new(model: Arc<Model>, dial: Dialer, clients: Option<Rc<Clients>>, options: &Options) -> Context {
        let Options { seed, rate, direct, keeps_traces, .. } = *options;
        Context {
            model,
            dial,
            side: if clients.is_some() { Side::Server } else { Side::Client },
            address: Cell::default(),
            clients,
            server_log: RefCell::default(),
            interrupted: SetOnce::new(),
            seed,
            direct,
            leeway: options.leeway,
            impairment: Some(options.impairment).filter(|link| *link != Impairment::default()),
            lanes: Cell::default(),
            faults: None,
            sabotage: Cell::default(),
            keeps_traces,
            archive: None,
            deadline: Cell::default(),
            spacing: rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.max(1)),
            next_start: Instant::now().into(),
            busy: Semaphore::new((BUSY_CONNECTIONS * MAX_STRETCH) as usize),
            round_trip: Cell::default(),
            turnstile: Mutex::default(),
            owned: RefCell::default(),
            controls: RefCell::default(),
            latency: (2 * options.impairment.latency).min(MAX_LATENCY).into(),
            negotiated: RefCell::default(),
            connections: Cell::default(),
            packets: Cell::default(),
            frames: Cell::default(),
        }
    }

    pub fn peer(&self) -> Side {
        self.side.other()
    }

    pub fn connect(&self) -> io::Result<Link> {
        Link::connect(self.address.get().ok_or(io::ErrorKind::AddrNotAvailable)?, self.direct)
    }

    fn opening_weight(&self) -> u32 {
        MAX_STRETCH.div_ceil(1 + self.round_trip.get().unwrap_or_default().div_duration_f32(SHORT_ROUND_TRIP) as u32)
    }

    /// Waits until another case may start. They queue one at a time, so that those under way come first.
    pub async fn wait_for_turn(&self) {
        let _next = self.turnstile.lock().await;
        drop(self.busy.acquire_many(self.opening_weight()).await);
    }

    /// Waits until another connection may start. The permit is for as long as it is busy.
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        let permit = self.busy.acquire_many(self.opening_weight()).await.ok();
        if !self.spacing.is_zero() {
            let start = self.next_start.get().max(Instant::now());
            self.next_start.set(start + self.spacing);
            tokio::time::sleep_until(start).await;
        }
        self.connections.update(|count| count + 1);
        permit
    }

    pub fn is_late(&self) -> bool {
        self.deadline.get().is_some_and(|deadline| Instant::now() > deadline)
    }

    /// `None` if the run is interrupted first, or has been.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.interrupted.wait() => None,
            done = work => Some(done),
        }
    }

    pub fn note_negotiated(&self, terms: Vec<(&str, String)>, is_probe: bool) {
        if !terms.is_empty() && (is_probe || self.negotiated.borrow().is_empty()) {
            self.negotiated.replace(terms.into_iter().map(|(name, value)| (name.into(), value)).collect());
        }
    }

    pub fn note_latency(&self, sample: Duration) {
        self.latency.update(|latency| sample.min(MAX_LATENCY).max(latency.mul_f32(0.97)));
    }

    pub fn note_round_trip(&self, sample: Duration) {
        self.round_trip.update(|least| Some(least.unwrap_or(sample).min(sample)));
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.round_trip.get()
    }

    /// What to add to any time limit for the path and for a busy server.
    pub fn allowance(&self) -> Duration {
        self.latency.get() * 3 + self.leeway
    }

    /// How long to wait for an answer that ought to come at once.
    pub fn patience(&self, care: Care) -> Duration {
        Duration::from_millis(if care == Care::Hasty { 150 } else { 900 }) + self.allowance() * 2
    }

    /// How long to go on listening before saying that something did not happen.
    pub fn linger(&self, care: Care) -> Duration {
        Duration::from_millis(if care == Care::Hasty { 20 } else { 250 }) + self.allowance()
    }
}
