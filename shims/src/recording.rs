//! The datagrams that margay sent and read, kept so that they can be written as a pcapng.

use std::io::{self, Read, Seek, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use etherparse::{IpEcn, IpHeaders, IpNumber, Ipv4Header, Ipv6Header, PacketBuilder};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;
use pcap_file::pcapng::blocks::opt_common::{CommonOption, UnknownOption};
use pcap_file::pcapng::blocks::section_header::{SectionHeaderBlock, SectionHeaderOption};
use pcap_file::pcapng::blocks::unknown::UnknownBlock;
use pcap_file::{DataLink, Endianness};
use tempfile::SpooledTempFile;

use crate::Datagram;

/// Hundreds of connections are recorded at once, so the payloads of a longer one wait in a temporary file.
const IN_MEMORY: usize = 16 << 10;
pub(crate) const DECRYPTION_SECRETS_BLOCK: u32 = 10;
pub(crate) const TLS_KEY_LOG: u32 = u32::from_be_bytes(*b"TLSK");
/// The option `epb_packetid`. Packets are numbered from 0, so that a reader can tell whether the file is untouched.
pub(crate) const PACKET_ID: u16 = 5;
const HOP_LIMIT: u8 = 64;

/// The protocol in the name of a section's application, if that is margay.
pub(crate) fn protocol_of(application: &str) -> Option<&str> {
    Some(application.strip_prefix("margay ")?.split_once(", testing ")?.1)
}

/// When a datagram travelled, and between which addresses.
#[derive(Debug, Clone, Copy)]
pub struct Passage {
    pub time: SystemTime,
    pub source: SocketAddr,
    pub destination: SocketAddr,
}

pub struct Recording {
    entries: Vec<Entry>,
    /// How many connections came before the one that is being recorded. Each is an interface of the file.
    connection: u32,
    /// Each source and destination that has been seen.
    flows: Vec<[SocketAddr; 2]>,
    /// One after the other. `None` once one could not be stored, since a recording with holes would mislead.
    payloads: Option<SpooledTempFile>,
}

/// Kept small, since a long walk has thousands.
struct Entry {
    /// Since the Unix epoch.
    microseconds: u64,
    connection: u32,
    flow: u32,
    size: u16,
    ecn: u8,
}

impl Default for Recording {
    fn default() -> Recording {
        Recording {
            entries: Vec::new(),
            connection: 0,
            flows: Vec::new(),
            payloads: Some(SpooledTempFile::new(IN_MEMORY)),
        }
    }
}

impl Recording {
    /// Returns the datagram's position.
    pub fn push(&mut self, passage: Passage, Datagram { bytes, route }: &Datagram) -> usize {
        let ends = [passage.source, passage.destination];
        let flow = self.flows.iter().rposition(|known| *known == ends).unwrap_or_else(|| {
            self.flows.push(ends);
            self.flows.len() - 1
        });
        let microseconds = passage.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        self.entries.push(Entry {
            microseconds,
            connection: self.connection,
            flow: flow as u32,
            size: bytes.len() as u16,
            ecn: route.ecn,
        });
        self.payloads.take_if(|payloads| payloads.write_all(bytes).is_err());
        self.entries.len() - 1
    }

    /// What follows belongs to the next connection between the same two programs.
    pub fn reconnect(&mut self) {
        self.connection += 1;
    }

    /// `protocol` is given if margay was one of the two sides, and so has just what that side sent and read.
    /// `key_log` is in the format of SSLKEYLOGFILE. `comment` is for the datagram at that position.
    pub fn pcapng(
        &mut self,
        protocol: Option<&str>,
        key_log: &str,
        comment: Option<(usize, &str)>,
    ) -> io::Result<Vec<u8>> {
        let payloads =
            self.payloads.as_mut().ok_or_else(|| io::Error::other("a temporary file could not be written"))?;
        let testing = protocol.map(|protocol| format!(", testing {protocol}")).unwrap_or_default();
        let application = format!("margay {}{testing}", env!("CARGO_PKG_VERSION"));
        let options = vec![SectionHeaderOption::UserApplication(application.into())];
        let section = SectionHeaderBlock { endianness: Endianness::Little, options, ..Default::default() };
        let mut file = PcapNgWriter::with_section_header(Vec::new(), section).map_err(io::Error::other)?;
        for _ in 0..=self.connection {
            file.write_pcapng_block(InterfaceDescriptionBlock::new(DataLink::RAW, 0)).map_err(io::Error::other)?;
        }
        if !key_log.is_empty() {
            let mut body = [TLS_KEY_LOG, key_log.len() as u32].map(u32::to_le_bytes).concat();
            body.extend(key_log.as_bytes());
            body.resize(body.len().next_multiple_of(4), 0);
            let block = UnknownBlock::new(DECRYPTION_SECRETS_BLOCK, body.len() as u32 + 12, &body);
            file.write_pcapng_block(block).map_err(io::Error::other)?;
        }
        payloads.rewind()?;
        for (position, entry) in self.entries.iter().enumerate() {
            let mut payload = vec![0; entry.size.into()];
            payloads.read_exact(&mut payload)?;
            let packet = ip_packet(self.flows[entry.flow as usize], entry.ecn, &payload)?;
            let comment = comment.filter(|(at, _)| *at == position).map(|(_, text)| CommonOption::Comment(text.into()));
            let id = (position as u64).to_le_bytes();
            let options = [CommonOption::Unknown(UnknownOption::new(PACKET_ID, &id))].into_iter().chain(comment);
            let block = EnhancedPacketBlock {
                interface_id: entry.connection,
                timestamp: Duration::from_micros(entry.microseconds),
                original_len: packet.len() as u32,
                data: packet.into(),
                options: options.map(EnhancedPacketOption::Common).collect(),
            };
            file.write_pcapng_block(block).map_err(io::Error::other)?;
        }
        Ok(file.into_inner())
    }
}

fn ip_packet([source, destination]: [SocketAddr; 2], ecn: u8, payload: &[u8]) -> io::Result<Vec<u8>> {
    // A socket for both families spells an IPv4 address as an IPv6 one.
    let headers = match (source.ip().to_canonical(), destination.ip().to_canonical()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => {
            let header = Ipv4Header::new(0, HOP_LIMIT, IpNumber::UDP, from.octets(), to.octets());
            let ecn = IpEcn::try_new(ecn).map_err(io::Error::other)?;
            IpHeaders::Ipv4(Ipv4Header { ecn, ..header.map_err(io::Error::other)? }, Default::default())
        }
        (IpAddr::V6(from), IpAddr::V6(to)) => {
            let (source, destination, traffic_class) = (from.octets(), to.octets(), ecn);
            let header = Ipv6Header { source, destination, traffic_class, hop_limit: HOP_LIMIT, ..Default::default() };
            IpHeaders::Ipv6(header, Default::default())
        }
        _ => return Err(io::Error::other(format!("{source} and {destination} are of different families"))),
    };
    let mut packet = Vec::new();
    let builder = PacketBuilder::ip(headers).udp(source.port(), destination.port());
    builder.write(&mut packet, payload).map_err(io::Error::other)?;
    Ok(packet)
}
