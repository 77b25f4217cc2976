//! Main memory for tensors, pooled: fresh pages cost a fault each, which rivals the arithmetic of a step.

use std::sync::Mutex;

use bytemuck::Pod;

use super::pool::{Pool, size_class};
use super::{Device, lock};
use crate::error::{Error, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// The system's allocator reuses smaller blocks well by itself.
const SMALLEST_POOLED: usize = 16 << 10;
const MOST_KEPT: usize = 4 << 30;

static POOL: Mutex<Pool<Box<[u8]>>> = Mutex::new(Pool::new());

pub(super) fn empty_cache() {
    lock(&POOL).trim(0);
}

/// Aligned bytes. They start out with whatever their last user left.
pub(crate) struct HostBuffer {
    block: Box<[u8]>,
    len: usize,
}

impl HostBuffer {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let allocate = bytemuck::allocation::try_zeroed_slice_box;
        let block = match bytes + ALIGNMENT {
            size @ ..SMALLEST_POOLED => allocate(size),
            size => lock(&POOL).take(size_class(size), true, || allocate(size_class(size))),
        };
        block
            .map(|block| Self { block, len: bytes })
            .map_err(|()| Error::OutOfMemory { device: Device::Cpu, bytes })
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
            let mut pool = lock(&POOL);
            pool.give_back(self.block.len(), std::mem::take(&mut self.block));
            pool.trim(MOST_KEPT);
        }
    }
}
