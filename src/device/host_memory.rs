//! Main memory for tensors, pooled: fresh pages cost a fault each, which rivals the arithmetic of a step.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

use crate::error::{Error, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// The system's allocator reuses smaller blocks well by itself.
const SMALLEST_POOLED: usize = 16 << 10;
const MOST_KEPT: usize = 4 << 30;

static POOL: Mutex<Pool> = Mutex::new(Pool::new());

struct Pool {
    /// Oldest first.
    idle: VecDeque<Box<[u8]>>,
    kept: usize,
    in_use: usize,
    most_in_use: usize,
}

impl Pool {
    const fn new() -> Self {
        Self { idle: VecDeque::new(), kept: 0, in_use: 0, most_in_use: 0 }
    }

    fn take(&mut self, size: usize) -> Option<Box<[u8]>> {
        // The newest fit is the likeliest to be in a cache.
        let block = match self.idle.iter().rposition(|block| block.len() == size) {
            Some(position) => {
                self.kept -= size;
                self.idle.remove(position)?
            }
            None => {
                // Idle blocks of other sizes may add a half to what the program has ever needed at once.
                let needed = self.in_use + size;
                let allowed = self.most_in_use.max(needed);
                self.trim(allowed - needed + allowed / 2);
                allocate(size).or_else(|| {
                    self.trim(0);
                    allocate(size)
                })?
            }
        };
        self.in_use += size;
        self.most_in_use = self.most_in_use.max(self.in_use);
        Some(block)
    }

    fn give_back(&mut self, block: Box<[u8]>) {
        self.in_use -= block.len();
        self.kept += block.len();
        self.idle.push_back(block);
        self.trim(MOST_KEPT);
    }

    fn trim(&mut self, most_kept: usize) {
        while self.kept > most_kept
            && let Some(block) = self.idle.pop_front()
        {
            self.kept -= block.len();
        }
    }
}

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn allocate(size: usize) -> Option<Box<[u8]>> {
    bytemuck::allocation::try_zeroed_slice_box(size).ok()
}

/// Sixteen sizes to each power of two, so that near sizes share blocks and little is wasted.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of(1 << (bytes.ilog2() - 4))
}

pub(super) fn empty_cache() {
    pool().trim(0);
}

/// Aligned bytes. They start out with whatever their last user left.
pub(crate) struct HostBuffer {
    block: Box<[u8]>,
    len: usize,
}

impl HostBuffer {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let size = bytes + ALIGNMENT;
        let block = if size < SMALLEST_POOLED { allocate(size) } else { pool().take(size_class(size)) };
        block.map(|block| Self { block, len: bytes }).ok_or(Error::OutOfMemory { bytes })
    }

    fn padding(&self) -> usize {
        self.block.as_ptr().addr().wrapping_neg() % ALIGNMENT
    }

    pub(crate) fn as_slice<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.block[self.padding()..][..self.len])
    }

    pub(crate) fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        let padding = self.padding();
        bytemuck::cast_slice_mut(&mut self.block[padding..][..self.len])
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if self.block.len() >= SMALLEST_POOLED {
            pool().give_back(std::mem::take(&mut self.block));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_returned_block_is_used_again() {
        let mut pool = Pool::new();
        let mut block = pool.take(1 << 20).unwrap();
        block[0] = 7;
        pool.give_back(block);
        assert_eq!(pool.take(1 << 20).unwrap()[0], 7);
    }

    #[test]
    fn ever_changing_sizes_do_not_pile_up() {
        let mut pool = Pool::new();
        for step in 0..200 {
            let block = pool.take((1 << 20) + step).unwrap();
            pool.give_back(block);
            assert!(pool.kept < 2 << 20, "{} bytes kept at step {step}", pool.kept);
        }
    }
}
