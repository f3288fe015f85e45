//! A view of a stream's next bytes, which widens until it holds a whole record.

use std::io::{self, BufRead, Read};

/// Small enough to stay in the processor's cache.
const FIRST_SIZE: usize = 128 << 10;

pub(super) struct Window<R> {
    input: R,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl<R: Read> Window<R> {
    pub fn new(input: R) -> Self {
        Window { input, bytes: vec![0; FIRST_SIZE], start: 0, end: 0 }
    }

    pub fn view(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// False if the stream has ended.
    pub fn widen(&mut self) -> io::Result<bool> {
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.bytes.len() {
            self.bytes.resize(2 * self.end, 0);
        }
        let count = self.input.read(&mut self.bytes[self.end..])?;
        self.end += count;
        Ok(count > 0)
    }
}

impl<R: Read> Read for Window<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|count| self.consume(*count))
    }
}

impl<R: Read> BufRead for Window<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.end {
            self.widen()?;
        }
        Ok(self.view())
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
    }
}
