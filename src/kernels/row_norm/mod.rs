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

type Gradients = ([Array; 2], Option<Array>);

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

    /// The gradients of `x` and the weight, and that of the bias if it is asked for.
    pub(crate) fn backward(&self, x: &Array, upstream: &Array, for_bias: bool) -> Result<Gradients> {
        let (gradients, of_bias) = match Path::of(&[x]) {
            Path::Reference => reference::backward(self, x, upstream, for_bias),
            Path::Cpu => cpu::backward(self, x, upstream, for_bias),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(self, x, upstream, for_bias),
        }?;
        Ok((cast_all(gradients, x.dtype())?, of_bias.map(|sums| cast(&sums, x.dtype())).transpose()?))
    }
}
