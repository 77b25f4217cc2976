//! Channels-last, with vectors along the channels. The backward kernels gather from the outputs that read
//! each input instead of scattering, so that no two tasks write the same element.

use super::{Axis, Pool};
use crate::device::simd::*;
use crate::device::{Array, DType, Order, threads};
use crate::error::Result;
use crate::kernels::copy::contiguous;
use crate::kernels::{floats, rows_per_task};

/// For each position of a result along one axis, the positions that it reads and their weights.
type Taps = Vec<Vec<(usize, f32)>>;

fn inputs_of_outputs(axis: Axis) -> Taps {
    let taps = |output| axis.taps(output).map(|(input, weight)| (input, weight as f32)).collect();
    (0..axis.output).map(taps).collect()
}

fn outputs_of_inputs(axis: Axis) -> Taps {
    let mut taps = vec![Vec::new(); axis.input];
    for (output, inputs) in inputs_of_outputs(axis).into_iter().enumerate() {
        inputs.into_iter().for_each(|(input, weight)| taps[input].push((output, weight)));
    }
    taps
}

/// Which pixels of the operand each pixel of a result reads. Build it after allocating the result: for an
/// absurd size that allocation returns an error, whereas these tables would abort.
struct Gather {
    taps: [Taps; 2],
    operand_shape: [usize; 4],
}

impl Gather {
    fn new(pool: &Pool, taps: fn(Axis) -> Taps, operand: &Array) -> Self {
        Self { taps: pool.axes.map(taps), operand_shape: operand.dims() }
    }

    fn row_len(&self) -> usize {
        self.taps[1].len() * self.operand_shape[1]
    }

    /// The elements of one task: whole rows of the result.
    fn task_len(&self) -> usize {
        self.row_len() * rows_per_task(self.row_len().max(self.operand_shape[3] * self.operand_shape[1]))
    }

    /// The result's pixels in order, from the row that begins at element `start`.
    #[inline(always)]
    fn pixels(&self, start: usize) -> impl Iterator<Item = Pixel<'_>> {
        let [vertical, horizontal] = &self.taps;
        let [_, channels, height, width] = self.operand_shape;
        (start / self.row_len()..).flat_map(move |line| {
            let image_start = line / vertical.len() * height * width * channels;
            let y = line % vertical.len();
            horizontal.iter().enumerate().map(move |(x, columns)| Pixel {
                index: y * horizontal.len() + x,
                image_start,
                rows: &vertical[y],
                columns,
            })
        })
    }
}

/// A pixel of the result, with the rows and columns of the operand that it reads.
struct Pixel<'a> {
    /// `y * width + x` in the result's plane.
    index: usize,
    /// The offset of its image in the operand.
    image_start: usize,
    rows: &'a [(usize, f32)],
    columns: &'a [(usize, f32)],
}

impl Pixel<'_> {
    /// The indices, in the operand's plane, of the pixels that this one reads.
    #[inline(always)]
    fn source_indices(&self, width: usize) -> impl Iterator<Item = usize> {
        self.rows.iter().flat_map(move |&(y, _)| self.columns.iter().map(move |&(x, _)| y * width + x))
    }
}

fn weighted_sums(pool: &Pool, taps: fn(Axis) -> Taps, x: &Array, shape: [usize; 4]) -> Result<Array> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let mut y = floats::output(&shape, Order::ChannelsLast)?;
    let gather = Gather::new(pool, taps, &x);
    let x = x.floats();
    let [_, channels, _, width] = gather.operand_shape;
    threads::for_each_chunk(y.floats_mut(), gather.task_len(), |start, y| {
        vectorized!(|simd| for (y, pixel) in y.chunks_mut(channels).zip(gather.pixels(start)) {
            for at in vector_starts(simd, channels) {
                let mut total = splat(simd, 0.0);
                for &(row, row_weight) in pixel.rows {
                    let line = pixel.image_start + row * width * channels + at;
                    let mut sum = splat(simd, 0.0);
                    for &(column, weight) in pixel.columns {
                        sum = load(simd, x, line + column * channels).mul_add(weight, sum);
                    }
                    total = sum.mul_add(row_weight, total);
                }
                store(simd, y, at, total);
            }
        });
    });
    Ok(y)
}

pub(super) fn average(pool: &Pool, x: &Array) -> Result<Array> {
    weighted_sums(pool, inputs_of_outputs, x, pool.output_shape(x))
}

pub(super) fn average_backward(pool: &Pool, upstream: &Array) -> Result<Array> {
    weighted_sums(pool, outputs_of_inputs, upstream, pool.input_shape(upstream))
}

pub(super) fn maximum(pool: &Pool, x: &Array) -> Result<[Array; 2]> {
    let shape = pool.output_shape(x);
    let x = floats::dense(x, Order::ChannelsLast)?;
    let mut y = floats::output(&shape, Order::ChannelsLast)?;
    let mut argmax = Array::empty(&shape, Order::ChannelsLast, DType::I64)?;
    let gather = Gather::new(pool, inputs_of_outputs, &x);
    let x = x.floats();
    let [_, channels, _, width] = gather.operand_shape;
    let task_len = gather.task_len();
    let work = y.floats_mut().chunks_mut(task_len).zip(argmax.host_mut::<i64>().chunks_mut(task_len));
    threads::for_each(work.enumerate(), |(task, (y, argmax))| {
        let results = y.chunks_mut(channels).zip(argmax.chunks_mut(channels));
        vectorized!(|_simd| for ((y, argmax), pixel) in results.zip(gather.pixels(task * task_len)) {
            for (tap, index) in pixel.source_indices(width).enumerate() {
                let values = &x[pixel.image_start + index * channels..];
                for ((best, best_index), &x) in y.iter_mut().zip(&mut *argmax).zip(values) {
                    let better = (tap == 0) | (x > *best) | x.is_nan();
                    (*best, *best_index) = if better { (x, index as i64) } else { (*best, *best_index) };
                }
            }
        });
    });
    Ok([y, argmax])
}

pub(super) fn maximum_backward(pool: &Pool, argmax: &Array, upstream: &Array) -> Result<Array> {
    let argmax = contiguous(argmax, Order::ChannelsLast)?;
    let upstream = floats::dense(upstream, Order::ChannelsLast)?;
    let mut dx = floats::output(&pool.input_shape(&upstream), Order::ChannelsLast)?;
    let gather = Gather::new(pool, outputs_of_inputs, &upstream);
    let upstream = upstream.floats();
    let argmax = argmax.host::<i64>();
    let [_, channels, _, width] = gather.operand_shape;
    threads::for_each_chunk(dx.floats_mut(), gather.task_len(), |start, dx| {
        dx.fill(0.0);
        vectorized!(|_simd| for (dx, pixel) in dx.chunks_mut(channels).zip(gather.pixels(start)) {
            for offset in pixel.source_indices(width).map(|index| pixel.image_start + index * channels) {
                for ((dx, &upstream), &best_index) in
                    dx.iter_mut().zip(&upstream[offset..]).zip(&argmax[offset..])
                {
                    *dx += if best_index == pixel.index as i64 { upstream } else { 0.0 };
                }
            }
        });
    });
    Ok(dx)
}
