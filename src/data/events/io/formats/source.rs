//! A buffered reader with lookahead, for files and live streams.

use std::io::{self, ErrorKind, Read};

const READ_BYTES: usize = 1 << 16;

/// The buffer grows only with the bytes that arrive, never by a size that a header claims. No call blocks for
/// more bytes than it needs, so a live stream is decoded without delay.
pub(in crate::data) struct Source {
    reader: Box<dyn Read>,
    buffer: Vec<u8>,
    /// How much of the buffer has been taken, and how much has arrived.
    consumed: usize,
    filled: usize,
    position: u64,
    /// Remembered because reading a terminal again after its end of file would block.
    ended: bool,
}

impl Source {
    pub(in crate::data) fn new(reader: impl Read + 'static) -> Self {
        let reader = Box::new(reader);
        Self { reader, buffer: Vec::new(), consumed: 0, filled: 0, position: 0, ended: false }
    }

    /// The bytes that have arrived and have not been taken.
    pub(super) fn pending(&self) -> &[u8] {
        &self.buffer[self.consumed..self.filled]
    }

    /// How many bytes have been taken in all.
    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Takes `count` of the pending bytes.
    pub(super) fn consume(&mut self, count: usize) -> &[u8] {
        self.consumed += count;
        self.position += count as u64;
        &self.buffer[self.consumed - count..self.consumed]
    }

    /// Reads until `count` bytes are pending. `false` if the input ends first.
    pub(super) fn wait_for(&mut self, count: usize) -> io::Result<bool> {
        while self.pending().len() < count && !self.ended {
            if self.consumed > 0 {
                self.buffer.copy_within(self.consumed..self.filled, 0);
                self.filled -= std::mem::take(&mut self.consumed);
            }
            self.buffer.resize(self.buffer.len().max(self.filled + READ_BYTES), 0);
            match self.reader.read(&mut self.buffer[self.filled..][..READ_BYTES]) {
                Ok(0) => self.ended = true,
                Ok(length) => self.filled += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.pending().len() >= count)
    }

    /// The next `count` bytes, without taking them. If the input ends first, the error says that it
    /// ended inside `what`.
    pub(super) fn peek(&mut self, count: usize, what: &str) -> io::Result<&[u8]> {
        if !self.wait_for(count)? {
            let end = self.position + self.pending().len() as u64;
            return Err(io::Error::other(format!(
                "it is cut short: it ends after {end} bytes, inside {what}"
            )));
        }
        Ok(&self.pending()[..count])
    }

    /// Waits for `count` bytes of `what`, and takes them.
    pub(super) fn take_bytes(&mut self, count: usize, what: &str) -> io::Result<&[u8]> {
        self.peek(count, what)?;
        Ok(self.consume(count))
    }

    /// The pending byte at `index`, or `None` if the input ends before it.
    pub(super) fn byte_at(&mut self, index: usize) -> io::Result<Option<u8>> {
        Ok(self.wait_for(index + 1)?.then(|| self.pending()[index]))
    }

    /// Stops at the first byte that differs, so that it does not block on a short live stream.
    pub(super) fn starts_with(&mut self, signature: &[u8]) -> io::Result<bool> {
        for (index, &byte) in signature.iter().enumerate() {
            if self.byte_at(index)? != Some(byte) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_for(buffer.len().min(1))?;
        let count = buffer.len().min(self.pending().len());
        buffer[..count].copy_from_slice(self.consume(count));
        Ok(count)
    }
}
