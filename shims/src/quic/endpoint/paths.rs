//! Which path a packet takes, and which of the peer's connection IDs it carries there.

use std::net::{IpAddr, SocketAddr};

use margay_models::{Blobs, Event, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Endpoint;
use super::chores::Chore;
use crate::Route;
use crate::link::PREFERRED;
use crate::quic::Level;

#[derive(Default)]
pub(super) struct Paths {
    /// Where a packet goes unless it is told otherwise.
    pub route: Route,
    /// The connection ID last used on each path, and all that were used on any.
    ids: FxHashMap<u8, Vec<u8>>,
    used: FxHashSet<Vec<u8>>,
    pub preferred: Vec<SocketAddr>,
    /// A server stays at its first address until then.
    has_validated_preferred: bool,
    /// The path of the client's latest packet that was no probe.
    chosen: u8,
}

impl Endpoint {
    pub(super) fn dcid_on(&self, path: u8) -> &[u8] {
        if path == self.paths.route.path || !self.chores.does(Chore::ChangingIds) {
            return &self.dcid;
        }
        let earlier = self.paths.ids.get(&path).filter(|id| self.chores.is_peer_id(id));
        earlier.or_else(|| self.chores.peer_ids().find(|id| !self.paths.used.contains(*id))).unwrap_or(&self.dcid)
    }

    /// Whether this is a server that has yet to validate the path, before it may move there.
    pub(super) fn must_validate(&self, path: u8) -> bool {
        self.side == Side::Server && path == PREFERRED && !self.paths.has_validated_preferred
    }

    fn follow_client(&mut self) {
        let path = self.paths.chosen;
        if !self.must_validate(path) {
            if self.side == Side::Server {
                self.dcid = self.dcid_on(path).to_vec();
            }
            self.paths.route.path = path;
        }
    }

    pub(super) fn follow_paths(&mut self, event: &Event, blobs: &Blobs) {
        let (words, field) = (&self.words, |index: usize| event.fields[index]);
        if event.kind == words.preferred_address.kind && event.from != self.side {
            let w = &words.preferred_address;
            let v4 = <[u8; 4]>::try_from(blobs.get(field(w.ipv4))).map(|ip| (IpAddr::from(ip), field(w.ipv4_port)));
            let v6 = <[u8; 16]>::try_from(blobs.get(field(w.ipv6))).map(|ip| (IpAddr::from(ip), field(w.ipv6_port)));
            self.paths.preferred = v4.into_iter().chain(v6).map(|(ip, port)| (ip, port as u16).into()).collect();
        }
        if event.kind == words.path_response.kind && event.from == Side::Client && self.side == Side::Server {
            self.paths.has_validated_preferred |= field(words.frame.path) == u64::from(PREFERRED);
            return self.follow_client();
        }
        if !words.is_a(event, words.packet.kind) {
            return;
        }
        let w = &words.packet;
        let (path, dcid, moves) = (field(w.path) as u8, blobs.get(field(w.dcid)), field(w.probing) == 0);
        let is_one_rtt = field(w.level) == Level::OneRtt as u64;
        if moves && event.from == Side::Client {
            self.paths.chosen = path;
            self.follow_client();
        }
        if event.from == self.side && self.chores.is_peer_id(dcid) {
            if self.paths.ids.get(&path).is_none_or(|known| known != dcid) {
                self.paths.ids.insert(path, dcid.to_vec());
                self.paths.used.insert(dcid.to_vec());
            }
            if moves && is_one_rtt && self.dcid != dcid {
                self.dcid = dcid.to_vec();
            }
        }
    }
}
