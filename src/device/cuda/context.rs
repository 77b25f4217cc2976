//! A GPU's driver context and its stream, and which stream a thread's work goes to.

use std::cell::Cell;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::sys;

use super::{During, Handle};
use crate::device::Device;
use crate::error::{Error, Result, ensure};

thread_local! {
    /// While this thread captures a graph: the GPU, and the stream that records the thread's launches.
    static CAPTURE_STREAM: Cell<Option<(Device, sys::CUstream)>> = const { Cell::new(None) };
}

/// Whether this thread is capturing a graph. Other threads go on using the GPU as usual.
pub(crate) fn is_capturing() -> bool {
    CAPTURE_STREAM.get().is_some()
}

/// Redirects this thread's launches to a capturing stream, or with `None` back to the GPU's own.
pub(super) fn set_capture_stream(stream: Option<(Device, sys::CUstream)>) {
    CAPTURE_STREAM.set(stream);
}

/// Creates a stream that does not synchronize with the legacy default stream, which would break a capture.
pub(super) fn new_stream() -> Result<Handle<sys::CUstream>> {
    stream::create(StreamKind::NonBlocking).map(Handle).during("creating a stream")
}

/// The primary context of one GPU, with the compute stream on which all its kernels run.
pub(super) struct Context {
    device: Device,
    primary: Arc<CudaContext>,
    compute_stream: Handle<sys::CUstream>,
}

impl Context {
    /// `primary` must be current on this thread.
    pub(super) fn new(primary: Arc<CudaContext>) -> Result<Self> {
        Ok(Self { device: Device::Cuda(primary.ordinal()), compute_stream: new_stream()?, primary })
    }

    pub(super) fn device(&self) -> Device {
        self.device
    }

    /// Makes this context current, so that the thread's driver calls go to this GPU.
    pub(super) fn bind(&self) -> Result<()> {
        self.primary.bind_to_thread().during("selecting the device")
    }

    /// Binds the context, and returns the stream for a kernel launch: the capturing stream if this thread has
    /// one, and otherwise the compute stream.
    pub(super) fn launch_stream(&self) -> Result<sys::CUstream> {
        self.bind()?;
        let Some((device, stream)) = CAPTURE_STREAM.get() else { return Ok(self.compute_stream.0) };
        ensure!(device == self.device, "capture", "a captured step must keep to one GPU");
        Ok(stream)
    }

    /// Binds the context, and returns the compute stream, for an `operation` that a graph could not replay.
    /// During a capture this is an error that names the operation.
    pub(super) fn eager_stream(&self, operation: &str) -> Result<sys::CUstream> {
        if is_capturing() {
            return Err(Error::invalid(
                "capture",
                format_args!("{operation} cannot be part of a captured step"),
            ));
        }
        self.bind()?;
        Ok(self.compute_stream.0)
    }

    /// Blocks until the compute stream is empty.
    pub(super) fn wait_for_kernels(&self) -> Result<()> {
        let stream = self.eager_stream("waiting for the GPU")?;
        // SAFETY: the stream is never destroyed.
        unsafe { stream::synchronize(stream) }.during("a kernel")
    }
}
