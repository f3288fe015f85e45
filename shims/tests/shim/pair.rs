//! A client and a server joined by a path that may delay, lose, repeat and reorder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use margay_models::{Event, Model, Side};
use margay_shims::quic::{Endpoint, Identity, Request, Settings, Vocabulary};
use margay_shims::{Datagram, Shim};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::observer::{Observer, Pin, quic};

/// An endpoint, and a monitor that sees what it sees.
pub struct End {
    pub side: Side,
    pub endpoint: Endpoint,
    pub observer: Observer,
}

impl End {
    pub fn new(model: Arc<Model>, side: Side) -> End {
        End::with_chain(model, side, 1)
    }

    /// A server's certificate chain has this many links.
    pub fn with_chain(model: Arc<Model>, side: Side, links: usize) -> End {
        let identity = (side == Side::Server).then(|| {
            let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
            let key = made.signing_key.serialize_der().try_into().unwrap();
            Identity::new(vec![made.cert.der().clone(); links], key).unwrap()
        });
        let settings = Settings {
            words: Vocabulary::new(model.clone()).unwrap().into(),
            side,
            alpn: vec!["h3".into()],
            server_name: "localhost".try_into().unwrap(),
            request: Request::new("localhost", "/").into(),
            discredited: Vec::new(),
            identity,
        };
        let mut end =
            End { side, endpoint: Endpoint::new(settings.into()), observer: Observer::new(model, Some(side)) };
        end.be_ready();
        end
    }

    /// A server answers whoever comes.
    fn be_ready(&mut self) {
        if self.side == Side::Server {
            self.act("handshake", &[]);
        }
    }

    pub fn act(&mut self, action: &str, arguments: &[u64]) {
        self.endpoint.act(action, arguments).unwrap();
    }

    pub fn send(&mut self, name: &str, pins: &[(&str, Pin)]) -> Event {
        let event = self.observer.event(self.side, name, pins);
        self.endpoint.send(&event, &self.observer.monitor.blobs).unwrap();
        event
    }

    pub fn receive(&mut self, datagram: &[u8], now: Duration) {
        self.receive_routed(&datagram.to_vec().into(), now);
    }

    fn receive_routed(&mut self, datagram: &Datagram, now: Duration) {
        self.observer.watch(now, |io| self.endpoint.receive(datagram, io));
    }

    pub fn flush(&mut self, now: Duration) -> Vec<Vec<u8>> {
        self.flush_routed(now).into_iter().map(|datagram| datagram.bytes).collect()
    }

    pub fn flush_routed(&mut self, now: Duration) -> Vec<Datagram> {
        std::iter::from_fn(|| self.observer.watch(now, |io| self.endpoint.transmit(io))).collect()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Path {
    pub delay_ms: u64,
    pub jitter_ms: u64,
    pub loss: f64,
    pub duplication: f64,
    pub seed: u64,
}

pub struct Pair {
    pub client: End,
    pub server: End,
    pub now: Duration,
    pub path: Path,
    rng: Xoshiro256PlusPlus,
    /// By time of arrival, then by order of sending. Each names its receiver.
    under_way: BTreeMap<(Duration, u64), (Side, Datagram)>,
    sent: u64,
}

impl Pair {
    pub fn new(model: Arc<Model>, path: Path) -> Pair {
        let [client, server] = Side::BOTH.map(|side| End::new(model.clone(), side));
        let rng = Xoshiro256PlusPlus::seed_from_u64(path.seed);
        Pair { client, server, now: Duration::ZERO, path, rng, under_way: BTreeMap::new(), sent: 0 }
    }

    pub fn established() -> Pair {
        let mut pair = Pair::new(quic(), Path::default());
        pair.connect();
        pair
    }

    /// Each side allows the table of RFC 9204 appendix B.
    pub fn with_tables(path: Path) -> Pair {
        let mut pair = Pair::new(quic(), path);
        for end in [&mut pair.client, &mut pair.server] {
            end.send("h3_setting", &[("setting", Pin::Int(0x01)), ("value", Pin::Int(220))]);
            end.send("h3_setting", &[("setting", Pin::Int(0x07)), ("value", Pin::Int(1))]);
        }
        pair.connect();
        pair
    }

    pub fn connect(&mut self) {
        self.client.act("handshake", &[]);
        self.run();
        assert!(self.client.endpoint.is_established() && self.server.endpoint.is_established());
    }

    /// Leaves the connection at both ends, for one that has not begun.
    pub fn reconnect(&mut self) {
        for end in [&mut self.client, &mut self.server] {
            end.endpoint.start_over();
            end.observer.monitor.reconnect().unwrap();
            end.observer.events.clear();
            end.be_ready();
        }
    }

    /// Runs until nothing is under way and no timer is set.
    pub fn run(&mut self) {
        let deadline = self.now + Duration::from_secs(120);
        loop {
            for end in [&mut self.client, &mut self.server] {
                for datagram in end.flush_routed(self.now) {
                    let copies = 1 + usize::from(self.rng.random_bool(self.path.duplication));
                    for _ in 0..if self.rng.random_bool(self.path.loss) { 0 } else { copies } {
                        let delay = self.path.delay_ms + self.rng.random_range(0..=self.path.jitter_ms);
                        let arrival = self.now + Duration::from_millis(delay);
                        self.sent += 1;
                        self.under_way.insert((arrival, self.sent), (end.side.other(), datagram.clone()));
                    }
                }
            }
            let arrival = self.under_way.first_key_value().map(|((time, _), _)| *time);
            let times = [arrival, self.client.endpoint.timer(), self.server.endpoint.timer()];
            let Some(next) = times.into_iter().flatten().min() else { return };
            self.now = self.now.max(next);
            assert!(self.now < deadline, "the endpoints never came to rest");
            if let Some(entry) = self.under_way.first_entry().filter(|entry| entry.key().0 <= self.now) {
                let (to, datagram) = entry.remove();
                [&mut self.client, &mut self.server][to as usize].receive_routed(&datagram, self.now);
            }
        }
    }

    /// The rules that either end saw broken.
    pub fn broken(&self) -> Vec<(Side, String)> {
        [&self.client.observer.broken[..], &self.server.observer.broken].concat()
    }
}
