use super::{Axis, Geometry, Operand, cuda_direct};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::cuda_gemm::{Form, Phase, Product, Side, Tier};
use crate::kernels::floats;

impl Geometry {
    /// The same for the convolution and for each of its gradients.
    pub(super) fn multiply_adds(&self) -> usize {
        let links: usize = self.axes.iter().map(|axis| axis.output * axis.kernel).product();
        self.batch * links * self.out_channels * (self.in_channels / self.groups)
    }
}

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    if wanted == Operand::Input && geometry.reflects() {
        return cuda_direct::fold_reflection(geometry, &convolve(&geometry.padded(), wanted, given, bias)?);
    }
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    if geometry.is_depthwise() {
        return cuda_direct::depthwise(geometry, wanted, given, bias.as_ref());
    }

    let (tier, groups) = (Tier::of(given[0]), geometry.groups);
    let [a, b] = [0, 1].map(|which| prepare(tier, given[which], wanted.others()[which], groups));
    let (a, b) = (a?, b?);
    let [channels, b_channels] = [&a, &b].map(|x| x.shape()[4]);
    let (ins, outs) = (geometry.in_channels / groups, geometry.out_channels / groups);
    let ([down, across], b_line) = (geometry.axes, groups * b_channels);
    let forward = Product {
        form: Form::Forward,
        tier,
        multiply_adds: geometry.multiply_adds(),
        a: &a,
        b: &b,
        bias: bias.as_ref(),
        phases: vec![Phase { sides: geometry.axes.map(forward_side), b_offset: 0, c_offset: 0 }],
        images: geometry.batch,
        reflect: geometry.reflects(),
        channels,
        columns: outs,
        most_rows: down.kernel * across.kernel * channels,
        b_lines: b.shape()[..3].iter().product(),
        instances: groups,
        instance_strides: [channels, b_channels, outs],
        line_strides: [groups * channels, b_line, geometry.out_channels],
        b_tap_strides: [0; 2],
        c_strides: [0; 2],
    };
    let mut shape = geometry.shape(wanted);
    let product = match wanted {
        Operand::Output => forward,
        Operand::Weight => {
            shape[1] = channels;
            Product { form: Form::WeightGradient, ..forward }
        }
        Operand::Input => {
            let (pixel, tap) = (geometry.in_channels, b.shape()[2] * b_line);
            let (line, tap_line) = (across.input * pixel, across.kernel * tap);
            let acrosses = phases(across);
            let pairs = phases(down).into_iter().flat_map(|y| acrosses.iter().map(move |&x| (y, x)));
            let phase = |(y, x): (AxisPhase, AxisPhase)| Phase {
                sides: [y.side, x.side],
                b_offset: y.first_tap * tap_line + x.first_tap * tap,
                c_offset: y.first_input * line + x.first_input * pixel,
            };
            Product {
                form: Form::DataGradient,
                phases: pairs.map(phase).collect(),
                columns: ins,
                instance_strides: [channels, b_channels, ins],
                line_strides: [groups * channels, b_line, across.stride.min(across.input) * pixel],
                b_tap_strides: [
                    tap_step(down).min(down.kernel) * tap_line,
                    tap_step(across).min(across.kernel) * tap,
                ],
                c_strides: [down.input * line, down.stride.min(down.input) * line],
                ..forward
            }
        }
    };
    // SAFETY: the strides are those of the dense, prepared operands, and of C in its order.
    let c = unsafe { product.run(&shape, wanted.order())? };
    Ok(c.view(c.layout().narrow(1, 0, geometry.shape(wanted)[1])))
}

/// An activation as `[batch, y, x, group, channel]`, or the weight as `[y, x, in, group, out]`, with the
/// channels in whole chunks.
fn prepare(tier: Tier, x: &Array, operand: Operand, groups: usize) -> Result<Array> {
    let layout = x.layout().permute(&operand.order().axes(4));
    let grouped = layout.reshape(&[&layout.shape[..3], &[groups, layout.shape[3] / groups]].concat());
    let x = x.view(grouped.expect("an axis can always be split"));
    tier.prepare_dense(&x, if operand == Operand::Weight { &[2, 4] } else { &[4] })
}

fn forward_side(axis: Axis) -> Side {
    let (origin, step) = (-(axis.padding as isize), axis.dilation as isize);
    Side { pixels: axis.output, taps: axis.kernel, source: axis.input, origin, stride: axis.stride, step }
}

/// The inputs that are a whole number of strides from `first_input`, and the taps that reach them.
#[derive(Clone, Copy)]
struct AxisPhase {
    side: Side,
    first_input: usize,
    first_tap: usize,
}

/// From one tap of a phase to the next: the fewest taps that span whole strides.
fn tap_step(axis: Axis) -> usize {
    (1..axis.stride).find(|taps| (taps * axis.dilation).is_multiple_of(axis.stride)).unwrap_or(axis.stride)
}

fn phases(axis: Axis) -> Vec<AxisPhase> {
    let (stride, tap_step) = (axis.stride as isize, tap_step(axis));
    let phase = |first_input: usize| {
        let ahead = |tap: usize| (first_input + axis.padding) as isize - (tap * axis.dilation) as isize;
        let first_tap = (0..axis.kernel).find(|&tap| ahead(tap) % stride == 0);
        let side = Side {
            pixels: (axis.input - first_input).div_ceil(axis.stride),
            taps: first_tap.map_or(0, |first| (axis.kernel - first).div_ceil(tap_step)),
            source: axis.output,
            origin: first_tap.map_or(0, |first| ahead(first) / stride),
            stride: 1,
            step: -((tap_step * axis.dilation) as isize) / stride,
        };
        AxisPhase { side, first_input, first_tap: first_tap.unwrap_or(0) }
    };
    (0..axis.stride.min(axis.input)).map(phase).collect()
}
