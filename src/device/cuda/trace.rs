//! A list of the kernels that a thread launches, with the work and the time of each.

use std::cell::RefCell;
use std::time::Duration;

use super::{Gpu, Timestamp};
use crate::device::isolated;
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
    let result = isolated(work)?;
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
    kernel: &str,
    cost: Cost,
    launch: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let kernel = kernel.into();
    let start = Timestamp::now(gpu)?;
    launch()?;
    let traced = Traced { kernel, cost, start, end: Timestamp::now(gpu)? };
    TRACE.with_borrow_mut(|trace| trace.as_mut().map(|trace| trace.push(traced)));
    Ok(())
}

struct Traced {
    kernel: String,
    cost: Cost,
    start: Timestamp,
    end: Timestamp,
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
