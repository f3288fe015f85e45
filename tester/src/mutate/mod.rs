//! Who tests the tester: three campaigns of mutation, each on a live peer.
//!
//! [`coverage`] asks whether the model would notice a faulty peer, [`vacuity`] whether the rules were put to the test,
//! and [`tolerance`] how faulty a link the peer can bear.

mod answers;
mod coverage;
mod families;
pub mod results;
mod tolerance;
mod vacuity;
mod verdicts;

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;

use margay_models::Side;
use margay_models::mutate::Judge;

pub use coverage::coverage;
pub use families::{Family, Level};
pub use tolerance::{Trial, tolerance};
pub use vacuity::vacuity;
pub use verdicts::conclude;

use crate::results::Results;
use crate::run::{Clients, Peer, Suite};

/// A peer that a suite has reached.
pub struct Campaign<'a> {
    suite: Suite<'a>,
    /// The server's, or else the clients.
    address: Option<SocketAddr>,
    clients: Option<Rc<Clients>>,
    /// The connections, packets and frames of all further runs.
    traffic: Cell<[u64; 3]>,
}

impl<'a> Campaign<'a> {
    /// `results` are those of the suite on this peer.
    pub fn new(suite: Suite<'a>, peer: &Peer, results: &Results) -> Campaign<'a> {
        let clients = if let Peer::Clients(clients) = peer { Some(clients.clone()) } else { None };
        Campaign { suite, address: results.target.parse().ok(), clients, traffic: Cell::default() }
    }

    /// Adds the campaigns' traffic to that of the first run.
    pub fn end(self, results: &mut Results) {
        self.count([results.connections, results.packets, results.frames]);
        [results.connections, results.packets, results.frames] = self.traffic.get();
    }

    fn count(&self, more: [u64; 3]) {
        self.traffic.update(|counts| std::array::from_fn(|index| counts[index] + more[index]));
    }

    /// For one more run, which does not get to restart a server.
    fn peer(&self) -> Peer {
        self.clients.clone().map_or_else(|| Peer::At(Vec::from_iter(self.address)), Peer::Clients)
    }

    fn judge(&self) -> Judge {
        let peer = if self.clients.is_some() { Side::Client } else { Side::Server };
        Judge { model: self.suite.model.clone(), peer }
    }

    /// Each run keeps to the limits on connections by itself, so where there are any, runs take turns.
    fn runs_at_once(&self, wanted: usize) -> usize {
        let options = &self.suite.options;
        if options.rate.is_some() || self.clients.is_some() { 1 } else { wanted.min(options.jobs) }
    }
}
