//! A server's UDP sockets, on which it talks to one connection at a time.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::task::Poll;

use crate::link::{OTHER_HOST, PREFERRED};
use crate::recording::Passage;
use crate::udp::{Arrival, Udp};
use crate::{Datagram, Shim};

/// How many datagrams of later connections are kept.
const MAX_EARLY: usize = 32;
/// How many earlier connections are remembered, so that their stragglers are not taken for new ones.
const MAX_REMEMBERED: usize = 100_000;

pub struct Listener {
    /// The one that clients connect to, and one on another port, for the path `PREFERRED`.
    sockets: [Udp; 2],
    /// The client's addresses, by path, and the last that wrote to the second socket.
    paths: Vec<SocketAddr>,
    on_preferred: Option<SocketAddr>,
    /// The addresses of the connection before.
    former: Vec<SocketAddr>,
    /// What tells this connection apart, and each that was accepted.
    name: Vec<u8>,
    accepted: HashSet<Vec<u8>>,
    /// Datagrams that open later connections, and those that are to be read again.
    early: Vec<Arrival>,
    unread: VecDeque<Arrival>,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Listener> {
        let sockets = [Udp::open(address, None)?, Udp::open((address.ip(), 0).into(), None)?];
        let (paths, former, name, accepted, early, unread) = Default::default();
        Ok(Listener { sockets, paths, on_preferred: None, former, name, accepted, early, unread })
    }

    pub fn addresses(&self) -> io::Result<[SocketAddr; 2]> {
        Ok([self.sockets[0].socket.local_addr()?, self.sockets[1].socket.local_addr()?])
    }

    /// Leaves the connection for the next, if that has begun to arrive. `shim` is the next one's.
    pub fn try_accept(&mut self, shim: &dyn Shim) -> io::Result<bool> {
        self.unread.extend(self.early.drain(..));
        while let Some(arrival) = self.next()? {
            if let Some(name) = shim.opening(&arrival.datagram).filter(|name| self.remember(name.clone())) {
                self.name = name;
                self.former = std::mem::replace(&mut self.paths, vec![arrival.passage.source]);
                self.on_preferred = None;
                self.unread.push_front(arrival);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether the connection is new.
    fn remember(&mut self, name: Vec<u8>) -> bool {
        if self.accepted.len() >= MAX_REMEMBERED {
            self.accepted.clear();
        }
        self.accepted.insert(name)
    }

    /// The connection's next datagram. Each new address of the client is the next path.
    pub fn try_receive(&mut self, shim: &dyn Shim) -> io::Result<Option<Arrival>> {
        while let Some(mut arrival) = self.next()? {
            let known = self.paths.iter().position(|address| *address == arrival.passage.source);
            if shim.opening(&arrival.datagram).is_some_and(|name| name != self.name) {
                self.early.extend((self.early.len() < MAX_EARLY).then_some(arrival));
                continue;
            } else if arrival.datagram.route.path == PREFERRED {
                self.on_preferred = Some(arrival.passage.source);
            } else if let Some(path) = known {
                arrival.datagram.route.path = path as u8;
            } else if self.paths.len() < OTHER_HOST.into() && !self.former.contains(&arrival.passage.source) {
                arrival.datagram.route.path = self.paths.len() as u8;
                self.paths.push(arrival.passage.source);
            } else {
                continue;
            }
            return Ok(Some(arrival));
        }
        Ok(None)
    }

    fn next(&mut self) -> io::Result<Option<Arrival>> {
        match self.unread.pop_front().map_or_else(|| self.sockets[0].try_receive(0), |unread| Ok(Some(unread)))? {
            None => self.sockets[1].try_receive(PREFERRED),
            arrival => Ok(arrival),
        }
    }

    /// A path on which the client has sent nothing is `Unsupported`, but for `PREFERRED`.
    pub async fn send(&mut self, Datagram { bytes, route }: &Datagram) -> io::Result<Passage> {
        let (passage, udp) = (self.aim(route.path)?, &mut self.sockets[usize::from(route.path == PREFERRED)]);
        udp.mark(route.ecn)?;
        udp.socket.send_to(bytes, passage.destination).await.map(|_| passage)
    }

    /// What `send` would return for a datagram on this path.
    pub fn aim(&self, path: u8) -> io::Result<Passage> {
        let to = match path {
            PREFERRED => self.on_preferred.or(self.paths.first().copied()),
            path => self.paths.get(usize::from(path)).copied(),
        };
        let to = to.ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, "the client has no such address"))?;
        Ok(self.sockets[usize::from(path == PREFERRED)].passage_to(to))
    }

    /// Waits until there may be a datagram.
    pub async fn readable(&self) {
        let ready = |context: &mut std::task::Context| {
            let any = self.sockets.iter().any(|udp| udp.socket.poll_recv_ready(context).is_ready());
            if any || !self.unread.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        };
        std::future::poll_fn(ready).await;
    }
}
