//! Records that hold several datagrams, as a sender's capture does if it leaves segmentation to the kernel (GSO).

use margay_models::Side;
use memchr::memmem;

use crate::capture::Udp;
use crate::quic::header::{Header, LongKind};
use crate::quic::{Decoder, FULL_SIZE};
use crate::{Io, Route};

/// A connection ID of this length does not turn up in ciphertext by chance.
const TELLING_LENGTH: usize = 4;
/// The sizes of segment that are tried where there is no such ID.
const SIZES: std::ops::RangeInclusive<usize> = 21..=1500;
/// How many more searches may fail than have succeeded.
const MAX_FAILURES: u32 = 8;

/// What is known of one sender's batches.
#[derive(Default)]
pub(super) struct Batches {
    last_size: Option<usize>,
    failures: u32,
    /// For the connection ID that was sent to last.
    finder: Option<memmem::Finder<'static>>,
}

impl Batches {
    pub fn read(&mut self, decoder: &mut Decoder, from: Side, udp: &Udp, route: Route, io: &mut Io) {
        let mut rest = &udp.payload[..];
        let Some(id_length) = decoder.id_length(from.other()).filter(|_| decoder.meets_batches) else {
            return decoder.bytes(from, rest, route, io);
        };
        let mut size = None;
        while !rest.is_empty() {
            size = match id_length {
                TELLING_LENGTH.. => self.next_header(rest, id_length),
                _ if udp.is_truncated => None,
                // All the segments of a batch but the last have one size.
                _ => size.or_else(|| self.try_sizes(decoder, from, rest)),
            };
            let (datagram, later) = rest.split_at(size.unwrap_or(usize::MAX).min(rest.len()));
            decoder.bytes(from, datagram, route, io);
            rest = later;
        }
    }

    /// The length at which the first short packet ends, if that is before the record does.
    fn try_sizes(&mut self, decoder: &mut Decoder, from: Side, record: &[u8]) -> Option<usize> {
        let start = short_packet_at(record).filter(|_| record.len() > FULL_SIZE && self.failures < MAX_FAILURES)?;
        decoder.can_open_short(from).then_some(())?;
        let is_boundary = |end: &usize| *end > start && record.get(*end).is_none_or(|first| first & 0x80 == 0);
        let ends = self.last_size.into_iter().chain([record.len()]).chain(SIZES.rev());
        let mut ends = ends.filter(|end| *end <= record.len()).filter(is_boundary);
        let end = ends.find(|end| decoder.open_short(from, &record[start..*end]).is_some());
        self.failures = if end.is_some() { self.failures.saturating_sub(1) } else { self.failures + 1 };
        end.filter(|end| *end < record.len()).inspect(|end| self.last_size = Some(*end))
    }

    /// Where the next short header with the same connection ID as the first one starts.
    fn next_header(&mut self, record: &[u8], id_length: usize) -> Option<usize> {
        let after_id = short_packet_at(record)? + 1 + id_length;
        let (id, later) = (record.get(after_id - id_length..after_id)?, record.get(after_id + 1..)?);
        self.finder.take_if(|finder| finder.needle() != id);
        let found = self.finder.get_or_insert_with(|| memmem::Finder::new(id).into_owned()).find(later);
        // Zeros also stand for what a capture left out.
        found.map(|at| after_id + at).filter(|at| record[*at] & 0x80 == 0 && id.iter().any(|byte| *byte != 0))
    }
}

fn short_packet_at(record: &[u8]) -> Option<usize> {
    let mut start = 0;
    loop {
        match Header::parse(&record[start..])? {
            Header::Short => return Some(start),
            Header::Long { kind: LongKind::Protected { end, .. }, .. } => start += end,
            Header::Long { .. } => return None,
        }
    }
}
