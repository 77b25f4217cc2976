//! A list of the kernels that a thread launches, with the work and the time of each.

use std::cell::RefCell;
use std::time::Duration;

use cudarc::driver::result::event;
use cudarc::driver::sys::{self, CUevent_flags};

use super::{During, Gpu};
use crate::error::{Result, ensure};

thread_local! {
    static TRACE: RefCell<Option<Vec<Traced>>> = const { RefCell::new(None) };
}

/// One launch of a CUDA kernel, from [`trace_kernels`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelLaunch {
    /// The kernel's name.
    pub kernel: String,
    /// The size of its operands and results, each counted once.
    pub bytes: u64,
    /// Twice the multiply-adds of a matrix product, a convolution or a recurrent layer. Other kernels have 0.
    pub flops: u64,
    /// The same with the zeros that fill up its tiles.
    pub padded_flops: u64,
    /// Between events before and after it. If the GPU was idle, that includes the launch's own latency.
    pub time: Duration,
}

/// Runs `work`, and lists the CUDA kernels that it launches on this thread. It waits for them at the end.
///
/// A [`CapturedStep`](crate::nn::CapturedStep) runs eagerly meanwhile, so that each kernel can be timed.
///
/// ```
/// use oculograd::{Device, Tensor, trace_kernels};
///
/// let x = Tensor::ones(&[64, 64], Device::best())?;
/// let (_, launches) = trace_kernels(|| x.matmul(&x))?;
/// let flops: u64 = launches.iter().map(|launch| launch.flops).sum();
/// assert_eq!(flops, if x.device() == Device::Cpu { 0 } else { 2 * 64 * 64 * 64 });
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn trace_kernels<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Vec<KernelLaunch>)> {
    /// Ends the trace even in a panic.
    struct Tracing;
    impl Drop for Tracing {
        fn drop(&mut self) {
            TRACE.take();
        }
    }
    let is_inner = is_tracing() || super::is_capturing();
    ensure!(!is_inner, "trace_kernels", "it cannot be called inside another trace or a captured step");
    TRACE.set(Some(Vec::new()));
    let _tracing = Tracing;
    let result = work()?;
    let launches = TRACE.take().into_iter().flatten().map(Traced::finish).collect::<Result<_>>()?;
    Ok((result, launches))
}

pub(crate) fn is_tracing() -> bool {
    TRACE.with_borrow(Option::is_some)
}

/// The work of a launch, as in [`KernelLaunch`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub bytes: usize,
    pub flops: usize,
    pub padded_flops: usize,
}

impl Cost {
    /// That of a product with no padding.
    pub(crate) fn multiply_adds(count: usize) -> Self {
        Self { bytes: 0, flops: 2 * count, padded_flops: 2 * count }
    }
}

/// Calls `launch` between two events, and adds it to this thread's trace.
pub(super) fn record(
    gpu: &'static Gpu,
    stream: sys::CUstream,
    kernel: &str,
    cost: Cost,
    launch: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let traced = Traced { kernel: kernel.into(), cost, start: Event::new(gpu)?, end: Event::new(gpu)? };
    traced.start.record(stream)?;
    launch()?;
    traced.end.record(stream)?;
    TRACE.with_borrow_mut(|trace| trace.as_mut().map(|trace| trace.push(traced)));
    Ok(())
}

struct Traced {
    kernel: String,
    cost: Cost,
    start: Event,
    end: Event,
}

impl Traced {
    fn finish(self) -> Result<KernelLaunch> {
        let Cost { bytes, flops, padded_flops } = self.cost;
        Ok(KernelLaunch {
            time: self.end.time_since(&self.start)?,
            kernel: self.kernel,
            bytes: bytes as u64,
            flops: flops as u64,
            padded_flops: padded_flops as u64,
        })
    }
}

/// An event that keeps time.
struct Event {
    gpu: &'static Gpu,
    handle: sys::CUevent,
}

impl Event {
    fn new(gpu: &'static Gpu) -> Result<Self> {
        let handle = event::create(CUevent_flags::CU_EVENT_DEFAULT).during("creating an event")?;
        Ok(Self { gpu, handle })
    }

    fn record(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the event is alive, and the GPU's stream is never destroyed.
        unsafe { event::record(self.handle, stream) }.during("recording an event")
    }

    /// Waits for this event, which was recorded after `start` on the same stream.
    fn time_since(&self, start: &Self) -> Result<Duration> {
        self.gpu.bind()?;
        // SAFETY: both events are alive.
        let milliseconds = unsafe {
            event::synchronize(self.handle).and_then(|()| event::elapsed(start.handle, self.handle))
        };
        Ok(Duration::from_secs_f32(milliseconds.during("a kernel")?.max(0.0) / 1000.0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the handle is this event's own; the driver lets one that is still queued finish.
            let _ = unsafe { event::destroy(self.handle) };
        }
    }
}
