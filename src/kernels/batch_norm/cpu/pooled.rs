//! The normalisation fused with a following average pool. Neither the full-size result nor its gradient is
//! written to main memory.

use super::affine::{Affine, normalise};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::batch_norm::BatchNorm;
use crate::kernels::{floats, rows_per_task};

pub(super) fn forward(norm: &BatchNorm, x: &Array, affine: &Affine) -> Result<Array> {
    let [batch, channels, height, width] = x.dims();
    let kernel = norm.pool;
    let slope = norm.slope as f32;
    let mut y = floats::output(&[batch, channels, height / kernel, width / kernel], Order::ChannelsLast)?;
    let x = x.floats();
    let input_row_len = width * channels;
    let output_row_len = width / kernel * channels;
    let inverse_area = 1.0 / (kernel * kernel) as f32;
    let task_len = output_row_len * rows_per_task(kernel * input_row_len);
    threads::for_each_chunk(y.floats_mut(), task_len, |start, lines| {
        for (line, y) in (start / output_row_len..).zip(lines.chunks_mut(output_row_len)) {
            let image = line / (height / kernel);
            let row = line % (height / kernel);
            let affine = affine.for_group(image % norm.groups());
            let x = &x[(image * height + row * kernel) * input_row_len..];
            vectorized!(|simd| for (column, y) in y.chunks_mut(channels).enumerate() {
                for at in vector_starts(simd, channels) {
                    let mut sum = splat(simd, 0.0);
                    for window_row in 0..kernel {
                        for input_column in column * kernel..(column + 1) * kernel {
                            let pixel = &x[window_row * input_row_len + input_column * channels..];
                            let [_, pre_activation] = normalise(simd, affine, pixel, at);
                            sum += math::leaky_relu(simd, pre_activation, slope);
                        }
                    }
                    store(simd, y, at, sum * inverse_area);
                }
            });
        }
    });
    Ok(y)
}

/// The pool's backward pass for part of the input, which has `shape`. Fills `out` with the gradient of the
/// whole pixels from element `start` on, given the gradient of the `pooled` result.
pub(super) fn unpool<'a>(
    norm: &BatchNorm,
    shape: [usize; 4],
    pooled: &[f32],
    start: usize,
    out: &'a mut [f32],
) -> &'a [f32] {
    let [_, channels, height, width] = shape;
    let kernel = norm.pool;
    let mut line = start / channels / width;
    let mut column = start / channels % width;
    let inverse_area = 1.0 / (kernel * kernel) as f32;
    let mut rest = &mut *out;
    while let Some(pixels) =
        rest.split_off_mut(..rest.len().min((width - column) * channels)).filter(|part| !part.is_empty())
    {
        let row = line % height / kernel;
        let output_row_len = width / kernel * channels;
        // Pixels past the last whole window have a gradient of 0.
        let windows = if row < height / kernel {
            &pooled[(line / height * (height / kernel) + row) * output_row_len..][..output_row_len]
        } else {
            &[]
        };
        let mut windows = windows.chunks(channels).skip(column / kernel);
        let mut column_in_window = column % kernel;
        let mut window = windows.next();
        vectorized!(|simd| for pixel in pixels.chunks_mut(channels) {
            match window {
                Some(window) => {
                    for at in vector_starts(simd, channels) {
                        store(simd, pixel, at, load(simd, window, at) * inverse_area);
                    }
                }
                None => pixel.fill(0.0),
            }
            column_in_window += 1;
            if column_in_window == kernel {
                window = windows.next();
                column_in_window = 0;
            }
        });
        line += 1;
        column = 0;
    }
    out
}
