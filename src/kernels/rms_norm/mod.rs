//! `x / sqrt(mean(x²) + eps) * weight` over the last axis.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{cast, cast_all};
use crate::device::Array;
use crate::error::Result;

pub(crate) fn forward(x: &Array, weight: &Array, eps: f64) -> Result<Array> {
    let y = match Path::of(&[x]) {
        Path::Reference => reference::forward(x, weight, eps),
        Path::Cpu => cpu::forward(x, weight, eps as f32),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::forward(x, weight, eps),
    };
    cast(&y?, x.dtype())
}

/// The gradients of `x` and the weight.
pub(crate) fn backward(x: &Array, weight: &Array, eps: f64, upstream: &Array) -> Result<[Array; 2]> {
    let gradients = match Path::of(&[x]) {
        Path::Reference => reference::backward(x, weight, eps, upstream),
        Path::Cpu => cpu::backward(x, weight, eps as f32, upstream),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::backward(x, weight, eps, upstream),
    };
    cast_all(gradients?, x.dtype())
}
