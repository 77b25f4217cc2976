//! Batch normalisation of `[batch, channels, ..]`, with a leaky ReLU and an average pool fused behind it.
//!
//! Statistics are `[groups, channels]`: one group for the whole batch, or one for each sample.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod pooled;
mod reference;

use super::Path;
use super::copy::{assign, cast, cast_all};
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

/// How running statistics take in new ones: `running * kept + share * (the sum over groups)`.
#[derive(Clone, Copy)]
pub(crate) struct Blend {
    pub kept: f64,
    /// For the mean and the variance.
    pub shares: [f64; 2],
}

/// Blends new [`moments`] into the running mean and variance, and counts the batch. All three are writable.
pub(crate) fn track(
    [mean, variance, batches]: [&mut Array; 3],
    new: [&Array; 2],
    blend: Blend,
) -> Result<()> {
    if mean.dtype() != new[0].dtype() {
        let [mut wide_mean, mut wide_variance] = cast_all([mean.clone(), variance.clone()], new[0].dtype())?;
        track([&mut wide_mean, &mut wide_variance, batches], new, blend)?;
        assign(mean, &cast(&wide_mean, mean.dtype())?)?;
        return assign(variance, &cast(&wide_variance, variance.dtype())?);
    }
    match mean.device() {
        Device::Cpu => reference::track([mean, variance, batches], new, blend),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::track([mean, variance, batches], new, blend),
    }
}

/// `rectify((x - mean) / sqrt(variance + eps) * weight + bias)`.
#[derive(Clone)]
pub(crate) struct BatchNorm {
    pub mean: Array,
    pub variance: Array,
    pub weight: Array,
    pub bias: Array,
    pub eps: f64,
    /// What multiplies negative results: 1 for no activation.
    pub slope: f64,
    /// The side of the windows, side by side, that the result of an image is averaged over; 1 for none.
    pub pool: usize,
    /// Whether the statistics are the [`moments`] of `x`, so that gradients pass through them.
    pub own_statistics: bool,
}

impl BatchNorm {
    pub(crate) fn forward(&self, x: &Array) -> Result<Array> {
        let then_pool = |y: Array| self.windows(x).map_or(Ok(y.clone()), |pool| pool.average(&y));
        let y = match Path::of(&[x]) {
            Path::Reference => reference::forward(self, x).and_then(then_pool),
            Path::Cpu => cpu::forward(self, x),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::forward(self, x).and_then(then_pool),
        };
        cast(&y?, x.dtype())
    }

    /// The gradients of `x`, the weight and the bias. The activation's gate is recomputed, not saved.
    pub(crate) fn backward(&self, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
        let unpooled =
            || self.windows(x).map_or(Ok(upstream.clone()), |pool| pool.average_backward(upstream));
        let gradients = match Path::of(&[x]) {
            Path::Reference => reference::backward(self, x, &unpooled()?),
            Path::Cpu => cpu::backward(self, x, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(self, x, &unpooled()?),
        };
        cast_all(gradients?, x.dtype())
    }

    /// The pool as a kernel of its own, for the paths that do not fuse it.
    fn windows(&self, x: &Array) -> Option<Pool> {
        let windows = Windows::Sliding { kernel: self.pool, stride: self.pool, padding: 0 };
        let axis = |input| Axis { input, output: input / self.pool, windows };
        (self.pool > 1).then(|| Pool { axes: [axis(x.shape()[2]), axis(x.shape()[3])] })
    }

    fn groups(&self) -> usize {
        self.mean.shape()[0]
    }
}
