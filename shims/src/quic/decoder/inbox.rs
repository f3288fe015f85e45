//! A stream's bytes in order, held only until they are read.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Inbox {
    /// The offset of the first byte that is still missing, and the pieces that lie past it.
    next: u64,
    early: BTreeMap<u64, Vec<u8>>,
    /// The size of those pieces.
    pub stranded: usize,
    /// The bytes before `next` that are neither read nor to be skipped.
    bytes: Vec<u8>,
    read: usize,
    /// How many of the bytes from `next` on are not to be kept.
    skipping: u64,
    final_size: Option<u64>,
}

impl Inbox {
    pub fn add(&mut self, offset: u64, piece: &[u8], fin: bool) {
        self.bytes.drain(..std::mem::take(&mut self.read));
        if fin {
            self.final_size.get_or_insert(offset + piece.len() as u64);
        }
        if offset <= self.next {
            self.append(offset, piece);
        } else if self.early.get(&offset).map_or(0, Vec::len) < piece.len() {
            self.stranded += piece.len() - self.early.insert(offset, piece.to_vec()).map_or(0, |old| old.len());
        }
        while let Some(first) = self.early.first_entry().filter(|first| *first.key() <= self.next) {
            let (offset, piece) = first.remove_entry();
            self.stranded -= piece.len();
            self.append(offset, &piece);
        }
    }

    fn append(&mut self, offset: u64, piece: &[u8]) {
        let new = piece.get((self.next - offset) as usize..).unwrap_or_default();
        let skipped = self.skipping.min(new.len() as u64);
        (self.next, self.skipping) = (self.next + new.len() as u64, self.skipping - skipped);
        self.bytes.extend(&new[skipped as usize..]);
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.read..]
    }

    /// The offset of the first byte that is unread.
    pub fn position(&self) -> u64 {
        self.next - self.unread().len() as u64
    }

    /// Passes over so many bytes, including any that are yet to come.
    pub fn consume(&mut self, length: u64) {
        let present = length.min(self.unread().len() as u64);
        (self.read, self.skipping) = (self.read + present as usize, length - present);
    }

    /// Whether the stream has ended and all of it has come.
    pub fn is_complete(&self) -> bool {
        self.final_size == Some(self.next)
    }

    /// Whether something has been begun that needs more bytes.
    pub fn is_midway(&self) -> bool {
        self.skipping > 0 || !self.unread().is_empty()
    }
}
