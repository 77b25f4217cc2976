//! The forward pass and the weight gradient for an input of few channels that is mostly zeros, such as event
//! frames.
//!
//! The loops run over the input instead of the output. Each non-zero value is scattered along its
//! connections, with vectors along the output channels, and a zero costs only its comparison. So a zero times
//! an infinite weight or gradient adds nothing here, where the other algorithms give NaN.

use super::{Geometry, Operand};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::sum_partials;
use crate::kernels::{TASK_ELEMENTS, floats};

const MAX_IN_CHANNELS: usize = 8;
/// The share of non-zero values below which this is the faster way. A multiply-add here loads and stores its
/// accumulator, and costs about five of the GEMM's.
const MAX_DENSITY: f64 = 0.15;

/// Whether this algorithm applies and `x`, the input of the whole batch, is sparse enough. The `other` operand must
/// be finite, since a zero that is skipped would have made a NaN of it. Both are read only if the geometry fits.
pub(super) fn is_profitable(geometry: &Geometry, [x, other]: [&[f32]; 2]) -> bool {
    let count = |task: usize| {
        let values = &x[task * TASK_ELEMENTS..x.len().min((task + 1) * TASK_ELEMENTS)];
        vectorized!(|_simd| values.iter().map(|&value| u32::from(value != 0.0)).sum::<u32>() as usize)
    };
    let applies = geometry.groups == 1
        && geometry.in_channels <= MAX_IN_CHANNELS
        && geometry.out_channels.is_multiple_of(MAX_LANES);
    if !applies {
        return false;
    }
    let non_zeros: usize = threads::map(x.len().div_ceil(TASK_ELEMENTS), count).iter().sum();
    (non_zeros as f64) < MAX_DENSITY * x.len() as f64 && is_finite(other)
}

fn is_finite(values: &[f32]) -> bool {
    let check = |task: usize| {
        let values = &values[task * TASK_ELEMENTS..values.len().min((task + 1) * TASK_ELEMENTS)];
        // Without a short circuit, so that it vectorises.
        vectorized!(|_simd| values.iter().fold(true, |all, value| all & value.is_finite()))
    };
    !threads::map(values.len().div_ceil(TASK_ELEMENTS), check).contains(&false)
}

/// Indices into the pairs of [`ScatterTable::offsets`].
const OUTPUT: usize = 0;
const WEIGHT: usize = 1;

/// The connections of every input position, as offsets.
struct ScatterTable {
    /// For each axis and each input position on it, a list of
    /// `[offset in an output image, offset in the weight]`.
    offsets: [Vec<Vec<[usize; 2]>>; 2],
    ins: usize,
    outs: usize,
}

impl ScatterTable {
    fn new(geometry: &Geometry) -> Self {
        let ins = geometry.in_channels;
        let outs = geometry.out_channels;
        let horizontal = geometry.axes[1];
        let strides = [[horizontal.output * outs, horizontal.kernel * ins * outs], [outs, ins * outs]];
        let mut offsets =
            geometry.axes.map(|axis| axis.connections_by([Operand::Input, Operand::Output, Operand::Weight]));
        for (lists, [output_stride, tap_stride]) in offsets.iter_mut().zip(strides) {
            for [output, tap] in lists.iter_mut().flatten() {
                *output *= output_stride;
                *tap *= tap_stride;
            }
        }
        Self { offsets, ins, outs }
    }

    /// The elements of one input image.
    fn image_len(&self) -> usize {
        self.offsets[0].len() * self.offsets[1].len() * self.ins
    }

    /// For each non-zero `value` of one input image and each of its connections, does `to += value * from`
    /// over all output channels. `TO` says whether `to` is the [`OUTPUT`] or the [`WEIGHT`]; `from` is the
    /// other.
    fn scatter<const TO: usize>(&self, image: &[f32], from: &[f32], to: &mut [f32]) {
        let [vertical, horizontal] = &self.offsets;
        vectorized!(|simd| for (line, vertical) in image.chunks(horizontal.len() * self.ins).zip(vertical) {
            for first in vector_starts(simd, line.len()) {
                let mut non_zeros = load(simd, line, first).simd_ne(0.0).to_bitmask();
                while non_zeros != 0 {
                    let at = first + non_zeros.trailing_zeros() as usize;
                    let value = splat(simd, line[at]);
                    let channel_offset = at % self.ins * self.outs;
                    let horizontal = &horizontal[at / self.ins];
                    for row in vertical {
                        for column in horizontal {
                            let offsets =
                                [row[OUTPUT] + column[OUTPUT], row[WEIGHT] + column[WEIGHT] + channel_offset];
                            let from = &from[offsets[1 - TO]..][..self.outs];
                            let to = &mut to[offsets[TO]..][..self.outs];
                            for (to, from) in
                                to.chunks_exact_mut(lanes(simd)).zip(from.chunks_exact(lanes(simd)))
                            {
                                value.mul_add(load(simd, from, 0), load(simd, to, 0)).store_slice(to);
                            }
                        }
                    }
                    non_zeros &= non_zeros - 1;
                }
            }
        });
    }
}

pub(super) fn forward(geometry: &Geometry, [x, weight]: [&[f32]; 2], bias: Option<&[f32]>) -> Result<Array> {
    let mut y = floats::output(&geometry.shape(Operand::Output), Order::ChannelsLast)?;
    let table = ScatterTable::new(geometry);
    let output_image_len = y.numel() / geometry.batch;
    let bias_pixel = bias.map_or_else(|| vec![0.0; table.outs], <[f32]>::to_vec);
    let bias_line = bias_pixel.repeat(geometry.axes[1].output);
    let images = y.floats_mut().chunks_mut(output_image_len).zip(x.chunks(table.image_len()));
    threads::for_each(images, |(y, x)| {
        y.chunks_mut(bias_line.len()).for_each(|line| line.copy_from_slice(&bias_line));
        table.scatter::<OUTPUT>(x, weight, y);
    });
    Ok(y)
}

/// Each image gives a partial gradient, and those are added in order.
pub(super) fn weight_gradient(geometry: &Geometry, [x, upstream]: [&[f32]; 2]) -> Result<Array> {
    let table = ScatterTable::new(geometry);
    let shape = geometry.shape(Operand::Weight);
    let size = shape.iter().product();
    let mut partials = floats::output(&[geometry.batch, size], Order::RowMajor)?;
    let images = x.chunks(table.image_len()).zip(upstream.chunks(upstream.len() / geometry.batch));
    threads::for_each(partials.floats_mut().chunks_mut(size).zip(images), |(sums, (x, upstream))| {
        sums.fill(0.0);
        table.scatter::<WEIGHT>(x, upstream, sums);
    });
    floats::reinterpret(sum_partials(&partials)?, &shape, Operand::Weight.order())
}
