//! UDP sockets that talk to one peer: one for each path.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::Poll;

use tokio::io::Interest;

use crate::Datagram;
use crate::recording::Passage;
use crate::udp::Udp;
pub use crate::udp::{Arrival, MAX_DATAGRAM};

/// The paths that differ from the first in more than the local port.
pub(crate) const OTHER_HOST: u8 = 8;
pub const PREFERRED: u8 = 9;
pub(crate) const OTHER_FAMILY: u8 = 10;
const SEEN_OTHER_HOST: u8 = 11;

pub struct Link {
    peer: SocketAddr,
    direct: bool,
    /// The first is that of path 0.
    sockets: Vec<Socket>,
}

struct Socket {
    udp: Udp,
    remote: SocketAddr,
    path: u8,
    /// A datagram that waits for earlier ones on other paths.
    next: Option<Arrival>,
}

/// Where to bind for talking to `peer`: on loopback only, if that is where the peer is.
pub fn local_address_for(peer: SocketAddr) -> SocketAddr {
    let local: IpAddr = match (peer.is_ipv4(), peer.ip().is_loopback()) {
        (true, true) => Ipv4Addr::LOCALHOST.into(),
        (true, false) => Ipv4Addr::UNSPECIFIED.into(),
        (false, true) => Ipv6Addr::LOCALHOST.into(),
        (false, false) => Ipv6Addr::UNSPECIFIED.into(),
    };
    (local, 0).into()
}

impl Link {
    /// `direct` is whether the peer is known to see our addresses as they are, with no proxy or NAT between.
    pub fn connect(peer: SocketAddr, direct: bool) -> io::Result<Link> {
        Ok(Link { peer, direct, sockets: vec![Socket::open(local_address_for(peer), peer, 0)?] })
    }

    /// `preferred` holds the addresses that the peer has offered. A path that cannot be had is `Unsupported`.
    pub async fn send(&mut self, datagram: &Datagram, preferred: &[SocketAddr]) -> io::Result<Passage> {
        let socket = self.socket(datagram.route.path, preferred)?;
        socket.udp.mark(datagram.route.ecn)?;
        let passage = socket.udp.passage_to(socket.remote);
        socket.udp.socket.send(&datagram.bytes).await.map(drop).or_else(|error| socket.unless_harmless(error))?;
        Ok(passage)
    }

    /// What `send` would return for a datagram on this path.
    pub fn aim(&mut self, path: u8, preferred: &[SocketAddr]) -> io::Result<Passage> {
        self.socket(path, preferred).map(|socket| socket.udp.passage_to(socket.remote))
    }

    fn socket(&mut self, path: u8, preferred: &[SocketAddr]) -> io::Result<&mut Socket> {
        let known = self.sockets.iter().position(|socket| socket.path == path);
        if known.is_none() {
            self.sockets.push(self.open(path, preferred)?);
        }
        let index = known.unwrap_or(self.sockets.len() - 1);
        Ok(&mut self.sockets[index])
    }

    fn open(&self, path: u8, preferred: &[SocketAddr]) -> io::Result<Socket> {
        let unsupported = |why: &str| io::Error::new(io::ErrorKind::Unsupported, why);
        let (mut local, mut remote) = (local_address_for(self.peer), self.peer);
        if path == SEEN_OTHER_HOST && !self.direct {
            return Err(unsupported(
                "a proxy or a NAT could hide a change of IP address; if there is none, give --direct",
            ));
        } else if path == OTHER_HOST || path == SEEN_OTHER_HOST {
            if local.ip() != Ipv4Addr::LOCALHOST {
                return Err(unsupported("margay has a second IP address only on IPv4's loopback"));
            }
            local.set_ip(Ipv4Addr::new(127, 0, 0, 2).into());
        } else if path == PREFERRED {
            // The peer does not get to aim test traffic at another host.
            let same_host = preferred.iter().find(|address| address.ip() == self.peer.ip() && address.port() != 0);
            remote = *same_host.ok_or_else(|| unsupported("the server prefers no other port of its own IP address"))?;
        } else if path == OTHER_FAMILY {
            // Only on loopback is an address of the other family known to be the same host's.
            let fits = |address: &&SocketAddr| address.is_ipv4() != self.peer.is_ipv4() && address.ip().is_loopback();
            let found = preferred.iter().find(fits).filter(|_| self.peer.ip().is_loopback());
            remote =
                *found.ok_or_else(|| unsupported("the server prefers no loopback address of the other IP version"))?;
            local = local_address_for(remote);
        }
        Socket::open(local, remote, path)
    }

    /// Waits until `try_receive` may have a datagram or an error.
    pub async fn readable(&self) -> io::Result<()> {
        let first = &self.sockets[0].udp.socket;
        let mut on_first = std::pin::pin!(first.ready(Interest::READABLE | Interest::ERROR));
        let failed = std::future::poll_fn(|context| {
            let ready = |socket: &Socket| socket.udp.socket.poll_recv_ready(context).is_ready();
            match self.sockets.iter().any(|socket| socket.next.is_some()) || self.sockets[1..].iter().any(ready) {
                true => Poll::Ready(Ok(false)),
                false => on_first.as_mut().poll(context).map_ok(|ready| ready.is_error()),
            }
        });
        if failed.await? {
            let pending = || first.take_error()?.ok_or(io::ErrorKind::WouldBlock.into());
            return first.try_io(Interest::ERROR, pending).map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// The datagram that came first, on any path.
    pub fn try_receive(&mut self) -> io::Result<Option<Arrival>> {
        for socket in self.sockets.iter_mut().filter(|socket| socket.next.is_none()) {
            match socket.udp.try_receive(socket.path) {
                Ok(arrival) => socket.next = arrival,
                Err(error) => socket.unless_harmless(error)?,
            }
        }
        let waiting = self.sockets.iter_mut().map(|socket| &mut socket.next).filter(|next| next.is_some());
        Ok(waiting.min_by_key(|next| next.as_ref().map(|arrival| arrival.passage.time)).and_then(Option::take))
    }
}

impl Socket {
    fn open(local: SocketAddr, remote: SocketAddr, path: u8) -> io::Result<Socket> {
        Ok(Socket { udp: Udp::open(local, Some(remote))?, remote, path, next: None })
    }

    /// A preferred address where nothing listens is no sign that the peer is gone.
    fn unless_harmless(&self, error: io::Error) -> io::Result<()> {
        if [PREFERRED, OTHER_FAMILY].contains(&self.path) && error.kind() == io::ErrorKind::ConnectionRefused {
            Ok(())
        } else {
            Err(error)
        }
    }
}
