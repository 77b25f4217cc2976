//! Copies between main memory and a GPU.
//!
//! An upload goes through pinned memory to a landing place on the GPU, on a stream of its own, while earlier
//! kernels still run. Only the last hop, inside the GPU, queues behind them: they may be using its target.

use std::collections::VecDeque;

use cudarc::driver::result::{self, event, stream};
use cudarc::driver::sys::{self, CUevent_flags, CUevent_wait_flags};

use super::gpu::new_stream;
use super::memory::Allocation;
use super::{During, Gpu, Handle};
use crate::device::{Array, lock};
use crate::error::{Error, Result};

const PIECE: usize = 4 << 20;
/// How far uploads can run ahead of the kernels.
const MOST_PIECES: usize = 64;

pub(super) struct Uploads {
    stream: Handle<sys::CUstream>,
    /// The one used longest ago is first. They live as long as the GPU.
    stages: VecDeque<Stage>,
}

struct Stage {
    pinned: Handle<*mut u8>,
    landing: Allocation,
    landed: Handle<sys::CUevent>,
    delivered: Handle<sys::CUevent>,
}

impl Uploads {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { stream: new_stream()?, stages: VecDeque::new() })
    }

    /// A stage that nothing is using, now last in the queue.
    fn free_stage(&mut self, gpu: &'static Gpu) -> Result<&Stage> {
        if self.stages.len() < MOST_PIECES && !self.stages.front().is_some_and(Stage::is_free) {
            match Stage::new(gpu) {
                // On a card that is full, uploads run less far ahead.
                Err(Error::OutOfMemory { .. }) if !self.stages.is_empty() => {}
                Err(Error::OutOfMemory { .. }) => {
                    gpu.empty_cache();
                    self.stages.push_front(Stage::new(gpu)?);
                }
                stage => self.stages.push_front(stage?),
            }
        }
        if !self.stages[0].is_free() {
            // SAFETY: events are never destroyed.
            unsafe { event::synchronize(self.stages[0].delivered.0) }.during("a kernel")?;
        }
        self.stages.rotate_left(1);
        Ok(&self.stages[self.stages.len() - 1])
    }
}

impl Stage {
    fn new(gpu: &'static Gpu) -> Result<Self> {
        let new_event =
            || event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING).map(Handle).during("creating an event");
        let landing = Allocation::new(gpu, PIECE)?;
        // SAFETY: the memory is written before it is read.
        let pinned = Handle(unsafe { result::malloc_host(PIECE, 0) }.during("pinning memory")?.cast());
        Ok(Self { pinned, landing, landed: new_event()?, delivered: new_event()? })
    }

    /// An event that was never recorded counts as complete, so a new stage is free.
    fn is_free(&self) -> bool {
        // SAFETY: events are never destroyed.
        unsafe { event::query(self.delivered.0) }.is_ok()
    }
}

/// Queues a copy of `bytes` into `to`, a new array of that size. `bytes` are not needed afterwards.
pub(crate) fn upload(to: &mut Array, bytes: &[u8]) -> Result<()> {
    let (buffer, wait) = (to.cuda_buffer(), CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT);
    assert_eq!(buffer.bytes(), bytes.len());
    let kernels = buffer.gpu().live_stream("copying a tensor to the GPU")?;
    let mut uploads = lock(&buffer.gpu().uploads);
    let copies = uploads.stream.0;
    for (piece, target) in bytes.chunks(PIECE).zip((buffer.address()..).step_by(PIECE)) {
        let stage = uploads.free_stage(buffer.gpu())?;
        // SAFETY: a free stage is ours and holds a piece, and the target is inside the buffer. The events put
        // the hops in order, and keep the stage from being used again before both are done.
        let queue = || unsafe {
            stage.pinned.0.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            let pinned = std::slice::from_raw_parts(stage.pinned.0, piece.len());
            result::memcpy_htod_async(stage.landing.address, pinned, copies)?;
            event::record(stage.landed.0, copies)?;
            stream::wait_event(kernels, stage.landed.0, wait)?;
            result::memcpy_dtod_async(target, stage.landing.address, piece.len(), kernels)?;
            event::record(stage.delivered.0, kernels)
        };
        queue().during("copying to the GPU")?;
    }
    Ok(())
}

/// Copies the elements of a dense array into `bytes`, once the kernels that write them have finished.
pub(crate) fn download(bytes: &mut [u8], from: &Array) -> Result<()> {
    let (buffer, start) = (from.cuda_buffer(), from.layout().offset * from.dtype().size());
    let kernels = buffer.gpu().live_stream("reading a tensor from the GPU")?;
    if bytes.is_empty() {
        return Ok(());
    }
    assert!(start + bytes.len() <= buffer.bytes());
    // SAFETY: the source is inside the buffer, and we wait for the copy before `bytes` can be touched.
    unsafe { result::memcpy_dtoh_async(bytes, buffer.address() + start as u64, kernels) }
        .during("copying from the GPU")?;
    buffer.gpu().synchronize()
}
