//! The records of a pcap or pcapng file, which may be gzipped.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use pcap_file::pcap::{PcapParseError, PcapParser, PcapTsResolution};
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketOption;
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use pcap_file::pcapng::blocks::section_header::SectionHeaderOption;
use pcap_file::pcapng::{Block, PcapNgParseError, PcapNgParser};
use pcap_file::{DataLink, Endianness};

use super::window::Window;
use crate::recording::{self, DECRYPTION_SECRETS_BLOCK, PACKET_ID, TLS_KEY_LOG};

/// A record or a block that claims to be longer is taken for damage. Blocks of secrets may have any length.
const MAX_RECORD: usize = 16 << 20;

const GZIP: &[u8] = &[0x1f, 0x8b];
const SECTION_HEADER: &[u8] = &[0x0a, 0x0d, 0x0d, 0x0a];

pub enum Item<'a> {
    Record(Record<'a>),
    /// The text of a key log.
    Secrets(&'a mut dyn BufRead),
}

pub struct Record<'a> {
    /// From 1, as Wireshark counts its frames.
    pub number: u64,
    pub time: Duration,
    pub(super) link: DataLink,
    pub(super) bytes: &'a [u8],
    /// Known if margay wrote the file, and no record up to this one has been dropped, repeated or moved since.
    pub place: Option<Place>,
}

/// Where a record stands in one of margay's own recordings.
#[derive(Clone, Copy)]
pub struct Place {
    /// Its connections follow one another between the same two programs.
    pub connection: u32,
    pub is_first: bool,
}

/// Why reading ended before the file did, or in the middle of a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    CutOff,
    Damaged(String),
}

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("it is neither a pcap nor a pcapng file; editcap converts other formats")]
    Format,
    #[error(transparent)]
    Io(#[from] io::Error),
}

enum Parser {
    Pcap(PcapParser),
    /// With the ID of the next packet, as long as the section is one of margay's and untouched.
    PcapNg(Box<PcapNgParser>, Option<u64>),
}

enum Snag {
    /// A record of about this length has begun.
    Incomplete(usize),
    Damaged(String),
}

/// Hands over all that can be read. An error means that nothing could.
///
/// Only a recording of this protocol counts as one of margay's own.
pub fn read(mut input: impl Read, protocol: &str, each: impl FnMut(Item)) -> Result<Option<Stop>, CaptureError> {
    let mut start = Vec::new();
    input.by_ref().take(GZIP.len() as u64).read_to_end(&mut start)?;
    let input = start.chain(input);
    let input: Box<dyn Read> = if start == GZIP { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
    match read_records(&mut Window::new(input), protocol, each) {
        Err(CaptureError::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Some(Stop::CutOff)),
        // That is how a fault in the compressed data shows.
        Err(CaptureError::Io(error)) if error.raw_os_error().is_none() => Ok(Some(Stop::Damaged(error.to_string()))),
        other => other,
    }
}

fn read_records(
    window: &mut Window<impl Read>,
    protocol: &str,
    mut each: impl FnMut(Item),
) -> Result<Option<Stop>, CaptureError> {
    let (mut parser, mut count) = (None::<Parser>, 0);
    loop {
        if let Some(Parser::PcapNg(parser, _)) = &parser
            && read_secrets(window, parser.section().endianness, &mut each)?
        {
            continue;
        }
        let view = window.view();
        let rest = match &mut parser {
            Some(parser) => parser.next(view, protocol, &mut count, &mut each),
            None => Parser::new(view, protocol).map(|(rest, new)| (parser = Some(new), rest).1),
        };
        match rest.map(|rest| view.len() - rest.len()) {
            Ok(length) => window.consume(length),
            Err(Snag::Incomplete(..=MAX_RECORD)) if window.widen()? => {}
            Err(Snag::Incomplete(..=MAX_RECORD)) if window.view().is_empty() => return Ok(None),
            Err(_) if parser.is_none() => return Err(CaptureError::Format),
            Err(Snag::Incomplete(..=MAX_RECORD)) => return Ok(Some(Stop::CutOff)),
            Err(Snag::Incomplete(length)) => return Ok(Some(Stop::Damaged(format!("a record claims {length} bytes")))),
            Err(Snag::Damaged(why)) => return Ok(Some(Stop::Damaged(why))),
        }
    }
}

/// Reads a block of TLS secrets, if that is next, without holding it whole.
fn read_secrets(window: &mut Window<impl Read>, order: Endianness, each: &mut impl FnMut(Item)) -> io::Result<bool> {
    let Some(header) = window.view().as_chunks::<4>().0.first_chunk::<4>() else { return Ok(false) };
    let [kind, length, format, size] =
        header.map(if order == Endianness::Big { u32::from_be_bytes } else { u32::from_le_bytes });
    if (kind, format) != (DECRYPTION_SECRETS_BLOCK, TLS_KEY_LOG) || u64::from(length) < 20 + u64::from(size) {
        return Ok(false);
    }
    window.consume(16);
    let mut block = window.take(u64::from(length) - 16);
    each(Item::Secrets(&mut block.by_ref().take(size.into())));
    io::copy(&mut block, &mut io::sink())?;
    if block.limit() > 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(true) }
}

