//! Channels-last. Backward passes gather, as forward passes do, so that no two tasks write one element.

use super::{Axis, Pool};
use crate::device::simd::*;
use crate::device::{Array, DType, Order, threads};
use crate::error::Result;
use crate::kernels::copy::arrange;
use crate::kernels::{floats, rows_per_task};

/// For each position of a result along one axis, the positions that it reads and their weights in an average.
type Sources = Vec<Vec<(usize, f32)>>;

fn inputs_of_outputs(axis: Axis) -> Sources {
    let sources = |output| axis.shares(output).map(|(input, share)| (input, share as f32)).collect();
    (0..axis.output).map(sources).collect()
}

fn outputs_of_inputs(axis: Axis) -> Sources {
    let mut sources = vec![Vec::new(); axis.input];
    for (output, inputs) in inputs_of_outputs(axis).into_iter().enumerate() {
        inputs.into_iter().for_each(|(input, weight)| sources[input].push((output, weight)));
    }
    sources
}

/// Which pixels of `from` each pixel of a result reads. It is made after the result, whose allocation can fail
/// with an error.
struct Gather {
    sources: [Sources; 2],
    from: [usize; 4],
}

impl Gather {
    fn new(pool: &Pool, sources: fn(Axis) -> Sources, from: &Array) -> Self {
        Self { sources: pool.axes.map(sources), from: from.dims() }
    }

    fn line_len(&self) -> usize {
        self.sources[1].len() * self.from[1]
    }

    /// The elements of one task: whole lines of the result.
    fn task_len(&self) -> usize {
        self.line_len() * rows_per_task(self.line_len().max(self.from[3] * self.from[1]))
    }

    /// The pixels from the line at element `start`: each one's place in its plane, and what it reads.
    #[inline(always)]
    fn pixels(&self, start: usize) -> impl Iterator<Item = Pixel<'_>> {
        let [down, across] = &self.sources;
        let [_, channels, height, width] = self.from;
        (start / self.line_len()..).flat_map(move |line| {
            let image = line / down.len() * height * width * channels;
            let y = line % down.len();
            across.iter().enumerate().map(move |(x, columns)| Pixel {
                place: y * across.len() + x,
                image,
                rows: &down[y],
                columns,
            })
        })
    }
}

struct Pixel<'a> {
    place: usize,
    /// Where the image that it reads starts.
    image: usize,
    rows: &'a [(usize, f32)],
    columns: &'a [(usize, f32)],
}

impl Pixel<'_> {
    /// The places in their plane of the pixels that this one reads.
    #[inline(always)]
    fn places(&self, width: usize) -> impl Iterator<Item = usize> {
        self.rows.iter().flat_map(move |&(y, _)| self.columns.iter().map(move |&(x, _)| y * width + x))
    }
}

fn weighted_sums(pool: &Pool, sources: fn(Axis) -> Sources, x: &Array, shape: [usize; 4]) -> Result<Array> {
    let x = floats::dense(x, Order::ChannelsLast)?;
    let mut y = floats::output(&shape, Order::ChannelsLast)?;
    let gather = Gather::new(pool, sources, &x);
    let x = x.floats();
    let [_, channels, _, width] = gather.from;
    threads::for_each_chunk(y.floats_mut(), gather.task_len(), |start, y| {
        vectorized!(|simd| for (y, pixel) in y.chunks_mut(channels).zip(gather.pixels(start)) {
            for at in vector_starts(simd, channels) {
                let mut total = splat(simd, 0.0);
                for &(row, row_weight) in pixel.rows {
                    let line = pixel.image + row * width * channels + at;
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
    let mut places = Array::empty(&shape, Order::ChannelsLast, DType::I64)?;
    let gather = Gather::new(pool, inputs_of_outputs, &x);
    let x = x.floats();
    let [_, channels, _, width] = gather.from;
    let task_len = gather.task_len();
    let work = y.floats_mut().chunks_mut(task_len).zip(places.host_mut::<i64>().chunks_mut(task_len));
    threads::for_each(work.enumerate(), |(task, (y, places))| {
        let results = y.chunks_mut(channels).zip(places.chunks_mut(channels));
        vectorized!(|_simd| for ((y, places), pixel) in results.zip(gather.pixels(task * task_len)) {
            for (nth, place) in pixel.places(width).enumerate() {
                for ((best, at), &x) in
                    y.iter_mut().zip(&mut *places).zip(&x[pixel.image + place * channels..])
                {
                    let better = (nth == 0) | (x > *best) | x.is_nan();
                    (*best, *at) = if better { (x, place as i64) } else { (*best, *at) };
                }
            }
        });
    });
    Ok([y, places])
}

pub(super) fn maximum_backward(pool: &Pool, places: &Array, upstream: &Array) -> Result<Array> {
    let places = arrange(places, Order::ChannelsLast)?;
    let upstream = floats::dense(upstream, Order::ChannelsLast)?;
    let mut dx = floats::output(&pool.input_shape(&upstream), Order::ChannelsLast)?;
    let gather = Gather::new(pool, outputs_of_inputs, &upstream);
    let upstream = upstream.floats();
    let places = places.host::<i64>();
    let [_, channels, _, width] = gather.from;
    threads::for_each_chunk(dx.floats_mut(), gather.task_len(), |start, dx| {
        dx.fill(0.0);
        vectorized!(|_simd| for (dx, pixel) in dx.chunks_mut(channels).zip(gather.pixels(start)) {
            for from in pixel.places(width).map(|place| pixel.image + place * channels) {
                for ((dx, &upstream), &at) in dx.iter_mut().zip(&upstream[from..]).zip(&places[from..]) {
                    *dx += if at == pixel.place as i64 { upstream } else { 0.0 };
                }
            }
        });
    });
    Ok(dx)
}
