//! A UDP socket that tells when each datagram came, and that reads and sets ECN marks.

use std::cell::RefCell;
use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt};
use tokio::io::Interest;
use tokio::net::UdpSocket;

use crate::{Datagram, Route};

/// Large enough for any UDP payload.
pub const MAX_DATAGRAM: usize = 65_535;

pub struct Arrival {
    pub datagram: Datagram,
    pub source: SocketAddr,
    /// When the kernel took it in, which a stall of this process does not change.
    pub time: SystemTime,
}

pub(crate) struct Udp {
    pub socket: UdpSocket,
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
        Ok(Udp { socket: UdpSocket::from_std(udp)?, ecn: 0 })
    }

    pub fn mark(&mut self, ecn: u8) -> io::Result<()> {
        if std::mem::replace(&mut self.ecn, ecn) != ecn {
            match self.socket.local_addr()? {
                SocketAddr::V4(_) => setsockopt(&self.socket, sockopt::Ipv4Tos, &ecn.into())?,
                SocketAddr::V6(_) => setsockopt(&self.socket, sockopt::Ipv6TClass, &ecn.into())?,
            }
        }
        Ok(())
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
            Ok(Arrival { datagram, source, time: time.unwrap_or_else(SystemTime::now) })
        })
    }
}
