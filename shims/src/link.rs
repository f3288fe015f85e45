//! A UDP socket that talks to one peer.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::io::Interest;
use tokio::net::UdpSocket;

/// Large enough for any UDP payload.
pub const MAX_DATAGRAM: usize = 65_535;

pub struct Link {
    socket: UdpSocket,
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
    pub fn connect(peer: SocketAddr) -> io::Result<Link> {
        let socket = std::net::UdpSocket::bind(local_address_for(peer))?;
        socket.connect(peer)?;
        socket.set_nonblocking(true)?;
        Ok(Link { socket: UdpSocket::from_std(socket)? })
    }

    pub async fn send(&self, datagram: &[u8]) -> io::Result<()> {
        self.socket.send(datagram).await.map(drop)
    }

    /// Waits until `try_receive` may have a datagram or an error.
    pub async fn readable(&self) -> io::Result<()> {
        if self.socket.ready(Interest::READABLE | Interest::ERROR).await?.is_error() {
            let pending = || self.socket.take_error()?.ok_or(io::ErrorKind::WouldBlock.into());
            return self.socket.try_io(Interest::ERROR, pending).map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Replaces the buffer's contents with the next datagram, and says whether there was one.
    pub fn try_receive(&self, buffer: &mut Vec<u8>) -> io::Result<bool> {
        buffer.clear();
        buffer.reserve(MAX_DATAGRAM);
        match self.socket.try_recv_buf(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            result => result.map(|_| true),
        }
    }
}
