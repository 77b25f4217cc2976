//! Unpacking on a thread of its own, while the events so far are checked.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

/// The blocks that `next` gives, one after another. The first empty one is the end.
pub(super) struct ReadAhead {
    blocks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    /// The thread ends with the blocks, at an error, or when this is dropped.
    pub(super) fn new(mut next: impl FnMut() -> io::Result<Vec<u8>> + Send + 'static) -> io::Result<Self> {
        let (sender, blocks) = sync_channel(1);
        thread::Builder::new().spawn(move || {
            let mut goes_on = true;
            while goes_on {
                let block = next();
                goes_on = block.as_ref().is_ok_and(|block| !block.is_empty());
                goes_on &= sender.send(block).is_ok();
            }
        })?;
        Ok(Self { blocks, current: Cursor::default() })
    }

    pub(super) fn of(mut reader: impl Read + Send + 'static) -> io::Result<Self> {
        const BLOCK_BYTES: usize = 1 << 18;
        Self::new(move || {
            let mut block = Vec::with_capacity(BLOCK_BYTES);
            reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block).map(|_| block)
        })
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.blocks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.current.read(buffer)
    }
}
