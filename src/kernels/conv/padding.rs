//! Padding written out, for the few CPU kernels that are better off with it.

use super::{Geometry, Operand};
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

/// The input with its padding written out.
pub(super) fn pad(x: &Array, geometry: &Geometry) -> Result<Array> {
    let [down, across] = geometry.axes;
    let shape @ [_, channels, height, width] = geometry.padded().shape(Operand::Input);
    let mut padded = floats::output(&shape, Order::ChannelsLast)?;
    let columns = (0..width).flat_map(|column| (0..channels).map(move |channel| (column, channel)));
    let sources: Vec<_> =
        columns.map(|(column, channel)| Some(across.source(column)? * channels + channel)).collect();
    let (values, line_len) = (x.floats(), sources.len());
    threads::for_each_chunk(padded.floats_mut(), line_len * rows_per_task(line_len), |start, lines| {
        for (line, out) in (start / line_len..).zip(lines.chunks_mut(line_len)) {
            let Some(row) = down.source(line % height) else {
                out.fill(0.0);
                continue;
            };
            let values = &values[(line / height * down.input + row) * across.input * channels..];
            out.iter_mut().zip(&sources).for_each(|(out, source)| *out = source.map_or(0.0, |at| values[at]));
        }
    });
    Ok(padded)
}

/// The input's gradient from that of the [padded](Geometry::padded) input.
pub(super) fn fold(padded: &Array, geometry: &Geometry) -> Result<Array> {
    let shape @ [_, channels, height, width] = geometry.shape(Operand::Input);
    let (mut out, [_, _, padded_height, padded_width]) =
        (floats::output(&shape, Order::ChannelsLast)?, padded.dims());
    let ([down, across], line_len) = (geometry.axes, width * channels);
    threads::for_each_chunk(out.floats_mut(), line_len * rows_per_task(line_len), |start, lines| {
        for (line, out) in (start / line_len..).zip(lines.chunks_mut(line_len)) {
            out.fill(0.0);
            for row in (0..padded_height).filter(|&row| down.source(row) == Some(line % height)) {
                let values =
                    &padded.floats()[(line / height * padded_height + row) * padded_width * channels..];
                for (column, values) in values.chunks(channels).take(padded_width).enumerate() {
                    let Some(to) = across.source(column) else { continue };
                    out[to * channels..].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                }
            }
        }
    });
    Ok(out)
}
