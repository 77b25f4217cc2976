//! Asynchronous host-to-device copies through a ring of staging buffers.
//!
//! Each chunk goes from the caller's memory to a pinned host buffer, and from there to a device buffer on a copy
//! stream, which overlaps with running kernels. Only the last, device-to-device copy is queued on the compute
//! stream. It has to be: the target's block may have been in use by kernels that are still queued there.

use std::collections::VecDeque;

use cudarc::driver::result::{self, event, stream};
use cudarc::driver::sys::{self, CUdeviceptr, CUevent_flags, CUevent_wait_flags};

use super::allocator::{Allocation, Allocator};
use super::context::new_stream;
use super::{During, Handle};
use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 4 << 20;
/// Limits how far uploads can run ahead of the kernels.
const MAX_BUFFERS: usize = 64;

pub(super) struct StagingRing {
    copy_stream: Handle<sys::CUstream>,
    /// The least recently used is first. They live as long as the GPU.
    buffers: VecDeque<StagingBuffer>,
}

impl StagingRing {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { copy_stream: new_stream()?, buffers: VecDeque::new() })
    }

    /// Queues a copy of `bytes` to `target`, in order with the kernels on `compute_stream`.
    ///
    /// # Safety
    /// `target` must be the start of as many bytes of device memory, which the caller may overwrite.
    pub(super) unsafe fn upload(
        &mut self,
        allocator: &Allocator,
        compute_stream: sys::CUstream,
        target: CUdeviceptr,
        bytes: &[u8],
    ) -> Result<()> {
        let copy_stream = self.copy_stream.0;
        for (chunk, target) in bytes.chunks(CHUNK_BYTES).zip((target..).step_by(CHUNK_BYTES)) {
            let buffer = self.next_free(allocator)?;
            // SAFETY: a free buffer is ours and holds a chunk, and the caller vouches for the target. The events
            // order the two copies, and keep the buffer from being reused before both are done.
            let enqueue = || unsafe {
                buffer.pinned.0.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                let pinned = std::slice::from_raw_parts(buffer.pinned.0, chunk.len());
                result::memcpy_htod_async(buffer.device.address, pinned, copy_stream)?;
                event::record(buffer.uploaded.0, copy_stream)?;
                stream::wait_event(
                    compute_stream,
                    buffer.uploaded.0,
                    CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT,
                )?;
                result::memcpy_dtod_async(target, buffer.device.address, chunk.len(), compute_stream)?;
                event::record(buffer.consumed.0, compute_stream)
            };
            enqueue().during("copying to the GPU")?;
        }
        Ok(())
    }

    /// A buffer that no copy is using, which becomes the most recently used. If all are busy, the ring grows, and
    /// if it cannot, this waits for the oldest.
    fn next_free(&mut self, allocator: &Allocator) -> Result<&StagingBuffer> {
        if self.buffers.len() < MAX_BUFFERS && !self.buffers.front().is_some_and(StagingBuffer::is_free) {
            match StagingBuffer::new(allocator) {
                // A shorter ring only costs overlap, so it is not worth emptying the cache for.
                Err(Error::OutOfMemory { .. }) if !self.buffers.is_empty() => {}
                Err(Error::OutOfMemory { .. }) => {
                    allocator.empty_cache();
                    self.buffers.push_front(StagingBuffer::new(allocator)?);
                }
                buffer => self.buffers.push_front(buffer?),
            }
        }
        if !self.buffers[0].is_free() {
            // SAFETY: events are never destroyed.
            unsafe { event::synchronize(self.buffers[0].consumed.0) }.during("a kernel")?;
        }
        self.buffers.rotate_left(1);
        Ok(&self.buffers[self.buffers.len() - 1])
    }
}

/// Room for one chunk on both sides of the bus.
struct StagingBuffer {
    pinned: Handle<*mut u8>,
    device: Allocation,
    /// Recorded after the copy from `pinned` to `device`.
    uploaded: Handle<sys::CUevent>,
    /// Recorded after the copy from `device` to the target.
    consumed: Handle<sys::CUevent>,
}

impl StagingBuffer {
    fn new(allocator: &Allocator) -> Result<Self> {
        let new_event =
            || event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING).map(Handle).during("creating an event");
        let device = allocator.allocate_uncached(CHUNK_BYTES)?;
        // SAFETY: the memory is written before it is read.
        let pinned = unsafe { result::malloc_host(CHUNK_BYTES, 0) }.during("pinning memory")?;
        Ok(Self { pinned: Handle(pinned.cast()), device, uploaded: new_event()?, consumed: new_event()? })
    }

    /// An event that was never recorded counts as complete, so a new buffer is free.
    fn is_free(&self) -> bool {
        // SAFETY: events are never destroyed.
        unsafe { event::query(self.consumed.0) }.is_ok()
    }
}
