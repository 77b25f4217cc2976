use super::{BatchNorm, MovingAverage};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::copy::{assign, cast};
use crate::kernels::elementwise::reference::{leaky_relu, leaky_relu_backward};
use crate::kernels::ndarray::{NdArray, indices};

/// `x` as `[group, sample, channel, position]`.
fn grouped(x: &Array, groups: usize) -> Result<NdArray<4>> {
    let shape = x.shape();
    NdArray::read_as(x, [groups, shape[0] / groups.max(1), shape[1], shape[2..].iter().product()])
}

/// The sum of `value` over the elements that share statistics.
fn sums(
    [groups, samples, channels, positions]: [usize; 4],
    value: impl Fn([usize; 4]) -> f64,
) -> Result<NdArray<2>> {
    NdArray::from_fn([groups, channels], |[g, c]| {
        indices([samples, positions]).map(|[n, p]| value([g, n, c, p])).sum()
    })
}

pub(super) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let x = grouped(x, groups)?;
    let count = (x.shape[1] * x.shape[3]) as f64;
    // Summing offsets from the first element makes the mean of a constant channel exact.
    let offset = sums(x.shape, |at @ [g, _, c, _]| x[at] - x[[g, 0, c, 0]])?;
    let first = |[g, c]: [usize; 2]| if count > 0.0 { x[[g, 0, c, 0]] } else { f64::NAN };
    let mean = NdArray::from_fn(offset.shape, |at| first(at) + offset[at] / count)?;
    let variance = sums(x.shape, |at @ [g, _, c, _]| (x[at] - mean[[g, c]]).powi(2) / count)?;
    Ok([mean.to_array()?, variance.to_array()?])
}

pub(super) fn update_running_stats(
    [mean, variance, batches]: [&mut Array; 3],
    new: [&Array; 2],
    average: MovingAverage,
) -> Result<()> {
    batches.host_mut::<i64>()[0] += 1;
    for ((running, new), new_weight) in [mean, variance].into_iter().zip(new).zip(average.weights) {
        let old = NdArray::read(running)?;
        let new = NdArray::read(new)?;
        let sum = |c| (0..new.shape[0]).map(|g| new[[g, c]]).sum::<f64>();
        let blended = NdArray::from_fn(old.shape, |[c]| average.decay * old[[c]] + new_weight * sum(c))?;
        assign(running, &cast(&blended.to_array()?, running.dtype())?)?;
    }
    Ok(())
}

/// The intermediate values of the forward pass. `x_hat` is the normalised input.
struct Intermediates {
    std: NdArray<2>,
    weight: NdArray<1>,
    x_hat: NdArray<4>,
    pre_activation: NdArray<4>,
}

impl Intermediates {
    fn new(norm: &BatchNorm, x: &Array) -> Result<Self> {
        let x = grouped(x, norm.groups())?;
        let mean = NdArray::read(&norm.mean)?;
        let variance = NdArray::read(&norm.variance)?;
        let weight = NdArray::read(&norm.weight)?;
        let bias = NdArray::read(&norm.bias)?;
        let std = NdArray::from_fn(variance.shape, |at| (variance[at] + norm.eps).sqrt())?;
        let x_hat = NdArray::from_fn(x.shape, |at @ [g, _, c, _]| (x[at] - mean[[g, c]]) / std[[g, c]])?;
        let pre_activation =
            NdArray::from_fn(x.shape, |at @ [_, _, c, _]| x_hat[at] * weight[[c]] + bias[[c]])?;
        Ok(Self { std, weight, x_hat, pre_activation })
    }
}

pub(super) fn forward(norm: &BatchNorm, x: &Array) -> Result<Array> {
    let Intermediates { pre_activation, .. } = Intermediates::new(norm, x)?;
    NdArray::from_fn(pre_activation.shape, |at| leaky_relu(pre_activation[at], norm.slope))?
        .to_array_as(x.shape())
}

pub(super) fn backward(norm: &BatchNorm, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let Intermediates { std, weight, x_hat, pre_activation } = Intermediates::new(norm, x)?;
    let upstream = grouped(upstream, norm.groups())?;
    let shape @ [groups, samples, channels, positions] = pre_activation.shape;
    let dy = NdArray::from_fn(shape, |at| leaky_relu_backward(upstream[at], pre_activation[at], norm.slope))?;
    let sum_dy = sums(shape, |at| dy[at])?;
    let sum_dy_x_hat = sums(shape, |at| dy[at] * x_hat[at])?;
    let inverse_count = if norm.uses_batch_statistics { 1.0 / (samples * positions) as f64 } else { 0.0 };
    let dx = NdArray::from_fn(shape, |at @ [g, _, c, _]| {
        let through_statistics = inverse_count * (sum_dy[[g, c]] + x_hat[at] * sum_dy_x_hat[[g, c]]);
        (dy[at] - through_statistics) * weight[[c]] / std[[g, c]]
    })?;
    let total = |sums: &NdArray<2>| {
        NdArray::from_fn([channels], |[c]| (0..groups).map(|g| sums[[g, c]]).sum())?.to_array()
    };
    Ok([dx.to_array_as(x.shape())?, total(&sum_dy_x_hat)?, total(&sum_dy)?])
}
