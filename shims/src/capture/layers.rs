//! From a record, through its link and IP layers, to a UDP datagram.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket, TransportSlice, UdpHeader};
use pcap_file::DataLink;

use super::Record;

pub struct Udp<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub ecn: u8,
    /// Zeros stand for any bytes that the capture left out.
    pub payload: Cow<'a, [u8]>,
    pub is_truncated: bool,
}

/// Why a record gives no datagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    /// The number of a link type that is not read.
    Link(u32),
    Fragment,
    NotUdp,
}

impl<'a> Record<'a> {
    /// Checksums are not checked, since a sender's capture comes before its network card fills them in.
    pub fn udp(&self) -> Result<Udp<'a>, Unread> {
        let bytes = self.bytes;
        let typed = |type_at: usize, end: usize| {
            let ether_type = EtherType(u16::from_be_bytes(*bytes.get(type_at..)?.first_chunk()?));
            Some(LaxSlicedPacket::from_ether_type(ether_type, bytes.get(end..)?))
        };
        let bare = |start: usize| LaxSlicedPacket::from_ip(bytes.get(start..)?).ok();
        let packet = match self.link {
            DataLink::ETHERNET => typed(12, 14),
            DataLink::LINUX_SLL => typed(14, 16),
            DataLink::LINUX_SLL2 => typed(0, 20),
            DataLink::NULL | DataLink::LOOP => bare(4),
            // Two older numbers for raw IP.
            DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 | DataLink::Unknown(12 | 14) => bare(0),
            other => return Err(Unread::Link(other.into())),
        };
        let packet = packet.ok_or(Unread::NotUdp)?;
        let (source, destination, ecn): (IpAddr, IpAddr, _) = match &packet.net {
            Some(LaxNetSlice::Ipv4(ip)) => {
                (ip.header().source_addr().into(), ip.header().destination_addr().into(), ip.header().ecn())
            }
            Some(LaxNetSlice::Ipv6(ip)) => {
                (ip.header().source_addr().into(), ip.header().destination_addr().into(), ip.header().ecn())
            }
            _ => return Err(Unread::NotUdp),
        };
        let Some(TransportSlice::Udp(udp)) = &packet.transport else {
            let is_fragment = packet.ip_payload().is_some_and(|ip| ip.fragmented && ip.ip_number == IpNumber::UDP);
            return Err(if is_fragment { Unread::Fragment } else { Unread::NotUdp });
        };
        let (mut payload, length) =
            (Cow::from(udp.payload()), usize::from(udp.length()).saturating_sub(UdpHeader::LEN));
        // A length that is less than IP's is more likely damage than a datagram with something behind it.
        if packet.ip_payload().is_some_and(|ip| ip.payload.len() > udp.slice().len()) {
            return Err(Unread::NotUdp);
        }
        let is_truncated = payload.len() < length;
        if is_truncated {
            payload.to_mut().resize(length, 0);
        }
        Ok(Udp {
            source: SocketAddr::new(source, udp.source_port()),
            destination: SocketAddr::new(destination, udp.destination_port()),
            ecn: ecn.value(),
            payload,
            is_truncated,
        })
    }
}
