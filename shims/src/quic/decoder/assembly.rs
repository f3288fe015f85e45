//! A stream's bytes, put together from pieces that come in any order.

use rangemap::RangeSet;

#[derive(Default)]
pub(super) struct Assembly {
    bytes: Vec<u8>,
    present: RangeSet<usize>,
}

impl Assembly {
    /// Keeps the part of a piece that lies below `limit`, and says whether it contradicts an earlier piece.
    pub fn add(&mut self, offset: u64, piece: &[u8], limit: usize) -> bool {
        let start = offset.min(limit as u64) as usize;
        let range = start..limit.min(start + piece.len());
        if range.is_empty() {
            return false;
        }
        let differs = self.present.overlapping(&range).any(|known| {
            let (from, to) = (known.start.max(range.start), known.end.min(range.end));
            self.bytes[from..to] != piece[from - start..to - start]
        });
        self.bytes.resize(self.bytes.len().max(range.end), 0);
        for gap in self.present.gaps(&range) {
            self.bytes[gap.clone()].copy_from_slice(&piece[gap.start - start..gap.end - start]);
        }
        self.present.insert(range);
        differs
    }

    /// The bytes up to the first gap.
    pub fn prefix(&self) -> &[u8] {
        &self.bytes[self.present.get(&0).cloned().unwrap_or(0..0)]
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}
