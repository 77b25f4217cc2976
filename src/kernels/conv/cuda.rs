//! A convolution on a GPU. The depthwise kind has direct kernels, and all others are described here as an
//! implicit GEMM, which `cuda_gemm/` runs.

use super::{Axis, Geometry, Operand, cuda_direct};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::cuda_gemm::{MathMode, Operator, PatchAxis, Phase, Problem};
use crate::kernels::floats;

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    // The data gradient's kernels know zero padding only. Compute that of the padded input, and fold its
    // borders in.
    if wanted == Operand::Input && geometry.reflects() {
        let padded_gradient = convolve(&geometry.padded(), wanted, given, bias)?;
        return cuda_direct::fold_reflection(geometry, &padded_gradient);
    }
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    match geometry.is_depthwise() {
        true => cuda_direct::depthwise(geometry, wanted, given, bias.as_ref()),
        false => implicit_gemm(geometry, wanted, given, bias.as_ref()),
    }
}

/// The two given operands are the GEMM's A and B, and the groups are its batch.
fn implicit_gemm(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let math = MathMode::of(given[0]);
    let groups = geometry.groups;
    let a = prepare(math, given[0], wanted.others()[0], groups)?;
    let b = prepare(math, given[1], wanted.others()[1], groups)?;
    // Of one group, and padded to whole chunks.
    let a_channels = a.shape()[4];
    let b_channels = b.shape()[4];
    let [_, outs] = geometry.channels_per_group();
    let [vertical, horizontal] = geometry.axes;
    let fprop = Problem {
        operator: Operator::Fprop,
        math,
        multiply_adds: geometry.multiply_adds(),
        a: &a,
        b: &b,
        bias,
        phases: vec![Phase { axes: geometry.axes.map(fprop_axis), b_offset: 0, c_offset: 0 }],
        images: geometry.batch,
        reflect: geometry.reflects(),
        channels: a_channels,
        columns: outs,
        wgrad_rows: vertical.kernel * horizontal.kernel * a_channels,
        b_rows: b.shape()[..3].iter().product(),
        batch: groups,
        batch_strides: [a_channels, b_channels, outs],
        lda: groups * a_channels,
        ldb: groups * b_channels,
        ldc: geometry.out_channels,
        b_tap_strides: [0; 2],
        c_strides: [0; 2],
    };
    let mut shape = geometry.shape(wanted);
    let problem = match wanted {
        Operand::Output => fprop,
        Operand::Input => dgrad(geometry, fprop),
        // It reads the same patches of the input as the forward pass. So it has rows for the padded channels
        // too, which the view below leaves out.
        Operand::Weight => {
            shape[1] = a_channels;
            Problem { operator: Operator::Wgrad, ..fprop }
        }
    };
    // SAFETY: the strides are those of the dense, prepared operands, and of C in its order.
    let c = unsafe { problem.run(&shape, wanted.order())? };
    Ok(c.view(c.layout().narrow(1, 0, geometry.shape(wanted)[1])))
}

/// An activation as `[batch, y, x, group, channel]`, or the weight as `[y, x, in, group, out]`, in the dtype
/// that the kernels read, and with the channels padded to whole chunks.
fn prepare(math: MathMode, x: &Array, operand: Operand, groups: usize) -> Result<Array> {
    let layout = x.layout().permute(&operand.order().axes(4));
    let grouped = layout.reshape(&[&layout.shape[..3], &[groups, layout.shape[3] / groups]].concat());
    let x = x.view(grouped.expect("an axis can always be split"));
    math.prepare_dense(&x, if operand == Operand::Weight { &[2, 4] } else { &[4] })
}

fn fprop_axis(axis: Axis) -> PatchAxis {
    PatchAxis {
        pixels: axis.output,
        taps: axis.kernel,
        source_len: axis.input,
        origin: -(axis.padding as isize),
        stride: axis.stride,
        dilation: axis.dilation as isize,
    }
}

/// The data gradient, with the operands and the shared settings of `base`.
///
/// Input positions that are equal modulo the stride are reached by the same taps. So each such phase is a
/// convolution of the output's gradient at stride 1 with those taps, which writes every `stride`th pixel of
/// C.
fn dgrad<'a>(geometry: &Geometry, base: Problem<'a>) -> Problem<'a> {
    let [vertical, horizontal] = geometry.axes;
    let [ins, _] = geometry.channels_per_group();
    // The strides along x and y: of C, from pixel to pixel, and of B, from tap to tap.
    let c_x = geometry.in_channels;
    let c_y = horizontal.input * c_x;
    let b_x = base.b.shape()[2] * base.ldb;
    let b_y = horizontal.kernel * b_x;

    let [y_phases, x_phases] = geometry.axes.map(dgrad_phases);
    let phase = |y: &AxisPhase, x: &AxisPhase| Phase {
        axes: [y.patches, x.patches],
        b_offset: y.first_tap * b_y + x.first_tap * b_x,
        c_offset: y.first_input * c_y + x.first_input * c_x,
    };
    let phases = y_phases.iter().flat_map(|y| x_phases.iter().map(move |x| phase(y, x))).collect();
    let [a_batch_stride, b_batch_stride, _] = base.batch_strides;
    // A step beyond the end of its axis is never taken. Each `min` keeps such a step from overflowing an
    // `int`.
    Problem {
        operator: Operator::Dgrad,
        phases,
        columns: ins,
        batch_strides: [a_batch_stride, b_batch_stride, ins],
        ldc: horizontal.stride.min(horizontal.input) * c_x,
        b_tap_strides: [
            vertical.tap_step().min(vertical.kernel) * b_y,
            horizontal.tap_step().min(horizontal.kernel) * b_x,
        ],
        c_strides: [vertical.input * c_y, vertical.stride.min(vertical.input) * c_y],
        ..base
    }
}

/// One phase along one axis: the input positions `first_input + i * stride`, and the taps
/// `first_tap + j * tap_step` that reach them.
struct AxisPhase {
    patches: PatchAxis,
    first_input: usize,
    first_tap: usize,
}

fn dgrad_phases(axis: Axis) -> Vec<AxisPhase> {
    let stride = axis.stride as isize;
    let tap_step = axis.tap_step();
    let phase = |first_input: usize| {
        // Where a window must start, in the padded input, to read `first_input` through this tap. Windows
        // start at multiples of the stride.
        let window_start =
            |tap: usize| (first_input + axis.padding) as isize - (tap * axis.dilation) as isize;
        let first_tap = (0..axis.kernel).find(|&tap| window_start(tap) % stride == 0);
        let patches = PatchAxis {
            pixels: (axis.input - first_input).div_ceil(axis.stride),
            taps: first_tap.map_or(0, |first| (axis.kernel - first).div_ceil(tap_step)),
            source_len: axis.output,
            origin: first_tap.map_or(0, |first| window_start(first) / stride),
            stride: 1,
            dilation: -((tap_step * axis.dilation) as isize) / stride,
        };
        AxisPhase { patches, first_input, first_tap: first_tap.unwrap_or(0) }
    };
    (0..axis.stride.min(axis.input)).map(phase).collect()
}
