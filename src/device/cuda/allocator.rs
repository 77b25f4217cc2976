//! The caching allocator of a GPU. It exists because `cuMemAlloc` and `cuMemFree` synchronize the device.

use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUdeviceptr, CUresult};
use cudarc::driver::{DriverError, result};

use super::During;
use super::context::Context;
use crate::device::lock;
use crate::device::pool::{IDLE_TICKS, Pool, size_class, spawn_trimmer};
use crate::error::{Error, Result};

/// With this variable set to `off`, each tensor gets a fresh allocation of its exact size, so that memory
/// checkers see its bounds.
const POOL_VARIABLE: &str = "OCULOGRAD_CUDA_POOL";

/// The bytes that may stay cached in any program, however little it needs.
const MIN_HEADROOM: usize = 256 << 20;

/// Large enough that the first step of a usual model frees nothing, so that its second allocates nothing.
fn headroom(peak: usize) -> usize {
    MIN_HEADROOM.max(2 * peak)
}

pub(super) struct Allocator {
    context: Arc<Context>,
    is_caching: bool,
    state: Mutex<State>,
}

struct State {
    pool: Pool<Allocation>,
    /// The captures in progress, on all threads. Freeing synchronizes the whole GPU, which would invalidate
    /// them, so nothing is freed while there are any.
    active_captures: usize,
    /// The trimmer's ticks since a block was last taken or returned.
    quiet_ticks: u64,
}

impl State {
    fn empty_cache(&mut self) {
        if self.active_captures == 0 {
            self.pool.trim(0);
        }
    }
}

impl Allocator {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let is_caching = std::env::var_os(POOL_VARIABLE).is_none_or(|value| value != "off");
        let state = State { pool: Pool::trimming_on_new_sizes(headroom), active_captures: 0, quiet_ticks: 0 };
        Self { context, is_caching, state: Mutex::new(state) }
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    /// The size of the block that serves a request for `bytes`.
    pub(super) fn block_size(&self, bytes: usize) -> usize {
        if self.is_caching { size_class(bytes) } else { bytes }
    }

    /// A cached or new block. `size` is a [`block_size`](Self::block_size) other than 0.
    pub(super) fn allocate(&'static self, size: usize) -> Result<Block> {
        let mut state = lock(&self.state);
        if !self.is_caching {
            state.empty_cache();
        }
        state.quiet_ticks = 0;
        let may_free = self.is_caching && state.active_captures == 0;
        let allocation = state.pool.acquire(size, may_free, || self.allocate_uncached(size))?;
        Ok(Block { allocator: self, allocation: Some(allocation), size })
    }

    /// The block of an array without elements. Its address is null.
    pub(super) fn empty_block(&'static self) -> Block {
        Block { allocator: self, allocation: None, size: 0 }
    }

    /// Memory straight from the driver.
    pub(super) fn allocate_uncached(&self, bytes: usize) -> Result<Allocation> {
        self.context.bind()?;
        // SAFETY: the memory is written before it is read, as every new array is.
        match unsafe { result::malloc_sync(bytes) } {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::out_of_memory(self.context.device(), bytes))
            }
            address => {
                Ok(Allocation { address: address.during("allocating")?, context: self.context.clone() })
            }
        }
    }

    /// Frees all cached blocks, unless a capture is in progress.
    pub(super) fn empty_cache(&self) {
        lock(&self.state).empty_cache();
    }

    /// One tick of the trimmer. Freeing waits for the GPU, so nothing is freed while the program is using it at all.
    fn free_if_idle(&self) -> bool {
        let mut state = lock(&self.state);
        state.quiet_ticks += 1;
        let quiet_ticks = state.quiet_ticks;
        if quiet_ticks > IDLE_TICKS {
            state.empty_cache();
        }
        let goes_on = state.pool.tick();
        let is_capturing = state.active_captures > 0;
        drop(state);
        if quiet_ticks == IDLE_TICKS && !is_capturing {
            // The program may only be waiting for long kernels. If so, it goes on before the next tick.
            let _ = self.context.wait_for_kernels();
        }
        goes_on
    }

    /// Makes a driver call that allocates internally. If it runs out of memory, empties the cache and tries again.
    pub(super) fn retry_on_oom<T>(
        &self,
        mut call: impl FnMut() -> Result<T, DriverError>,
    ) -> Result<T, DriverError> {
        match call() {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                self.empty_cache();
                call()
            }
            outcome => outcome,
        }
    }

    /// Suspends freeing until the matching [`end_capture`](Self::end_capture).
    pub(super) fn begin_capture(&self) {
        lock(&self.state).active_captures += 1;
    }

    pub(super) fn end_capture(&self) {
        lock(&self.state).active_captures -= 1;
    }
}

/// Memory from the driver. Dropping it frees it.
pub(super) struct Allocation {
    context: Arc<Context>,
    pub address: CUdeviceptr,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // If the GPU has failed, the memory leaks. A destructor cannot report that, but the next call will.
        if self.context.wait_for_kernels().is_ok() {
            // SAFETY: the address is this allocation's own, and all kernels that used it have finished.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

/// An allocation that is in use. Dropping it returns it to the cache.
pub(super) struct Block {
    allocator: &'static Allocator,
    allocation: Option<Allocation>,
    pub size: usize,
}

impl Block {
    pub(super) fn address(&self) -> CUdeviceptr {
        self.allocation.as_ref().map_or(0, |allocation| allocation.address)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            let allocator = self.allocator;
            let mut state = lock(&allocator.state);
            state.pool.release(self.size, allocation);
            state.quiet_ticks = 0;
            if allocator.is_caching && state.pool.needs_trimmer() {
                spawn_trimmer(|| allocator.free_if_idle());
            }
        }
    }
}
