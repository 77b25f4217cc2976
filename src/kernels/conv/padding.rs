//! Explicit padding and its gradient, for the two CPU cases that do not handle padding in their indexing.

use super::{Geometry, Operand};
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

/// A padded copy of the input.
pub(super) fn pad(x: &Array, geometry: &Geometry) -> Result<Array> {
    let [vertical, horizontal] = geometry.axes;
    let shape @ [_, channels, height, width] = geometry.padded().shape(Operand::Input);
    let mut padded = floats::output(&shape, Order::ChannelsLast)?;
    let columns = (0..width).flat_map(|column| (0..channels).map(move |channel| (column, channel)));
    // For each element of a padded line, its offset in a line of the input.
    let sources: Vec<_> =
        columns.map(|(column, channel)| Some(horizontal.input_at(column)? * channels + channel)).collect();
    let values = x.floats();
    let line_len = sources.len();
    threads::for_each_chunk(padded.floats_mut(), line_len * rows_per_task(line_len), |start, lines| {
        for (line, out) in (start / line_len..).zip(lines.chunks_mut(line_len)) {
            let Some(row) = vertical.input_at(line % height) else {
                out.fill(0.0);
                continue;
            };
            let values = &values[(line / height * vertical.input + row) * horizontal.input * channels..];
            out.iter_mut().zip(&sources).for_each(|(out, source)| *out = source.map_or(0.0, |at| values[at]));
        }
    });
    Ok(padded)
}

/// The gradient of [`pad`]: each element of `padded` is added to the input position that it was copied from.
pub(super) fn fold(padded: &Array, geometry: &Geometry) -> Result<Array> {
    let shape @ [_, channels, height, width] = geometry.shape(Operand::Input);
    let mut out = floats::output(&shape, Order::ChannelsLast)?;
    let [_, _, padded_height, padded_width] = padded.dims();
    let [vertical, horizontal] = geometry.axes;
    let line_len = width * channels;
    threads::for_each_chunk(out.floats_mut(), line_len * rows_per_task(line_len), |start, lines| {
        for (line, out) in (start / line_len..).zip(lines.chunks_mut(line_len)) {
            out.fill(0.0);
            for row in vertical.places_of(line % height) {
                let values =
                    &padded.floats()[(line / height * padded_height + row) * padded_width * channels..];
                for (column, values) in values.chunks(channels).take(padded_width).enumerate() {
                    let Some(to) = horizontal.input_at(column) else { continue };
                    out[to * channels..].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                }
            }
        }
    });
    Ok(out)
}
