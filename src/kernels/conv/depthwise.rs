//! Depthwise convolution: one filter per channel. Without a sum over channels there is no GEMM, so this is a
//! direct convolution, with vectors along the channels.

use super::connections::{OffsetTable, for_each_pair};
use super::{Geometry, Operand};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::cpu::sum_rows;
use crate::kernels::{floats, rows_per_task};

/// Output pixels whose share of the weight's gradient one task sums.
const TASK_PIXELS: usize = 256;
/// The channel loop is unrolled by this many vectors, which share each tap's bounds checks.
const UNROLL: usize = 8;

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    match wanted {
        Operand::Weight => weight_gradient(geometry, given),
        Operand::Input | Operand::Output => fprop_or_dgrad(geometry, wanted, given, bias),
    }
}

/// The connections of each pixel of one activation.
struct GatherTable {
    /// Into an image of the other activation, and into the weight.
    offsets: [OffsetTable; 2],
    /// The elements of such an image.
    other_image_len: usize,
}

impl GatherTable {
    fn new(geometry: &Geometry, activation: Operand) -> Self {
        let other = activation.others()[0];
        let [vertical, horizontal] = geometry.axes;
        let channels = geometry.groups;
        let line_len = |operand| horizontal.len(operand) * channels;
        let others = [other, Operand::Weight];
        let offsets = [
            OffsetTable::new(vertical, activation, others.map(|operand| (operand, line_len(operand)))),
            OffsetTable::new(horizontal, activation, others.map(|operand| (operand, channels))),
        ];
        Self { offsets, other_image_len: vertical.len(other) * line_len(other) }
    }

    /// Sets `offsets` to `[offset in the other activation, offset in the weight]` for each connection of a
    /// pixel. Pixels are numbered through the whole batch.
    #[inline(always)]
    fn list_offsets(&self, pixel: usize, offsets: &mut Vec<[usize; 2]>) {
        let [vertical, horizontal] = &self.offsets;
        let line = pixel / horizontal.positions();
        let image_start = line / vertical.positions() * self.other_image_len;
        let rows = vertical.runs(line % vertical.positions());
        let columns = horizontal.runs(pixel % horizontal.positions());
        offsets.clear();
        for_each_pair(rows, columns, |[at, tap]| offsets.push([image_start + at, tap]));
    }
}

type Unrolled<S> = [Vector<S>; UNROLL];

#[inline(always)]
fn load_unrolled<S: Simd>(simd: S, values: &[f32], start: usize) -> Unrolled<S> {
    let mut vectors = [splat(simd, 0.0); UNROLL];
    let values = &values[start..start + UNROLL * lanes(simd)];
    for (vector, values) in vectors.iter_mut().zip(values.chunks_exact(lanes(simd))) {
        *vector = Vector::<S>::from_slice(simd, values);
    }
    vectors
}

#[inline(always)]
fn store_unrolled<S: Simd>(simd: S, values: &mut [f32], start: usize, vectors: Unrolled<S>) {
    let values = &mut values[start..start + UNROLL * lanes(simd)];
    for (vector, values) in vectors.iter().zip(values.chunks_exact_mut(lanes(simd))) {
        vector.store_slice(values);
    }
}

#[inline(always)]
fn multiply_add<S: Simd>(_: S, a: Unrolled<S>, b: Unrolled<S>, mut sums: Unrolled<S>) -> Unrolled<S> {
    for (sum, (a, b)) in sums.iter_mut().zip(a.into_iter().zip(b)) {
        *sum = a.mul_add(b, *sum);
    }
    sums
}

/// The output from the input, or the data gradient from the output's: `x` is whichever is given.
fn fprop_or_dgrad(
    geometry: &Geometry,
    wanted: Operand,
    [x, weight]: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    let mut y = floats::output(&geometry.shape(wanted), wanted.order())?;
    let table = GatherTable::new(geometry, wanted);
    let channels = geometry.groups;
    threads::for_each_chunk(y.floats_mut(), channels * rows_per_task(channels), |first, pixels| {
        let mut offsets = Vec::new();
        vectorized!(|simd| for (pixel, out) in (first / channels..).zip(pixels.chunks_mut(channels)) {
            table.list_offsets(pixel, &mut offsets);
            let unrolled_end = channels - channels % (UNROLL * lanes(simd));
            for start in (0..unrolled_end).step_by(UNROLL * lanes(simd)) {
                let mut sums = match bias {
                    Some(bias) => load_unrolled(simd, bias, start),
                    None => [splat(simd, 0.0); UNROLL],
                };
                for &[at, tap] in &offsets {
                    let values = load_unrolled(simd, x, at + start);
                    let weights = load_unrolled(simd, weight, tap + start);
                    sums = multiply_add(simd, values, weights, sums);
                }
                store_unrolled(simd, out, start, sums);
            }
            for start in (unrolled_end..channels).step_by(lanes(simd)) {
                let mut sum = match bias {
                    Some(bias) => load(simd, bias, start),
                    None => splat(simd, 0.0),
                };
                for &[at, tap] in &offsets {
                    sum = load(simd, x, at + start).mul_add(load(simd, weight, tap + start), sum);
                }
                store(simd, out, start, sum);
            }
        });
    });
    Ok(y)
}

fn weight_gradient(geometry: &Geometry, [x, upstream]: [&[f32]; 2]) -> Result<Array> {
    let table = GatherTable::new(geometry, Operand::Output);
    let channels = geometry.groups;
    let shape = geometry.shape(Operand::Weight);
    let size: usize = shape.iter().product();
    // With at least a pixel for each tap, the partial gradients are no larger than the operands.
    let task_pixels = TASK_PIXELS.max(size / channels);
    let tasks = upstream.len().div_ceil(task_pixels * channels);
    let mut partials = floats::output(&[tasks, size], Order::RowMajor)?;
    let work =
        partials.floats_mut().chunks_mut(size).zip(upstream.chunks(task_pixels * channels)).enumerate();
    threads::for_each(work, |(task, (sums, upstream))| {
        let mut offsets = Vec::new();
        sums.fill(0.0);
        vectorized!(|simd| for (pixel, upstream) in (task * task_pixels..).zip(upstream.chunks(channels)) {
            table.list_offsets(pixel, &mut offsets);
            let unrolled_end = channels - channels % (UNROLL * lanes(simd));
            for start in (0..unrolled_end).step_by(UNROLL * lanes(simd)) {
                let upstream = load_unrolled(simd, upstream, start);
                for &[at, tap] in &offsets {
                    let values = load_unrolled(simd, x, at + start);
                    let sum = multiply_add(simd, values, upstream, load_unrolled(simd, sums, tap + start));
                    store_unrolled(simd, sums, tap + start, sum);
                }
            }
            for &[at, tap] in &offsets {
                let sums = &mut sums[tap..][..channels];
                for start in (unrolled_end..channels).step_by(lanes(simd)) {
                    let sum = load(simd, x, at + start)
                        .mul_add(load(simd, upstream, start), load(simd, sums, start));
                    store(simd, sums, start, sum);
                }
            }
        });
    });
    floats::reinterpret(sum_rows(partials, tasks, size)?, &shape, Operand::Weight.order())
}
