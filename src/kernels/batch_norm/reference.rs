use super::{BatchNorm, Blend};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::copy::{assign, cast};
use crate::kernels::elementwise::reference::gate;
use crate::kernels::grid::{Grid, indices};

/// `x` as `[group, sample, channel, position]`.
fn grouped(x: &Array, groups: usize) -> Result<Grid<4>> {
    let shape = x.shape();
    Grid::read_as(x, [groups, shape[0] / groups.max(1), shape[1], shape[2..].iter().product()])
}

/// The sum of `value` over the elements that share statistics.
fn sums(
    [groups, samples, channels, positions]: [usize; 4],
    value: impl Fn([usize; 4]) -> f64,
) -> Result<Grid<2>> {
    Grid::from_fn([groups, channels], |[g, c]| {
        indices([samples, positions]).map(|[n, p]| value([g, n, c, p])).sum()
    })
}

pub(super) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let x = grouped(x, groups)?;
    let count = (x.shape[1] * x.shape[3]) as f64;
    // Measuring from the first element makes the mean of a constant channel exact.
    let offset = sums(x.shape, |at @ [g, _, c, _]| x[at] - x[[g, 0, c, 0]])?;
    let first = |[g, c]: [usize; 2]| if count > 0.0 { x[[g, 0, c, 0]] } else { f64::NAN };
    let mean = Grid::from_fn(offset.shape, |at| first(at) + offset[at] / count)?;
    let variance = sums(x.shape, |at @ [g, _, c, _]| (x[at] - mean[[g, c]]).powi(2) / count)?;
    Ok([mean.finish()?, variance.finish()?])
}

pub(super) fn track(
    [mean, variance, batches]: [&mut Array; 3],
    new: [&Array; 2],
    blend: Blend,
) -> Result<()> {
    batches.host_mut::<i64>()[0] += 1;
    for ((running, new), share) in [mean, variance].into_iter().zip(new).zip(blend.shares) {
        let old = Grid::read(running)?;
        let new = Grid::read(new)?;
        let sum = |c| (0..new.shape[0]).map(|g| new[[g, c]]).sum::<f64>();
        let blended = Grid::from_fn(old.shape, |[c]| blend.kept * old[[c]] + share * sum(c))?;
        assign(running, &cast(&blended.finish()?, running.dtype())?)?;
    }
    Ok(())
}

/// The forward pass with its steps kept.
struct Steps {
    deviation: Grid<2>,
    weight: Grid<1>,
    standard: Grid<4>,
    scaled: Grid<4>,
}

impl Steps {
    fn new(norm: &BatchNorm, x: &Array) -> Result<Self> {
        let x = grouped(x, norm.groups())?;
        let mean = Grid::read(&norm.mean)?;
        let variance = Grid::read(&norm.variance)?;
        let weight = Grid::read(&norm.weight)?;
        let bias = Grid::read(&norm.bias)?;
        let deviation = Grid::from_fn(variance.shape, |at| (variance[at] + norm.eps).sqrt())?;
        let standard =
            Grid::from_fn(x.shape, |at @ [g, _, c, _]| (x[at] - mean[[g, c]]) / deviation[[g, c]])?;
        let scaled = Grid::from_fn(x.shape, |at @ [_, _, c, _]| standard[at] * weight[[c]] + bias[[c]])?;
        Ok(Self { deviation, weight, standard, scaled })
    }
}

pub(super) fn forward(norm: &BatchNorm, x: &Array) -> Result<Array> {
    let Steps { scaled, .. } = Steps::new(norm, x)?;
    Grid::from_fn(scaled.shape, |at| gate(scaled[at], scaled[at], norm.slope))?.finish_as(x.shape())
}

pub(super) fn backward(norm: &BatchNorm, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let Steps { deviation, weight, standard, scaled } = Steps::new(norm, x)?;
    let upstream = grouped(upstream, norm.groups())?;
    let shape @ [groups, samples, channels, positions] = scaled.shape;
    let gated = Grid::from_fn(shape, |at| gate(upstream[at], scaled[at], norm.slope))?;
    let plain = sums(shape, |at| gated[at])?;
    let weighted = sums(shape, |at| gated[at] * standard[at])?;
    let share = if norm.own_statistics { 1.0 / (samples * positions) as f64 } else { 0.0 };
    let dx = Grid::from_fn(shape, |at @ [g, _, c, _]| {
        (gated[at] - share * (plain[[g, c]] + standard[at] * weighted[[g, c]])) * weight[[c]]
            / deviation[[g, c]]
    })?;
    let total =
        |sums: &Grid<2>| Grid::from_fn([channels], |[c]| (0..groups).map(|g| sums[[g, c]]).sum())?.finish();
    Ok([dx.finish_as(x.shape())?, total(&weighted)?, total(&plain)?])
}
