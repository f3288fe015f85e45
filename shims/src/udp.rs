//! A UDP socket that tells when each datagram came, and that reads and sets ECN marks.

use std::cell::RefCell;
use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt};
use tokio::io::Interest;
use tokio::net::UdpSocket;

use crate::recording::Passage;
use crate::{Datagram, Route};

/// Large enough for any UDP payload.
pub const MAX_DATAGRAM: usize = 65_535;

#[derive(Clone)]
pub struct Arrival {
    pub datagram: Datagram,
    /// Its time is when the kernel took it in, which a stall of this process does not change.
    pub passage: Passage,
}

pub(crate) struct Udp {
    pub socket: UdpSocket,
    pub local: SocketAddr,
    /// The codepoint that it is set to send.
    ecn: u8,
}

impl Udp {
    pub fn open(local: SocketAddr, remote: Option<SocketAddr>) -> io::Result<Udp> {
        let udp = std::net::UdpSocket::bind(local)?;
        remote.map_or(Ok(()), |remote| udp.connect(remote))?;
        udp.set_nonblocking(true)?;
        setsockopt(&udp, sockopt::ReceiveTimestamp, &true)?;
        match local {
            SocketAddr::V4(_) => setsockopt(&udp, sockopt::IpRecvTos, &true)?,
            SocketAddr::V6(_) => setsockopt(&udp, sockopt::Ipv6RecvTClass, &true)?,
        }
        Ok(Udp { local: udp.local_addr()?, socket: UdpSocket::from_std(udp)?, ecn: 0 })
    }

    pub fn mark(&mut self, ecn: u8) -> io::Result<()> {
        if std::mem::replace(&mut self.ecn, ecn) != ecn {
            match self.local {
                SocketAddr::V4(_) => setsockopt(&self.socket, sockopt::Ipv4Tos, &ecn.into())?,
                SocketAddr::V6(_) => setsockopt(&self.socket, sockopt::Ipv6TClass, &ecn.into())?,
            }
        }
        Ok(())
    }

    /// That of a datagram which is sent now.
    pub fn passage_to(&self, destination: SocketAddr) -> Passage {
        Passage { time: SystemTime::now(), source: self.facing(destination), destination }
    }

    /// The socket's address as this peer knows it. For one that is bound to every address, the route decides.
    fn facing(&self, peer: SocketAddr) -> SocketAddr {
        let routed = || {
            let scout = std::net::UdpSocket::bind((self.local.ip(), 0))?;
            scout.connect(peer).and_then(|()| scout.local_addr()).map(|found| (found.ip(), self.local.port()).into())
        };
        if self.local.ip().is_unspecified() { routed().unwrap_or(self.local) } else { self.local }
    }

    pub fn try_receive(&self, path: u8) -> io::Result<Option<Arrival>> {
        match self.socket.try_io(Interest::READABLE, || self.receive(path)) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            other => other.map(Some),
        }
    }

    fn receive(&self, path: u8) -> io::Result<Arrival> {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = vec![0; MAX_DATAGRAM].into());
        BUFFER.with_borrow_mut(|buffer| {
            let mut control = nix::cmsg_space!(nix::sys::time::TimeVal, i32);
            let (descriptor, mut parts) = (self.socket.as_raw_fd(), [IoSliceMut::new(buffer)]);
            let message = recvmsg::<SockaddrStorage>(descriptor, &mut parts, Some(&mut control), MsgFlags::empty())?;
            let (mut route, mut time, length) = (Route { path, ecn: 0 }, None, message.bytes);
            for item in message.cmsgs()? {
                match item {
                    ControlMessageOwned::Ipv4Tos(class) => route.ecn = class & 3,
                    ControlMessageOwned::Ipv6TClass(class) => route.ecn = class as u8 & 3,
                    ControlMessageOwned::ScmTimestamp(at) => {
                        let since = Duration::new(at.tv_sec() as u64, at.tv_usec() as u32 * 1000);
                        time = Some(SystemTime::UNIX_EPOCH + since);
                    }
                    _ => {}
                }
            }
            let source = message.address.and_then(|address| {
                let v4 = address.as_sockaddr_in().map(|v4| SocketAddr::from(*v4));
                v4.or(address.as_sockaddr_in6().map(|v6| SocketAddr::from(*v6)))
            });
            let source = source.ok_or(io::ErrorKind::InvalidData)?;
            let datagram = Datagram { bytes: buffer[..length].to_vec(), route };
            let (time, destination) = (time.unwrap_or_else(SystemTime::now), self.facing(source));
            Ok(Arrival { datagram, passage: Passage { time, source, destination } })
        })
    }
}
