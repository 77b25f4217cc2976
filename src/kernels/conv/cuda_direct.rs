//! Launching `direct.cu`: depthwise convolution, and the gradient of reflected padding.

use bytemuck::{Pod, Zeroable};

use super::{Axis, Geometry, Operand};
use crate::device::cuda::{ByValue, Cost, Divisor, Grid, Module, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::cuda::sum_rows;

static MODULE: Module = Module(include_str!("direct.ptx"));

/// The pixels that one thread sums for a weight's gradient.
const PIXELS_PER_THREAD: usize = 64;

/// `Axis` of `direct.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelAxis {
    input: Divisor,
    output: Divisor,
    kernel: Divisor,
    stride: Divisor,
    padding: i32,
    dilation: i32,
}

/// `Geometry` of `direct.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelGeometry {
    axes: [KernelAxis; 2],
    channels: Divisor,
    reflect: i32,
}

fn kernel_geometry(geometry: &Geometry) -> Result<ByValue<KernelGeometry>> {
    let axis = |axis: Axis| -> Result<_> {
        // Reflecting a position doubles it on the way, and that must fit an `int` too.
        int(2 * (axis.input + axis.padding))?;
        Ok(KernelAxis {
            input: Divisor::new(axis.input)?,
            output: Divisor::new(axis.output)?,
            kernel: Divisor::new(axis.kernel)?,
            stride: Divisor::new(axis.stride)?,
            padding: int(axis.padding)?,
            dilation: int(axis.dilation)?,
        })
    };
    let axes = [axis(geometry.axes[0])?, axis(geometry.axes[1])?];
    let channels = Divisor::new(geometry.in_channels)?;
    Ok(ByValue(KernelGeometry { axes, channels, reflect: geometry.reflects().into() }))
}

pub(super) fn depthwise(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let first = floats::dense(given[0], wanted.others()[0].order())?;
    let second = floats::dense(given[1], wanted.others()[1].order())?;
    let shape = geometry.shape(wanted);
    let params = kernel_geometry(geometry)?;
    let size: usize = shape.iter().product();
    let cost = Cost::multiply_adds(geometry.multiply_adds());
    if wanted != Operand::Weight {
        let out = floats::output_on_device_of(&first, &shape, wanted.order())?;
        let transposed = wanted == Operand::Input;
        // SAFETY: all are dense in their orders, with the geometry's shapes.
        unsafe {
            MODULE.launch_with_cost(
                "depthwise",
                Grid::threads(size),
                cost,
                &[&out, &first, &second, &bias, &params, &transposed, &size],
            )?
        };
        return Ok(out);
    }
    // Threads sum a few pixels each, and their partial gradients are then added in order. With at least a
    // pixel for each tap, those are no larger than the operands.
    let pixels = second.numel() / geometry.groups;
    let pixels_per_thread = PIXELS_PER_THREAD.max(size / geometry.groups);
    let splits = pixels.div_ceil(pixels_per_thread).max(1);
    let partials = floats::output_on_device_of(&first, &[splits, size], Order::RowMajor)?;
    let grid = Grid::threads(partials.numel());
    // SAFETY: as above.
    unsafe {
        MODULE.launch_with_cost(
            "depthwise_weight_gradient",
            grid,
            cost,
            &[&partials, &first, &second, &params, &pixels, &pixels_per_thread, &partials.numel()],
        )?
    };
    floats::reinterpret(sum_rows(partials, splits, size)?, &shape, wanted.order())
}

/// The gradient of reflected padding: each element of `padded` is added to the input position that it
/// mirrors.
pub(super) fn fold_reflection(geometry: &Geometry, padded: &Array) -> Result<Array> {
    let out = floats::output_on_device_of(padded, &geometry.shape(Operand::Input), Order::ChannelsLast)?;
    let params = kernel_geometry(geometry)?;
    // SAFETY: both are dense and channels-last, and differ by the padding.
    unsafe {
        MODULE.launch(
            "fold_reflection",
            Grid::threads(out.numel()),
            &[&out, padded, &params, &out.numel()],
        )?
    };
    Ok(out)
}
