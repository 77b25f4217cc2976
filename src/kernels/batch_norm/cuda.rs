use bytemuck::{Pod, Zeroable};

use super::{BatchNorm, Blend};
use crate::device::cuda::{Argument, Divisor, Grid, Module, Plain, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats::{self, for_lanes, lanes_for};

static MODULE: Module = Module(include_str!("batch_norm.ptx"));

/// The fewest and the most rows that one thread sums.
const CHAIN: [usize; 2] = [4, 256];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Elements {
    channels: Divisor,
    rows: Divisor,
    count: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Norm {
    mean_variance_weight_bias: [u64; 4],
    eps: f32,
    slope: f32,
}

/// How the rows of dense, channels-last data are dealt out.
struct Tiling {
    groups: usize,
    rows: usize,
    channels: usize,
    parts: usize,
    across: usize,
    lanes: usize,
}

impl Tiling {
    fn new(x: &Array, groups: usize) -> Self {
        let channels = x.shape()[1];
        let multiprocessors = x.cuda_buffer().gpu().multiprocessors;
        let rows = x.numel() / (groups * channels).max(1);
        let lanes = lanes_for(channels);
        let across = (channels / lanes).next_power_of_two().min(32 / lanes);
        let tiling = Self { groups, rows, channels, parts: 1, across, lanes };
        let [most, fewest] = CHAIN.map(|chain| rows.div_ceil(chain * Grid::BLOCK / across).max(1));
        Self { parts: (4 * multiprocessors / tiling.part_grid().blocks.max(1)).clamp(fewest, most), ..tiling }
    }

    fn part_grid(&self) -> Grid {
        Grid::blocks(self.groups * self.parts * self.channels.div_ceil(self.lanes * self.across))
    }

    fn shape(&self) -> Result<Plain<[i32; 5]>> {
        Ok(Plain([
            int(self.groups)?,
            int(self.rows)?,
            int(self.channels)?,
            int(self.parts)?,
            int(self.across)?,
        ]))
    }

    fn elements(&self, x: &Array) -> Result<(Grid, Plain<Elements>)> {
        let elements = Elements {
            channels: Divisor::new(self.channels)?,
            rows: Divisor::new(self.rows)?,
            count: int(x.numel())?,
        };
        Ok((Grid::threads(x.numel() / self.lanes), Plain(elements)))
    }
}

pub(super) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let tiling = Tiling::new(&x, groups);
    let new = floats::outputs_beside(&x);
    let Tiling { channels, lanes, .. } = tiling;
    let parts = new(&[groups, channels, tiling.parts, 3])?;
    let shape = tiling.shape()?;
    let mean = new(&[groups, channels])?;
    let variance = new(&[groups, channels])?;
    // SAFETY: `x` is dense and aligned, and the other arrays have the shapes that the kernels index.
    unsafe {
        MODULE.launch(&for_lanes("moment_parts", lanes), tiling.part_grid(), &[&parts, &x, &shape])?;
        MODULE.launch(
            "finish_moments",
            Grid::threads(32 * mean.numel()),
            &[&mean, &variance, &parts, &x, &shape],
        )?;
    }
    Ok([mean, variance])
}

pub(super) fn track(running: [&mut Array; 3], [mean, variance]: [&Array; 2], blend: Blend) -> Result<()> {
    let [running_mean, running_variance, batches] = running;
    let [groups, channels] = mean.dims();
    let Blend { kept, shares: [mean_share, variance_share] } = blend;
    let arguments: &[&dyn Argument] = &[
        running_mean,
        running_variance,
        batches,
        mean,
        variance,
        &groups,
        &channels,
        &kept,
        &mean_share,
        &variance_share,
    ];
    // SAFETY: all are dense, and the running ones are writable.
    unsafe { MODULE.launch("track", Grid::threads(channels.max(1)), arguments) }
}

/// The kernels' view of a norm, and the arrays that it points into.
fn for_kernel(norm: &BatchNorm) -> Result<(Plain<Norm>, [Array; 4])> {
    let arrays = floats::row_major([&norm.mean, &norm.variance, &norm.weight, &norm.bias])?;
    let [mean, variance, weight, bias] = arrays.each_ref().map(Array::address);
    let addresses = [mean?, variance?, weight?, bias?];
    Ok((
        Plain(Norm { mean_variance_weight_bias: addresses, eps: norm.eps as f32, slope: norm.slope as f32 }),
        arrays,
    ))
}

pub(super) fn forward(norm: &BatchNorm, x: &Array) -> Result<Array> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let tiling = Tiling::new(&x, norm.groups());
    let y = floats::output_beside(&x, x.shape(), Order::ChannelsLast)?;
    let (numbers, _alive) = for_kernel(norm)?;
    let (grid, elements) = tiling.elements(&x)?;
    // SAFETY: all are dense and aligned.
    unsafe { MODULE.launch(&for_lanes("normalise", tiling.lanes), grid, &[&y, &x, &numbers, &elements])? };
    Ok(y)
}

pub(super) fn backward(norm: &BatchNorm, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let upstream = floats::dense(upstream, Order::ChannelsLast)?;
    let tiling = Tiling::new(&x, norm.groups());
    let new = floats::outputs_beside(&x);
    let Tiling { groups, channels, lanes, .. } = tiling;
    let parts = new(&[groups, channels, tiling.parts, 2])?;
    let totals = new(&[groups, channels, 2])?;
    let dx = floats::output_beside(&x, x.shape(), Order::ChannelsLast)?;
    let d_weight = new(&[channels])?;
    let d_bias = new(&[channels])?;
    let (numbers, _alive) = for_kernel(norm)?;
    let (grid, elements) = tiling.elements(&x)?;
    let shape = tiling.shape()?;
    let share = if norm.own_statistics { 1.0 / tiling.rows as f64 } else { 0.0 };
    // SAFETY: all are dense and aligned, with the shapes that the kernels index.
    unsafe {
        MODULE.launch(
            &for_lanes("gradient_parts", lanes),
            tiling.part_grid(),
            &[&parts, &x, &upstream, &numbers, &shape],
        )?;
        MODULE.launch(
            "finish_gradients",
            Grid::threads(32 * channels),
            &[&totals, &d_weight, &d_bias, &parts, &shape],
        )?;
        MODULE.launch(
            &for_lanes("input_gradient", lanes),
            grid,
            &[&dx, &x, &upstream, &totals, &numbers, &elements, &share],
        )?;
    }
    Ok([dx, d_weight, d_bias])
}
