//! RMS norm and layer norm over the last axis, on row-major data.
//!
//! The backward kernel needs the input and the weight, and recomputes each row's statistics. With `x_hat` the
//! normalised row and `grad = upstream * weight`, it gives
//! `dx = (grad - mean(grad) - x_hat * mean(grad * x_hat)) * rstd`. RMS norm has no `mean(grad)` term.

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
    /// A bias makes it a layer norm: each row's mean is subtracted first, and the bias is added last.
    pub bias: Option<Array>,
    pub eps: f64,
}

/// The gradients of the input and the weight, and that of the bias if it was asked for.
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
    pub(crate) fn backward(
        &self,
        x: &Array,
        upstream: &Array,
        needs_bias_gradient: bool,
    ) -> Result<Gradients> {
        let (gradients, d_bias) = match Path::of(&[x]) {
            Path::Reference => reference::backward(self, x, upstream, needs_bias_gradient),
            Path::Cpu => cpu::backward(self, x, upstream, needs_bias_gradient),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::backward(self, x, upstream, needs_bias_gradient),
        }?;
        let gradients = cast_all(gradients, x.dtype())?;
        let d_bias = d_bias.map(|sums| cast(&sums, x.dtype())).transpose()?;
        Ok((gradients, d_bias))
    }
}
