//! A GPU's memory, pooled: the driver's own allocation and freeing wait for the GPU.

use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUresult};
use cudarc::driver::{DriverError, result};

use super::{During, Gpu, capture};
use crate::device::lock;
use crate::device::pool::{Pool, size_class};
use crate::error::{Error, Result};

/// Set to `off`, each tensor gets an allocation of its exact size, so that memory checkers see its bounds.
const POOL_SWITCH: &str = "OCULOGRAD_CUDA_POOL";

/// What may lie idle in any program, however little it needs.
const LEAST_SPARE: usize = 256 << 20;

/// Enough for the first step of a usual model to free nothing, so that its second is warm already.
fn spare(peak: usize) -> usize {
    LEAST_SPARE.max(2 * peak)
}

pub(super) struct Memory {
    pool: Pool<Allocation>,
    pooled: bool,
    /// Freeing waits for the whole GPU, which would break a capture on any thread.
    pub captures: usize,
}

impl Memory {
    pub(super) fn new() -> Self {
        let pooled = std::env::var_os(POOL_SWITCH).is_none_or(|switch| switch != "off");
        Self { pool: Pool::settling(spare), pooled, captures: 0 }
    }

    pub(super) fn empty_cache(&mut self) {
        if self.captures == 0 {
            self.pool.trim(0);
        }
    }
}

/// Memory from the driver.
pub(super) struct Allocation {
    gpu: &'static Gpu,
    pub address: CUdeviceptr,
}

impl Allocation {
    pub(super) fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the memory is written before it is read, as every new array is.
        match unsafe { result::malloc_sync(bytes) } {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::out_of_memory(gpu.device(), bytes))
            }
            address => Ok(Self { gpu, address: address.during("allocating")? }),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A GPU that has failed keeps the memory: there is nobody to tell, and the next call reports the failure.
        if self.gpu.wait_for_kernels().is_ok() {
            // SAFETY: the address is this allocation's own, and all kernels that used it have finished.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

/// An allocation on loan from the pool.
pub(super) struct Block {
    allocation: Option<Allocation>,
    pub size: usize,
}

impl Block {
    fn take(gpu: &'static Gpu, size: usize) -> Result<Self> {
        let memory = &mut *lock(&gpu.memory);
        let allocation = match memory.pooled {
            true => memory.pool.take(size, memory.captures == 0, || Allocation::new(gpu, size))?,
            false => {
                memory.empty_cache();
                memory.pool.take(size, false, || Allocation::new(gpu, size))?
            }
        };
        Ok(Self { allocation: Some(allocation), size })
    }

    pub(super) fn address(&self) -> CUdeviceptr {
        self.allocation.as_ref().map_or(0, |allocation| allocation.address)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            lock(&allocation.gpu.memory).pool.give_back(self.size, allocation);
        }
    }
}

/// The memory of one array. A graph that uses it shares the block, so that the address stays its own.
pub(crate) struct CudaBuffer {
    gpu: &'static Gpu,
    block: Arc<Block>,
    bytes: usize,
}

impl CudaBuffer {
    pub(crate) fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let size = if lock(&gpu.memory).pooled { size_class(bytes) } else { bytes };
        let block = match size {
            0 => Arc::new(Block { allocation: None, size }),
            _ => capture::allocate(size, || Block::take(gpu, size))?,
        };
        Ok(Self { gpu, block, bytes })
    }

    pub(crate) fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where the buffer starts. A capture on this thread holds on to it from now on.
    pub(crate) fn address(&self) -> CUdeviceptr {
        capture::retain(&self.block);
        self.unretained_address()
    }

    /// The same, for a caller that keeps the buffer alive for the graph itself.
    pub(super) fn unretained_address(&self) -> CUdeviceptr {
        self.block.address()
    }
}
