//! Channels-last, with vectors along the channels. The backward kernels gather from the outputs that read
//! each input instead of scattering, so that no two tasks write the same element.

use std::borrow::Cow;
use std::ops::Range;

use super::Pool;
use super::taps::{AxisTaps, Direction, MAX_POSITIONS, Taps};
use crate::device::simd::*;
use crate::device::{Array, DType, Order, threads};
use crate::error::Result;
use crate::kernels::copy::contiguous;
use crate::kernels::{floats, rows_per_task};

/// Which pixels of the operand each pixel of a result reads.
struct Gather {
    taps: [AxisTaps; 2],
    operand_shape: [usize; 4],
}

impl Gather {
    fn new(pool: &Pool, direction: Direction, operand: &Array) -> Self {
        Self { taps: pool.axes.map(|axis| AxisTaps::new(axis, direction)), operand_shape: operand.dims() }
    }

    /// The elements of one task: whole rows of the result, unless those are very long.
    fn task_len(&self) -> usize {
        let [_, channels, _, operand_width] = self.operand_shape;
        let width = self.taps[1].len.min(MAX_POSITIONS);
        width * channels * rows_per_task(width.max(operand_width) * channels)
    }

    /// The rows of the result, or parts of rows, that make up `len` elements from `start`.
    fn strips(&self, start: usize, len: usize) -> impl Iterator<Item = Strip<'_>> {
        let [vertical, horizontal] = &self.taps;
        let [_, channels, operand_height, operand_width] = self.operand_shape;
        let width = horizontal.len;
        let pixels = start / channels..(start + len) / channels;
        (pixels.start / width..pixels.end.div_ceil(width)).map(move |line| {
            let y = line % vertical.len;
            let columns = pixels.start.saturating_sub(line * width)..width.min(pixels.end - line * width);
            let offset = |x: usize| (line * width + x) * channels - start;
            Strip {
                elements: offset(columns.start)..offset(columns.end),
                image_start: line / vertical.len * operand_height * operand_width * channels,
                taps: [vertical.covering(y..y + 1), horizontal.covering(columns.clone())],
                y,
                columns,
            }
        })
    }
}

/// Neighbouring pixels of one row of the result.
struct Strip<'a> {
    /// Within the task.
    elements: Range<usize>,
    /// The offset of its image in the operand.
    image_start: usize,
    taps: [Cow<'a, Taps>; 2],
    y: usize,
    columns: Range<usize>,
}

impl Strip<'_> {
    /// The indices `y * width + x`, in the operand's plane, of the pixels that the one at `column` reads.
    #[inline(always)]
    fn source_indices(&self, column: usize, width: usize) -> impl Iterator<Item = usize> {
        let (top, rows) = self.taps[0].of(self.y);
        let (left, columns) = self.taps[1].of(column);
        (top..top + rows.len()).flat_map(move |y| y * width + left..y * width + left + columns.len())
    }
}

fn weighted_sums(pool: &Pool, direction: Direction, x: &Array, shape: [usize; 4]) -> Result<Array> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let mut y = floats::output(&shape, Order::ChannelsLast)?;
    let gather = Gather::new(pool, direction, &x);
    let x = x.floats();
    let [_, channels, _, width] = gather.operand_shape;
    threads::for_each_chunk(y.floats_mut(), gather.task_len(), |start, y| {
        vectorized!(|simd| for strip in gather.strips(start, y.len()) {
            let (top, row_weights) = strip.taps[0].of(strip.y);
            let horizontal = &*strip.taps[1];
            for (y, column) in y[strip.elements].chunks_mut(channels).zip(strip.columns) {
                let (left, column_weights) = horizontal.of(column);
                for at in vector_starts(simd, channels) {
                    let mut total = splat(simd, 0.0);
                    for (row, &row_weight) in (top..).zip(row_weights) {
                        let line = strip.image_start + row * width * channels + at;
                        let mut sum = splat(simd, 0.0);
                        for (column, &weight) in (left..).zip(column_weights) {
                            sum = load(simd, x, line + column * channels).mul_add(weight, sum);
                        }
                        total = sum.mul_add(row_weight, total);
                    }
                    store(simd, y, at, total);
                }
            }
        });
    });
    Ok(y)
}

pub(super) fn average(pool: &Pool, x: &Array) -> Result<Array> {
    weighted_sums(pool, Direction::Forward, x, pool.output_shape(x))
}

pub(super) fn average_backward(pool: &Pool, upstream: &Array) -> Result<Array> {
    weighted_sums(pool, Direction::Backward, upstream, pool.input_shape(upstream))
}

pub(super) fn maximum(pool: &Pool, x: &Array) -> Result<[Array; 2]> {
    let shape = pool.output_shape(x);
    let x = floats::dense(x, Order::ChannelsLast)?;
    let mut y = floats::output(&shape, Order::ChannelsLast)?;
    let mut argmax = Array::empty(&shape, Order::ChannelsLast, DType::I64)?;
    let gather = Gather::new(pool, Direction::Forward, &x);
    let x = x.floats();
    let [_, channels, _, width] = gather.operand_shape;
    let task_len = gather.task_len();
    let work = y.floats_mut().chunks_mut(task_len).zip(argmax.host_mut::<i64>().chunks_mut(task_len));
    threads::for_each(work.enumerate(), |(task, (y, argmax))| {
        vectorized!(|_simd| for strip in gather.strips(task * task_len, y.len()) {
            let maxima = y[strip.elements.clone()].chunks_mut(channels);
            let places = argmax[strip.elements.clone()].chunks_mut(channels);
            for ((y, argmax), column) in maxima.zip(places).zip(strip.columns.clone()) {
                for (tap, index) in strip.source_indices(column, width).enumerate() {
                    let values = &x[strip.image_start + index * channels..];
                    for ((best, best_index), &x) in y.iter_mut().zip(&mut *argmax).zip(values) {
                        let better = (tap == 0) | (x > *best) | x.is_nan();
                        (*best, *best_index) = if better { (x, index as i64) } else { (*best, *best_index) };
                    }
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
    let gather = Gather::new(pool, Direction::Backward, &upstream);
    let upstream = upstream.floats();
    let argmax = argmax.host::<i64>();
    let [_, channels, _, width] = gather.operand_shape;
    threads::for_each_chunk(dx.floats_mut(), gather.task_len(), |start, dx| {
        dx.fill(0.0);
        vectorized!(|_simd| for strip in gather.strips(start, dx.len()) {
            for (dx, column) in dx[strip.elements.clone()].chunks_mut(channels).zip(strip.columns.clone()) {
                let own_index = (strip.y * pool.axes[1].input + column) as i64;
                for index in strip.source_indices(column, width) {
                    let offset = strip.image_start + index * channels;
                    let sources = upstream[offset..].iter().zip(&argmax[offset..]);
                    for (dx, (&upstream, &best_index)) in dx.iter_mut().zip(sources) {
                        *dx += if best_index == own_index { upstream } else { 0.0 };
                    }
                }
            }
        });
    });
    Ok(dx)
}
