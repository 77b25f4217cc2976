//! The storage of an array on a GPU.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;

use super::allocator::Block;
use super::capture;
use super::gpu::Gpu;
use crate::error::Result;

/// The memory of one array. A graph that uses it shares the block, so that its address is not reused.
pub(crate) struct CudaBuffer {
    gpu: &'static Gpu,
    block: Arc<Block>,
    bytes: usize,
}

impl CudaBuffer {
    pub(crate) fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        let block = match gpu.allocator.block_size(bytes) {
            0 => Arc::new(gpu.allocator.empty_block()),
            size => capture::allocate(&gpu.allocator, size)?,
        };
        Ok(Self { gpu, block, bytes })
    }

    pub(crate) fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where the buffer starts. If this thread is capturing, the graph keeps the memory alive from now on.
    pub(crate) fn address(&self) -> CUdeviceptr {
        capture::retain(&self.block);
        self.block.address()
    }
}
