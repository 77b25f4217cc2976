//! The forward pass and the weight gradient for an input of few channels that is mostly zeros, such as event
//! frames.
//!
//! The loops run over the input instead of the output. Each non-zero value is scattered along its
//! connections, with vectors along the output channels, and a zero costs only its comparison.

use super::connections::{OffsetTable, for_each_pair};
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
    let applies = geometry.groups == 1
        && geometry.in_channels <= MAX_IN_CHANNELS
        && geometry.out_channels.is_multiple_of(MAX_LANES);
    applies
        && (count(x, |value| value != 0.0) as f64) < MAX_DENSITY * x.len() as f64
        && count(other, |value| !value.is_finite()) == 0
}

fn count(values: &[f32], counts: impl Fn(f32) -> bool + Sync) -> usize {
    let count_in_task = |task: usize| {
        let values = &values[task * TASK_ELEMENTS..values.len().min((task + 1) * TASK_ELEMENTS)];
        vectorized!(|_simd| values.iter().map(|&value| u32::from(counts(value))).sum::<u32>() as usize)
    };
    threads::map(values.len().div_ceil(TASK_ELEMENTS), count_in_task).iter().sum()
}

/// Indices into the pairs of [`ScatterTable::offsets`].
const OUTPUT: usize = 0;
const WEIGHT: usize = 1;

/// The connections of every input position, as offsets.
struct ScatterTable {
    /// Into an output image, and into the weight.
    offsets: [OffsetTable; 2],
    ins: usize,
    outs: usize,
}

impl ScatterTable {
    fn new(geometry: &Geometry) -> Self {
        let ins = geometry.in_channels;
        let outs = geometry.out_channels;
        let horizontal = geometry.axes[1];
        let strides = [[horizontal.output * outs, horizontal.kernel * ins * outs], [outs, ins * outs]];
        let offsets = [0, 1].map(|axis| {
            let [output_stride, tap_stride] = strides[axis];
            let others = [(Operand::Output, output_stride), (Operand::Weight, tap_stride)];
            OffsetTable::new(geometry.axes[axis], Operand::Input, others)
        });
        Self { offsets, ins, outs }
    }

    /// The elements of one input image.
    fn image_len(&self) -> usize {
        self.offsets[0].positions() * self.offsets[1].positions() * self.ins
    }

    /// For each non-zero `value` of one input image and each of its connections, does `to += value * from`
    /// over all output channels. `TO` says whether `to` is the [`OUTPUT`] or the [`WEIGHT`]; `from` is the
    /// other.
    fn scatter<const TO: usize>(&self, image: &[f32], from: &[f32], to: &mut [f32]) {
        let [vertical, horizontal] = &self.offsets;
        vectorized!(|simd| for (y, line) in image.chunks(horizontal.positions() * self.ins).enumerate() {
            let rows = vertical.runs(y);
            for first in vector_starts(simd, line.len()) {
                let mut non_zeros = load(simd, line, first).simd_ne(0.0).to_bitmask();
                while non_zeros != 0 {
                    let at = first + non_zeros.trailing_zeros() as usize;
                    let value = splat(simd, line[at]);
                    let channel_offset = at % self.ins * self.outs;
                    for_each_pair(
                        rows,
                        horizontal.runs(at / self.ins),
                        #[inline(always)]
                        |mut offsets| {
                            offsets[WEIGHT] += channel_offset;
                            let from = from[offsets[1 - TO]..][..self.outs].chunks_exact(lanes(simd));
                            let to = to[offsets[TO]..][..self.outs].chunks_exact_mut(lanes(simd));
                            for (to, from) in to.zip(from) {
                                value.mul_add(load(simd, from, 0), load(simd, to, 0)).store_slice(to);
                            }
                        },
                    );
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

/// Each task gives a partial gradient, and those are added in order.
pub(super) fn weight_gradient(geometry: &Geometry, [x, upstream]: [&[f32]; 2]) -> Result<Array> {
    let table = ScatterTable::new(geometry);
    let shape = geometry.shape(Operand::Weight);
    let size: usize = shape.iter().product();
    let output_image_len = upstream.len() / geometry.batch;
    // Enough that the partial gradients are no larger than the operands.
    let task_images = size.div_ceil(output_image_len);
    let mut partials = floats::output(&[geometry.batch.div_ceil(task_images), size], Order::RowMajor)?;
    threads::for_each_chunk(partials.floats_mut(), size, |start, sums| {
        sums.fill(0.0);
        let images = x.chunks(table.image_len()).zip(upstream.chunks(output_image_len));
        for (x, upstream) in images.skip(start / size * task_images).take(task_images) {
            table.scatter::<WEIGHT>(x, upstream, sums);
        }
    });
    floats::reinterpret(sum_partials(&partials)?, &shape, Operand::Weight.order())
}
