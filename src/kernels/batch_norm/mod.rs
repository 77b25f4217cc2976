//! Batch normalisation of `[batch, channels, ..]`, with a leaky ReLU fused behind it.
//!
//! Statistics are `[groups, channels]`: one group for the whole batch, or one for each sample.

mod cpu;
mod reference;

use super::Path;
use super::copy::{cast, cast_all};
use crate::device::Array;
use crate::error::Result;

/// The mean and the biased variance, in the [widened](crate::DType::widened) dtype.
pub(crate) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let moments = match Path::of(&[x]) {
        Path::Reference => reference::moments(x, groups),
        Path::Cpu => cpu::moments(x, groups),
    };
    cast_all(moments?, x.dtype().widened())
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
    /// Whether the statistics are the [`moments`] of `x`, so that gradients pass through them.
    pub own_statistics: bool,
}

impl BatchNorm {
    pub(crate) fn forward(&self, x: &Array) -> Result<Array> {
        let y = match Path::of(&[x]) {
            Path::Reference => reference::forward(self, x),
            Path::Cpu => cpu::forward(self, x),
        };
        cast(&y?, x.dtype())
    }

    /// The gradients of `x`, the weight and the bias. The activation's gate is recomputed, not saved.
    pub(crate) fn backward(&self, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
        let gradients = match Path::of(&[x]) {
            Path::Reference => reference::backward(self, x, upstream),
            Path::Cpu => cpu::backward(self, x, upstream),
        };
        cast_all(gradients?, x.dtype())
    }

    fn groups(&self) -> usize {
        self.mean.shape()[0]
    }
}
