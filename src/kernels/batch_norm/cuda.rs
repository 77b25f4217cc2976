use bytemuck::{Pod, Zeroable};

use super::{BatchNorm, MovingAverage};
use crate::device::cuda::{Argument, ByValue, Divisor, Grid, Module, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats::{self, for_lanes, lanes_for};

static MODULE: Module = Module(include_str!("batch_norm.ptx"));

/// The fewest and the most rows that one thread sums.
const ROWS_PER_THREAD: [usize; 2] = [4, 256];

/// `Elements` of `batch_norm.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Elements {
    channels: Divisor,
    rows: Divisor,
    count: i32,
}

/// `Norm` of `batch_norm.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Norm {
    mean: u64,
    variance: u64,
    weight: u64,
    bias: u64,
    eps: f32,
    slope: f32,
}

/// How `[groups, rows, channels]` is divided among thread blocks. A row is one pixel of channels-last data.
struct Tiling {
    groups: usize,
    rows: usize,
    channels: usize,
    /// The blocks that share the rows of a group, each of which writes a partial result.
    parts: usize,
    /// The threads of a block that lie along the channels. The others lie along the rows.
    block_width: usize,
    /// The channels that one thread loads at once.
    lanes: usize,
}

impl Tiling {
    fn new(x: &Array, groups: usize) -> Self {
        let channels = x.shape()[1];
        let multiprocessors = x.cuda_buffer().gpu().multiprocessors;
        let rows = x.numel() / (groups * channels).max(1);
        let lanes = lanes_for(channels);
        let block_width = (channels / lanes).next_power_of_two().min(32 / lanes);
        let tiling = Self { groups, rows, channels, parts: 1, block_width, lanes };
        let [max_parts, min_parts] =
            ROWS_PER_THREAD.map(|thread_rows| rows.div_ceil(thread_rows * Grid::BLOCK / block_width).max(1));
        // Aim for four blocks on each multiprocessor.
        let parts = 4 * multiprocessors / tiling.partial_grid().blocks.max(1);
        Self { parts: parts.clamp(min_parts, max_parts), ..tiling }
    }

    fn partial_grid(&self) -> Grid {
        Grid::blocks(self.groups * self.parts * self.channels.div_ceil(self.lanes * self.block_width))
    }

    /// `Shape` of `batch_norm.cu`.
    fn shape(&self) -> Result<ByValue<[i32; 5]>> {
        Ok(ByValue([
            int(self.groups)?,
            int(self.rows)?,
            int(self.channels)?,
            int(self.parts)?,
            int(self.block_width)?,
        ]))
    }

    fn elements(&self, x: &Array) -> Result<(Grid, ByValue<Elements>)> {
        let elements = Elements {
            channels: Divisor::new(self.channels)?,
            rows: Divisor::new(self.rows)?,
            count: int(x.numel())?,
        };
        Ok((Grid::threads(x.numel() / self.lanes), ByValue(elements)))
    }
}

pub(super) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let tiling = Tiling::new(&x, groups);
    let allocate = floats::allocator_on_device_of(&x);
    let Tiling { channels, lanes, .. } = tiling;
    let parts = allocate(&[groups, channels, tiling.parts, 3])?;
    let shape = tiling.shape()?;
    let mean = allocate(&[groups, channels])?;
    let variance = allocate(&[groups, channels])?;
    // SAFETY: `x` is dense and aligned, and the other arrays have the shapes that the kernels index.
    unsafe {
        MODULE.launch(&for_lanes("moment_parts", lanes), tiling.partial_grid(), &[&parts, &x, &shape])?;
        MODULE.launch(
            "finish_moments",
            Grid::threads(32 * mean.numel()),
            &[&mean, &variance, &parts, &x, &shape],
        )?;
    }
    Ok([mean, variance])
}

pub(super) fn update_running_stats(
    running: [&mut Array; 3],
    [mean, variance]: [&Array; 2],
    average: MovingAverage,
) -> Result<()> {
    let [running_mean, running_variance, batches] = running;
    let [groups, channels] = mean.dims();
    let MovingAverage { decay, weights: [mean_weight, variance_weight] } = average;
    let arguments: &[&dyn Argument] = &[
        running_mean,
        running_variance,
        batches,
        mean,
        variance,
        &groups,
        &channels,
        &decay,
        &mean_weight,
        &variance_weight,
    ];
    // SAFETY: all are dense, and the running ones are writable.
    unsafe { MODULE.launch("update_running_stats", Grid::threads(channels.max(1)), arguments) }
}

/// The kernels' argument, and the arrays that it points into, which must outlive the launch.
fn to_kernel_norm(norm: &BatchNorm) -> Result<(ByValue<Norm>, [Array; 4])> {
    let arrays = floats::row_major([&norm.mean, &norm.variance, &norm.weight, &norm.bias])?;
    let [mean, variance, weight, bias] = arrays.each_ref().map(Array::address);
    let kernel_norm = Norm {
        mean: mean?,
        variance: variance?,
        weight: weight?,
        bias: bias?,
        eps: norm.eps as f32,
        slope: norm.slope as f32,
    };
    Ok((ByValue(kernel_norm), arrays))
}

pub(super) fn forward(norm: &BatchNorm, x: &Array) -> Result<Array> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let tiling = Tiling::new(&x, norm.groups());
    let y = floats::output_on_device_of(&x, x.shape(), Order::ChannelsLast)?;
    let (kernel_norm, _keep_alive) = to_kernel_norm(norm)?;
    let (grid, elements) = tiling.elements(&x)?;
    // SAFETY: all are dense and aligned.
    unsafe {
        MODULE.launch(&for_lanes("normalise", tiling.lanes), grid, &[&y, &x, &kernel_norm, &elements])?
    };
    Ok(y)
}

pub(super) fn backward(norm: &BatchNorm, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let upstream = floats::dense(upstream, Order::ChannelsLast)?;
    let tiling = Tiling::new(&x, norm.groups());
    let allocate = floats::allocator_on_device_of(&x);
    let Tiling { groups, channels, lanes, .. } = tiling;
    let parts = allocate(&[groups, channels, tiling.parts, 2])?;
    let totals = allocate(&[groups, channels, 2])?;
    let dx = floats::output_on_device_of(&x, x.shape(), Order::ChannelsLast)?;
    let d_weight = allocate(&[channels])?;
    let d_bias = allocate(&[channels])?;
    let (kernel_norm, _keep_alive) = to_kernel_norm(norm)?;
    let (grid, elements) = tiling.elements(&x)?;
    let shape = tiling.shape()?;
    let inverse_count = if norm.uses_batch_statistics { 1.0 / tiling.rows as f64 } else { 0.0 };
    // SAFETY: all are dense and aligned, with the shapes that the kernels index.
    unsafe {
        MODULE.launch(
            &for_lanes("gradient_parts", lanes),
            tiling.partial_grid(),
            &[&parts, &x, &upstream, &kernel_norm, &shape],
        )?;
        MODULE.launch(
            "finish_gradients",
            Grid::threads(32 * channels),
            &[&totals, &d_weight, &d_bias, &parts, &shape],
        )?;
        MODULE.launch(
            &for_lanes("input_gradient", lanes),
            grid,
            &[&dx, &x, &upstream, &totals, &kernel_norm, &elements, &inverse_count],
        )?;
    }
    Ok([dx, d_weight, d_bias])
}
