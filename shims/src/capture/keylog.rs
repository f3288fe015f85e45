//! TLS secrets, in the format that `SSLKEYLOGFILE` gives.

use std::io::{self, BufRead, Read};

use margay_models::Side;
use rustc_hash::FxHashMap;

use crate::quic::Level;
use crate::wire::Reader;

const LABELS: [(&str, Side, Level); 5] = [
    ("CLIENT_EARLY_TRAFFIC_SECRET", Side::Client, Level::ZeroRtt),
    ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", Side::Client, Level::Handshake),
    ("SERVER_HANDSHAKE_TRAFFIC_SECRET", Side::Server, Level::Handshake),
    ("CLIENT_TRAFFIC_SECRET_0", Side::Client, Level::OneRtt),
    ("SERVER_TRAFFIC_SECRET_0", Side::Server, Level::OneRtt),
];
/// A longer line is read as several.
const MAX_LINE: u64 = 64 << 10;
/// What a connection takes in the table, with the room that a table keeps free.
const ENTRY_SIZE: usize = 150;

/// It has no `Debug`, so that no secret can end up in a message.
#[derive(Default)]
pub struct KeyLog {
    /// By the client's random. Each secret follows the position of its label and its length.
    secrets: FxHashMap<[u8; 32], Box<[u8]>>,
    size: usize,
}

/// What a key log's lines turned out to be. Comments and blank lines count as neither.
#[derive(Default)]
pub struct Lines {
    pub sound: u64,
    pub first_unsound: Option<u64>,
}

impl KeyLog {
    pub fn read(&mut self, mut input: impl BufRead) -> io::Result<Lines> {
        let (mut lines, mut bytes) = (Lines::default(), Vec::new());
        for number in 1.. {
            bytes.clear();
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').split('\r').map(str::trim) {
                match line {
                    _ if line.is_empty() || line.starts_with('#') => {}
                    _ if self.add(line).is_some() => lines.sound += 1,
                    _ => _ = lines.first_unsound.get_or_insert(number),
                }
            }
        }
        Ok(lines)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        let (label, random, secret) = (words.next()?, words.next()?, words.next()?);
        let Some(index) = LABELS.iter().position(|(known, ..)| *known == label) else {
            return [random, secret].iter().all(|word| word.bytes().all(|b| b.is_ascii_hexdigit())).then_some(());
        };
        let (mut key, mut buffer) = ([0; 32], [0; 48]);
        let bytes = buffer.get_mut(..secret.len() / 2).filter(|bytes| matches!(bytes.len(), 32 | 48))?;
        hex::decode_to_slice(random, &mut key).and(hex::decode_to_slice(secret, bytes)).ok()?;
        if !self.secrets_of(&key).any(|(side, level, _)| (side, level) == (LABELS[index].1, LABELS[index].2)) {
            let known = self.secrets.entry(key).or_default();
            self.size += 2 + bytes.len() + if known.is_empty() { ENTRY_SIZE } else { 0 };
            *known = [known, &[index as u8, bytes.len() as u8][..], bytes].concat().into();
        }
        Some(())
    }

    /// Roughly how many bytes it takes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn secrets_of(&self, random: &[u8; 32]) -> impl Iterator<Item = (Side, Level, &[u8])> {
        let mut rest = Reader(self.secrets.get(random).map_or(&[], |secrets| secrets));
        std::iter::from_fn(move || {
            let (_, side, level) = LABELS[rest.uint(1)? as usize];
            Some((side, level, rest.prefixed(1)?))
        })
    }
}
