//! One filter per channel. There is no sum over channels to make a matrix of, so vectors run along them.

use super::{Geometry, Operand};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::cpu::sum_rows;
use crate::kernels::{floats, rows_per_task};

/// Output pixels whose share of the weight's gradient one task sums.
const TASK_PIXELS: usize = 256;
/// The vectors of channels that go through the taps together, so that they share each tap's bounds checks.
const BUNDLE: usize = 8;

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    match wanted {
        Operand::Weight => weight_gradient(geometry, given),
        Operand::Input | Operand::Output => activation(geometry, wanted, given, bias),
    }
}

/// The links of each pixel of one activation.
struct Neighbours {
    links: [Vec<Vec<[usize; 2]>>; 2],
    other_size: [usize; 2],
    kernel_width: usize,
    channels: usize,
}

impl Neighbours {
    fn new(geometry: &Geometry, activation: Operand) -> Self {
        let other = activation.others()[0];
        Self {
            links: geometry.axes.map(|axis| axis.links_by([activation, other, Operand::Weight])),
            other_size: geometry.axes.map(|axis| axis.len(other)),
            kernel_width: geometry.axes[1].kernel,
            channels: geometry.groups,
        }
    }

    /// Lists the offsets into the other activation and the weight for a pixel numbered through the batch.
    #[inline(always)]
    fn list(&self, pixel: usize, offsets: &mut Vec<[usize; 2]>) {
        let ([down, across], [height, width]) = (&self.links, self.other_size);
        let (line, x) = (pixel / across.len(), pixel % across.len());
        offsets.clear();
        for &[other_y, tap_y] in &down[line % down.len()] {
            let starts = [(line / down.len() * height + other_y) * width, tap_y * self.kernel_width];
            let offset =
                |link: &[usize; 2]| [0, 1].map(|which| (starts[which] + link[which]) * self.channels);
            offsets.extend(across[x].iter().map(offset));
        }
    }
}

type Bundle<S> = [Vector<S>; BUNDLE];

#[inline(always)]
fn bundle<S: Simd>(simd: S, values: &[f32], start: usize) -> Bundle<S> {
    let (mut vectors, values) = ([splat(simd, 0.0); BUNDLE], &values[start..start + BUNDLE * lanes(simd)]);
    for (vector, values) in vectors.iter_mut().zip(values.chunks_exact(lanes(simd))) {
        *vector = Vector::<S>::from_slice(simd, values);
    }
    vectors
}

#[inline(always)]
fn store_bundle<S: Simd>(simd: S, values: &mut [f32], start: usize, vectors: Bundle<S>) {
    let values = &mut values[start..start + BUNDLE * lanes(simd)];
    for (vector, values) in vectors.iter().zip(values.chunks_exact_mut(lanes(simd))) {
        vector.store_slice(values);
    }
}

#[inline(always)]
fn multiply_add<S: Simd>(_: S, a: Bundle<S>, b: Bundle<S>, mut sums: Bundle<S>) -> Bundle<S> {
    for (sum, (a, b)) in sums.iter_mut().zip(a.into_iter().zip(b)) {
        *sum = a.mul_add(b, *sum);
    }
    sums
}

fn activation(
    geometry: &Geometry,
    wanted: Operand,
    [x, weight]: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    let mut y = floats::output(&geometry.shape(wanted), wanted.order())?;
    let (neighbours, channels) = (Neighbours::new(geometry, wanted), geometry.groups);
    threads::for_each_chunk(y.floats_mut(), channels * rows_per_task(channels), |first, pixels| {
        let mut offsets = Vec::new();
        vectorized!(|simd| for (pixel, out) in (first / channels..).zip(pixels.chunks_mut(channels)) {
            neighbours.list(pixel, &mut offsets);
            let bundled = channels - channels % (BUNDLE * lanes(simd));
            for start in (0..bundled).step_by(BUNDLE * lanes(simd)) {
                let mut sums = match bias {
                    Some(bias) => bundle(simd, bias, start),
                    None => [splat(simd, 0.0); BUNDLE],
                };
                for &[at, tap] in &offsets {
                    sums = multiply_add(
                        simd,
                        bundle(simd, x, at + start),
                        bundle(simd, weight, tap + start),
                        sums,
                    );
                }
                store_bundle(simd, out, start, sums);
            }
            for start in (bundled..channels).step_by(lanes(simd)) {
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
    let (neighbours, channels) = (Neighbours::new(geometry, Operand::Output), geometry.groups);
    let shape = geometry.shape(Operand::Weight);
    let (size, tasks) = (shape.iter().product(), upstream.len().div_ceil(TASK_PIXELS * channels));
    let mut parts = floats::output(&[tasks, size], Order::RowMajor)?;
    let work = parts.floats_mut().chunks_mut(size).zip(upstream.chunks(TASK_PIXELS * channels)).enumerate();
    threads::for_each(work, |(task, (sums, upstream))| {
        let mut offsets = Vec::new();
        sums.fill(0.0);
        vectorized!(|simd| for (pixel, upstream) in (task * TASK_PIXELS..).zip(upstream.chunks(channels)) {
            neighbours.list(pixel, &mut offsets);
            let bundled = channels - channels % (BUNDLE * lanes(simd));
            for start in (0..bundled).step_by(BUNDLE * lanes(simd)) {
                let upstream = bundle(simd, upstream, start);
                for &[at, tap] in &offsets {
                    let sum = multiply_add(
                        simd,
                        bundle(simd, x, at + start),
                        upstream,
                        bundle(simd, sums, tap + start),
                    );
                    store_bundle(simd, sums, tap + start, sum);
                }
            }
            for &[at, tap] in &offsets {
                let sums = &mut sums[tap..][..channels];
                for start in (bundled..channels).step_by(lanes(simd)) {
                    let sum = load(simd, x, at + start)
                        .mul_add(load(simd, upstream, start), load(simd, sums, start));
                    store(simd, sums, start, sum);
                }
            }
        });
    });
    floats::reinterpret(sum_rows(parts, tasks, size)?, &shape, Operand::Weight.order())
}
