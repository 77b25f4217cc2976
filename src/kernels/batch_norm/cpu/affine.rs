//! The per-channel affine map that the forward and backward kernels all apply.

use super::tiling::Tiling;
use crate::device::Order;
use crate::device::simd::*;
use crate::error::Result;
use crate::kernels::batch_norm::BatchNorm;
use crate::kernels::floats;

/// The normalisation as `(x - mean) * scale + bias`, with one period of each for each group. Folding the mean
/// into the bias would lose precision when the mean is large.
pub(super) struct Affine {
    mean: Vec<Vec<f32>>,
    scale: Vec<Vec<f32>>,
    bias: Vec<Vec<f32>>,
    /// `1 / sqrt(variance + eps)` for each group and channel.
    pub rstd: Vec<f32>,
}

impl Affine {
    pub(super) fn new(norm: &BatchNorm, tiling: Tiling) -> Result<Self> {
        let read = |x| Ok(floats::dense(x, Order::RowMajor)?.floats().to_vec());
        let mean = read(&norm.mean)?;
        let variance = read(&norm.variance)?;
        let weight = read(&norm.weight)?;
        let bias = read(&norm.bias)?;
        let rstd: Vec<f32> = variance.iter().map(|v| 1.0 / (v + norm.eps as f32).sqrt()).collect();
        let weight = weight.repeat(tiling.groups);
        let bias = bias.repeat(tiling.groups);
        Ok(Self {
            mean: tiling.per_period(|at| mean[at]),
            scale: tiling.per_period(|at| weight[at] * rstd[at]),
            bias: tiling.per_period(|at| bias[at]),
            rstd,
        })
    }

    /// The mean, scale and bias.
    pub(super) fn for_group(&self, group: usize) -> [&[f32]; 3] {
        [&self.mean[group], &self.scale[group], &self.bias[group]]
    }
}

/// `x - mean`, and the pre-activation.
#[inline(always)]
pub(super) fn normalise<S: Simd>(
    simd: S,
    [mean, scale, bias]: [&[f32]; 3],
    x: &[f32],
    at: usize,
) -> [Vector<S>; 2] {
    let centred = load(simd, x, at) - load(simd, mean, at);
    [centred, centred.mul_add(load(simd, scale, at), load(simd, bias, at))]
}