impl Parser {
    fn new<'b>(bytes: &'b [u8], protocol: &str) -> Result<(&'b [u8], Parser), Snag> {
        if !bytes.starts_with(SECTION_HEADER) {
            let (rest, parser) = PcapParser::new(bytes)?;
            return Ok((rest, Parser::Pcap(parser)));
        }
        let (rest, parser) = PcapNgParser::new(bytes)?;
        let next_id = first_id(&parser, protocol);
        Ok((rest, Parser::PcapNg(parser.into(), next_id)))
    }

    /// Reads one record or block, and returns what follows it.
    fn next<'b>(
        &mut self,
        bytes: &'b [u8],
        protocol: &str,
        count: &mut u64,
        each: &mut impl FnMut(Item),
    ) -> Result<&'b [u8], Snag> {
        let mut report = |time, link, bytes: &[u8], place| {
            *count += 1;
            each(Item::Record(Record { number: *count, time, link, bytes, place }));
        };
        let (parser, next_id) = match self {
            Parser::PcapNg(parser, next_id) => (parser, next_id),
            Parser::Pcap(parser) => {
                let ((rest, packet), header) = (parser.next_raw_packet(bytes)?, parser.header());
                let unit = if header.ts_resolution == PcapTsResolution::NanoSecond { 1 } else { 1000 };
                let fraction = Duration::from_nanos(u64::from(packet.ts_frac) * unit);
                report(Duration::from_secs(packet.ts_sec.into()) + fraction, header.datalink, &packet.data, None);
                return Ok(rest);
            }
        };
        let (rest, raw) = parser.next_raw_block(bytes)?;
        let (interface, time, data, id) = match raw.try_into_block(parser.state()) {
            Ok(Block::EnhancedPacket(packet)) => {
                let id = packet_id(&packet.options, parser.section().endianness);
                (packet.interface_id, packet.timestamp, packet.data, id)
            }
            Ok(Block::Packet(packet)) => (packet.interface_id.into(), packet.timestamp, packet.data, None),
            Ok(Block::SimplePacket(packet)) => (0, Duration::ZERO, packet.data, None),
            Ok(Block::SectionHeader(_)) => {
                *next_id = first_id(parser, protocol);
                return Ok(rest);
            }
            // A block that is framed rightly hides nothing but itself.
            _ => return Ok(rest),
        };
        *next_id = next_id.filter(|next| id == Some(*next)).map(|id| id + 1);
        let link = parser.interfaces().get(interface as usize).map_or(DataLink::ETHERNET, |known| known.linktype);
        report(time, link, &data, next_id.map(|next| Place { connection: interface, is_first: next == 1 }));
        Ok(rest)
    }
}

fn first_id(parser: &PcapNgParser, protocol: &str) -> Option<u64> {
    let is_ours = |option: &SectionHeaderOption| match option {
        SectionHeaderOption::UserApplication(name) => recording::protocol_of(name) == Some(protocol),
        _ => false,
    };
    parser.section().options.iter().any(is_ours).then_some(0)
}

fn packet_id(options: &[EnhancedPacketOption], order: Endianness) -> Option<u64> {
    let bytes = options.iter().find_map(|option| match option {
        EnhancedPacketOption::Common(CommonOption::Unknown(option)) if option.code == PACKET_ID => {
            option.value[..].try_into().ok()
        }
        _ => None,
    });
    bytes.map(if order == Endianness::Big { u64::from_be_bytes } else { u64::from_le_bytes })
}

impl From<PcapParseError> for Snag {
    fn from(error: PcapParseError) -> Snag {
        match error {
            PcapParseError::IncompleteBuffer(length, _) => Snag::Incomplete(length),
            other => Snag::Damaged(other.to_string()),
        }
    }
}

impl From<PcapNgParseError> for Snag {
    fn from(error: PcapNgParseError) -> Snag {
        match error {
            PcapNgParseError::IncompleteBuffer(length, _) => Snag::Incomplete(length),
            PcapNgParseError::InvalidFormat(cause) => Snag::Damaged(cause.to_string()),
            other => Snag::Damaged(other.to_string()),
        }
    }
}
