//! The CPU's norm with an average pool behind it. The full-size result and its gradient never reach memory.

use super::BatchNorm;
use super::cpu::normalise;
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

/// `affine(image)` gives the mean, scale and bias of each channel.
pub(super) fn forward<'a>(
    norm: &BatchNorm,
    x: &Array,
    affine: &(dyn Fn(usize) -> [&'a [f32]; 3] + Sync),
) -> Result<Array> {
    let [batch, channels, height, width] = x.dims();
    let side = norm.pool;
    let slope = norm.slope as f32;
    let mut y = floats::output(&[batch, channels, height / side, width / side], Order::ChannelsLast)?;
    let x = x.floats();
    let source_line = width * channels;
    let line_len = width / side * channels;
    let share = 1.0 / (side * side) as f32;
    threads::for_each_chunk(y.floats_mut(), line_len * rows_per_task(side * source_line), |start, lines| {
        for (line, y) in (start / line_len..).zip(lines.chunks_mut(line_len)) {
            let image = line / (height / side);
            let row = line % (height / side);
            let affine = affine(image);
            let x = &x[(image * height + row * side) * source_line..];
            vectorized!(|simd| for (column, y) in y.chunks_mut(channels).enumerate() {
                for at in vector_starts(simd, channels) {
                    let mut sum = splat(simd, 0.0);
                    for down in 0..side {
                        for across in column * side..(column + 1) * side {
                            let scaled =
                                normalise(simd, affine, &x[down * source_line + across * channels..], at)[1];
                            sum += math::rectify(simd, scaled, slope);
                        }
                    }
                    store(simd, y, at, sum * share);
                }
            });
        }
    });
    Ok(y)
}

/// Fills `out`, whole pixels from element `start` of an array of `shape`, with the gradient before the pool.
pub(super) fn spread<'a>(
    norm: &BatchNorm,
    shape: [usize; 4],
    pooled: &[f32],
    start: usize,
    out: &'a mut [f32],
) -> &'a [f32] {
    let [_, channels, height, width] = shape;
    let side = norm.pool;
    let mut line = start / channels / width;
    let mut column = start / channels % width;
    let share = 1.0 / (side * side) as f32;
    let mut rest = &mut *out;
    while let Some(pixels) =
        rest.split_off_mut(..rest.len().min((width - column) * channels)).filter(|part| !part.is_empty())
    {
        let row = line % height / side;
        let line_len = width / side * channels;
        // Pixels past the last whole window are in none.
        let windows = if row < height / side {
            &pooled[(line / height * (height / side) + row) * line_len..][..line_len]
        } else {
            &[]
        };
        let mut windows = windows.chunks(channels).skip(column / side);
        let mut place = column % side;
        let mut window = windows.next();
        vectorized!(|simd| for pixel in pixels.chunks_mut(channels) {
            match window {
                Some(window) => {
                    for at in vector_starts(simd, channels) {
                        store(simd, pixel, at, load(simd, window, at) * share);
                    }
                }
                None => pixel.fill(0.0),
            }
            place += 1;
            if place == side {
                (window, place) = (windows.next(), 0);
            }
        });
        (line, column) = (line + 1, 0);
    }
    out
}
