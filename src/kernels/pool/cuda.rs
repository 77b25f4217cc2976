use bytemuck::{Pod, Zeroable};

use super::{Axis, Pool, Windows};
use crate::device::cuda::{ByValue, Divisor, Grid, Module, int};
use crate::device::{Array, DType, Order};
use crate::error::Result;
use crate::kernels::copy::contiguous;
use crate::kernels::floats::{self, for_lanes, lanes_for};

static MODULE: Module = Module(include_str!("pool.ptx"));

/// `Axis` of `pool.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelAxis {
    input: Divisor,
    output: Divisor,
    divisor: Divisor,
    kind: i32,
    kernel: i32,
    step: i32,
    start: i32,
}

/// `Pool` of `pool.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelPool {
    axes: [KernelAxis; 2],
    channels: Divisor,
    count: i32,
}

fn kernel_axis(axis: Axis) -> Result<KernelAxis> {
    let Axis { input, output, windows } = axis;
    let (kind, kernel, [step, start, divisor]) = match windows {
        Windows::Sliding { kernel, stride, padding } => {
            let stride = int(stride)? as isize;
            (0, kernel, [stride, -(padding as isize), stride])
        }
        Windows::Adaptive => (1, 0, axis.coordinate_map()),
        Windows::Nearest => (2, 0, axis.coordinate_map()),
        Windows::Linear { .. } => (3, 0, axis.coordinate_map()),
    };
    // The largest coordinate that a kernel computes must fit in an `int`.
    int((output + 1).saturating_mul(step as usize + 1).saturating_add(input + kernel))?;
    Ok(KernelAxis {
        kind,
        kernel: int(kernel)?,
        step: int(step)?,
        start: int(start)?,
        input: Divisor::new(input)?,
        output: Divisor::new(output)?,
        divisor: Divisor::new(divisor as usize)?,
    })
}

/// Returns `x` as dense channels-last `f32`, an uninitialised result of `shape`, and the kernels' argument.
fn prepare(pool: &Pool, x: &Array, shape: [usize; 4]) -> Result<(Array, Array, ByValue<KernelPool>)> {
    let axes = [kernel_axis(pool.axes[0])?, kernel_axis(pool.axes[1])?];
    let result = floats::output_on_device_of(x, &shape, Order::ChannelsLast)?;
    let pool = KernelPool { axes, channels: Divisor::new(shape[1])?, count: int(result.numel())? };
    Ok((floats::dense(x, Order::ChannelsLast)?, result, ByValue(pool)))
}

fn weighted_sums(kernel: &str, pool: &Pool, x: &Array, shape: [usize; 4]) -> Result<Array> {
    let (x, y, pool) = prepare(pool, x, shape)?;
    let lanes = lanes_for(shape[1]);
    // SAFETY: both are dense, channels-last and aligned, with the pool's shapes.
    unsafe { MODULE.launch(&for_lanes(kernel, lanes), Grid::threads(y.numel() / lanes), &[&y, &x, &pool])? };
    Ok(y)
}

pub(super) fn average(pool: &Pool, x: &Array) -> Result<Array> {
    weighted_sums("average", pool, x, pool.output_shape(x))
}

pub(super) fn average_backward(pool: &Pool, upstream: &Array) -> Result<Array> {
    weighted_sums("average_backward", pool, upstream, pool.input_shape(upstream))
}

pub(super) fn maximum(pool: &Pool, x: &Array) -> Result<[Array; 2]> {
    let (x, y, pool) = prepare(pool, x, pool.output_shape(x))?;
    let argmax = Array::empty(y.shape(), Order::ChannelsLast, (DType::I64, y.device()))?;
    // SAFETY: all are dense and channels-last, with the pool's shapes.
    unsafe { MODULE.launch("maximum", Grid::threads(y.numel()), &[&y, &argmax, &x, &pool])? };
    Ok([y, argmax])
}

pub(super) fn maximum_backward(pool: &Pool, argmax: &Array, upstream: &Array) -> Result<Array> {
    let (upstream, dx, pool) = prepare(pool, upstream, pool.input_shape(upstream))?;
    let argmax = contiguous(argmax, Order::ChannelsLast)?;
    // SAFETY: all are dense and channels-last, with the pool's shapes.
    unsafe {
        MODULE.launch("maximum_backward", Grid::threads(dx.numel()), &[&dx, &argmax, &upstream, &pool])?
    };
    Ok(dx)
}
