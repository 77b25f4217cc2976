//! Launching `direct.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Axis, Geometry, Operand};
use crate::device::cuda::{Cost, Divisor, Grid, Module, Plain, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::cuda::sum_rows;

static MODULE: Module = Module(include_str!("direct.ptx"));

/// The pixels that one thread sums for a weight's gradient.
const CHAIN: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelAxis {
    input_output_kernel_stride: [Divisor; 4],
    padding: i32,
    dilation: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelGeometry {
    axes: [KernelAxis; 2],
    channels: Divisor,
    reflect: i32,
}

fn for_kernel(geometry: &Geometry) -> Result<Plain<KernelGeometry>> {
    let axis = |axis: Axis| -> Result<_> {
        // Reflection works with twice a position.
        int(2 * (axis.input + axis.padding))?;
        let [input, output, kernel, stride] =
            [axis.input, axis.output, axis.kernel, axis.stride].map(Divisor::new);
        let input_output_kernel_stride = [input?, output?, kernel?, stride?];
        Ok(KernelAxis {
            input_output_kernel_stride,
            padding: int(axis.padding)?,
            dilation: int(axis.dilation)?,
        })
    };
    let (axes, channels) =
        ([axis(geometry.axes[0])?, axis(geometry.axes[1])?], Divisor::new(geometry.in_channels)?);
    Ok(Plain(KernelGeometry { axes, channels, reflect: geometry.reflects().into() }))
}

pub(super) fn depthwise(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let [first, second] = [0, 1].map(|which| floats::dense(given[which], wanted.others()[which].order()));
    let (first, second, shape, layout) = (first?, second?, geometry.shape(wanted), for_kernel(geometry)?);
    let size: usize = shape.iter().product();
    let cost = Cost::multiply_adds(geometry.multiply_adds());
    if wanted != Operand::Weight {
        let (out, transposed) =
            (floats::output_beside(&first, &shape, wanted.order())?, wanted == Operand::Input);
        // SAFETY: all are dense in their orders, with the geometry's shapes.
        unsafe {
            MODULE.launch_with_cost(
                "depthwise",
                Grid::threads(size),
                cost,
                &[&out, &first, &second, &bias, &layout, &transposed, &size],
            )?
        };
        return Ok(out);
    }
    let pixels = second.numel() / geometry.groups;
    let count = pixels.div_ceil(CHAIN).max(1);
    let parts = floats::output_beside(&first, &[count, size], Order::RowMajor)?;
    let grid = Grid::threads(parts.numel());
    // SAFETY: as above.
    unsafe {
        MODULE.launch_with_cost(
            "depthwise_weight_gradient",
            grid,
            cost,
            &[&parts, &first, &second, &layout, &pixels, &CHAIN, &parts.numel()],
        )?
    };
    floats::reinterpret(sum_rows(parts, count, size)?, &shape, wanted.order())
}

/// The input's gradient from that of the input with its reflected padding.
pub(super) fn fold_reflection(geometry: &Geometry, padded: &Array) -> Result<Array> {
    let out = floats::output_beside(padded, &geometry.shape(Operand::Input), Order::ChannelsLast)?;
    let layout = for_kernel(geometry)?;
    // SAFETY: both are dense and channels-last, and differ by the padding.
    unsafe {
        MODULE.launch(
            "fold_reflection",
            Grid::threads(out.numel()),
            &[&out, padded, &layout, &out.numel()],
        )?
    };
    Ok(out)
}
