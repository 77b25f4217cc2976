//! Main memory for tensors, pooled: fresh pages cost a fault each, which rivals the arithmetic of a step.

use std::cell::RefCell;
use std::sync::Mutex;

use bytemuck::Pod;

use super::pool::{Pool, size_class, spawn_trimmer};
use super::{Device, lock};
use crate::error::{Error, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// The system's allocator reuses smaller blocks well by itself.
const MIN_POOLED_BYTES: usize = 16 << 10;
/// Large blocks ask for pages of this size. Kernels that stride through megabytes would otherwise spend much
/// of their time translating addresses.
const HUGE_PAGE: usize = 2 << 20;
const LARGE_PEAK: usize = 1 << 30;
const MAX_CACHED_BYTES: usize = 4 << 30;

static POOL: Mutex<Pool<Box<[u8]>>> = Mutex::new(Pool::trimming_on_every_miss(headroom));

/// A small program may cache another half of its peak use. A large one gets little: it may be short of memory, and
/// its big blocks are cheap to allocate again, with one fault per huge page.
fn headroom(peak: usize) -> usize {
    if peak < LARGE_PEAK { peak / 2 } else { peak / 64 }
}

pub(super) fn empty_cache() {
    lock(&POOL).trim(0);
    return_free_pages();
}

/// One tick of the trimmer.
fn free_idle_blocks() -> bool {
    let mut pool = lock(&POOL);
    let goes_on = pool.tick();
    let idle = pool.take_idle();
    drop(pool);
    if !idle.is_empty() {
        drop(idle);
        return_free_pages();
    }
    goes_on
}

/// The GNU allocator keeps freed blocks of up to 32 MB in its heap, unless it is asked to give them back.
fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The bytes before a block's aligned start.
fn padding(block: &[u8]) -> usize {
    let alignment = if block.len() < 2 * HUGE_PAGE { ALIGNMENT } else { HUGE_PAGE };
    block.as_ptr().addr().wrapping_neg() % alignment
}

fn allocate(size: usize) -> Result<Box<[u8]>, ()> {
    let mut block = bytemuck::allocation::try_zeroed_slice_box(size)?;
    if size >= 2 * HUGE_PAGE {
        let start = padding(&block);
        advise_huge_pages(&mut block[start..][..(size - HUGE_PAGE) / HUGE_PAGE * HUGE_PAGE]);
    }
    Ok(block)
}

fn advise_huge_pages(_pages: &mut [u8]) {
    #[cfg(target_os = "linux")]
    // SAFETY: the pages are ours, and advice does not change what they hold. It may be ignored.
    unsafe {
        libc::madvise(_pages.as_mut_ptr().cast(), _pages.len(), libc::MADV_HUGEPAGE);
    }
}

/// Aligned bytes from the pool. They are not cleared, and may hold what their last user wrote.
pub(crate) struct HostBuffer {
    block: Box<[u8]>,
    len: usize,
}

impl HostBuffer {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let alignment = if bytes < HUGE_PAGE { ALIGNMENT } else { HUGE_PAGE };
        let block = match bytes + alignment {
            size @ ..MIN_POOLED_BYTES => allocate(size),
            size => lock(&POOL).acquire(size_class(size), true, || allocate(size_class(size))),
        };
        block.map(|block| Self { block, len: bytes }).map_err(|()| Error::out_of_memory(Device::Cpu, bytes))
    }

    pub(crate) fn as_slice<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.block[padding(&self.block)..][..self.len])
    }

    pub(crate) fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        let padding = padding(&self.block);
        bytemuck::cast_slice_mut(&mut self.block[padding..][..self.len])
    }
}

/// Lends this thread's scratch memory, aligned to a cache line and holding stale values. Calls do not nest.
pub(crate) fn with_scratch<T>(len: usize, work: impl FnOnce(&mut [f32]) -> T) -> T {
    thread_local! {
        static SCRATCH: RefCell<Option<HostBuffer>> = const { RefCell::new(None) };
    }
    SCRATCH.with_borrow_mut(|scratch| {
        // Whole huge pages are physically contiguous, so the scratch memory maps evenly onto the cache's sets.
        let bytes = (len * size_of::<f32>()).next_multiple_of(HUGE_PAGE);
        scratch.take_if(|scratch| scratch.len < bytes);
        let new = || HostBuffer::new(bytes).unwrap_or_else(|error| panic!("{error}"));
        work(&mut scratch.get_or_insert_with(new).as_mut_slice()[..len])
    })
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if self.block.len() >= MIN_POOLED_BYTES {
            let mut pool = lock(&POOL);
            pool.release(self.block.len(), std::mem::take(&mut self.block));
            pool.trim(MAX_CACHED_BYTES);
            if pool.needs_trimmer() {
                spawn_trimmer(free_idle_blocks);
            }
        }
    }
}
