//! Batch and instance normalisation of `[batch, channels, ..]`, fused with a following leaky ReLU and average
//! pool.
//!
//! The fast kernels work channels-last. Statistics are `[groups, channels]`, with one group for the whole
//! batch (batch norm) or one for each sample (instance norm). The backward kernel needs the input and the
//! [`BatchNorm`] of the forward pass, and recomputes the pre-activation from them.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

mod reference;

use super::Path;
use super::copy::{cast, cast_all};
use super::pool::{Axis, Pool, Windows};
use crate::device::{Array, Device};
use crate::error::Result;

/// The mean and the biased variance, in the [widened](crate::DType::widened) dtype.
pub(crate) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let moments = match Path::of(&[x]) {
        Path::Reference => reference::moments(x, groups),
        Path::Cpu => cpu::moments(x, groups),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::moments(x, groups),
    };
    cast_all(moments?, x.dtype().widened())
}

/// The moving average of the running statistics: `running = running * decay + weight * (the sum over groups)`.
#[derive(Clone, Copy)]
pub(crate) struct MovingAverage {
    /// `1 - momentum`.
    pub decay: f64,
    /// The weights of the new mean and the new variance.
    pub weights: [f64; 2],
}

/// Updates the running mean and variance with new [`moments`], and increments the batch count. All three are
/// writable, and the first two have the dtype of the new moments.
pub(crate) fn update_running_stats(
    [mean, variance, batches]: [&mut Array; 3],
    new: [&Array; 2],
    average: MovingAverage,
) -> Result<()> {
    match mean.device() {
        Device::Cpu => reference::update_running_stats([mean, variance, batches], new, average),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::update_running_stats([mean, variance, batches], new, average),
    }
}

/// `avg_pool(leaky_relu((x - mean) / sqrt(variance + eps) * weight + bias))`.
#[derive(Clone)]
pub(crate) struct BatchNorm {
    pub mean: Array,
    pub variance: Array,
    pub weight: Array,
    pub bias: Array,
    pub eps: f64,
    /// The leaky ReLU's negative slope; 1 for no activation.
    pub slope: f64,
    /// The kernel size and stride of the average pool; 1 for none.
    pub pool: usize,
    /// Whether the statistics are the [`moments`] of `x`, so that gradients pass through them.
    pub uses_batch_statistics: bool,
}

impl BatchNorm {
    pub(crate) fn forward(&self, x: &Array) -> Result<Array> {
        let then_pool = |y: Array| self.unfused_pool(x).map_or(Ok(y.clone()), |pool| pool.average(&y));
        let y = match Path::of(&[x]) {
            Path::Reference => reference::forward(self, x).and_then(then_pool),
            Path::Cpu => cpu::forward(self, x),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::forward(self, x).and_then(then_pool),
        };
        cast(&y?, x.dtype())
    }

    /// The gradients of `x`, the weight and the bias.
    pub(crate) fn backward(&self, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
        let upstream_before_pool =
            || self.unfused_pool(x).map_or(Ok(upstream.clone()), |pool| pool.average_backward(upstream));
        let gradients = match Path::of(&[x]) {
            Path::Reference => reference::backward(self, x, &upstream_before_pool()?),
            Path::Cpu => cpu::backward(self, x, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(self, x, &upstream_before_pool()?),
        };
        cast_all(gradients?, x.dtype())
    }

    /// The pool as a kernel of its own, for the paths that do not fuse it.
    fn unfused_pool(&self, x: &Array) -> Option<Pool> {
        let windows = Windows::Sliding { kernel: self.pool, stride: self.pool, padding: 0 };
        let axis = |input| Axis { input, output: input / self.pool, windows };
        (self.pool > 1).then(|| Pool { axes: [axis(x.shape()[2]), axis(x.shape()[3])] })
    }

    fn groups(&self) -> usize {
        self.mean.shape()[0]
    }
}
