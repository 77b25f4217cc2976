//! RMS norm and layer norm, over the last axis.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{cast, cast_all};
use crate::device::Array;
use crate::error::Result;

/// `x / sqrt(mean(x²) + eps) * weight`.
pub(crate) struct RowNorm {
    pub weight: Array,
    /// With one, each row's mean is subtracted first, and this is added last.
    pub bias: Option<Array>,
    pub eps: f64,
}

impl RowNorm {
    pub(crate) fn forward(&self, x: &Array) -> Result<Array> {
        let y = match Path::of(&[x]) {
            Path::Reference => reference::forward(self, x),
            Path::Cpu => cpu::forward(self, x),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::forward(self, x),
        };
        cast(&y?, x.dtype())
    }

    /// The gradients of `x` and the weight.
    pub(crate) fn backward(&self, x: &Array, upstream: &Array) -> Result<[Array; 2]> {
        let gradients = match Path::of(&[x]) {
            Path::Reference => reference::backward(self, x, upstream),
            Path::Cpu => cpu::backward(self, x, upstream),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(self, x, upstream),
        };
        cast_all(gradients?, x.dtype())
    }
}
