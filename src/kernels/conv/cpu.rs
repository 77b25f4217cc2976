use super::{Axis, Geometry, Operand, PaddingMode, depthwise, plans};
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

/// With fewer channels than this, the rows of one tap do not fill a tile.
const FEW_CHANNELS: usize = 6;

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let mut first = floats::dense(given[0], wanted.others()[0].order())?;
    let second = floats::dense(given[1], wanted.others()[1].order())?;
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    let bias = bias.as_ref().map(Array::floats);
    if geometry.is_depthwise() {
        return depthwise::convolve(geometry, wanted, [first.floats(), second.floats()], bias);
    }

    let mut geometry = *geometry;
    let (ins, outs) = (geometry.in_channels / geometry.groups, geometry.out_channels / geometry.groups);
    let (mut factors, mut roles) = ([&first, &second], wanted.others());
    if wanted == Operand::Weight {
        if outs < FEW_CHANNELS && ins > outs && geometry.axes[1].stride == 1 {
            // Vectors run along the second factor's channels, so let that be the one that has many.
            factors.reverse();
            roles.reverse();
        } else if ins < FEW_CHANNELS && geometry.axes.iter().any(|axis| axis.padding > 0) {
            // On a padded copy all taps have the same terms, so they can share tiles.
            (first, geometry) = pad(&first, geometry)?;
            factors = [&first, &second];
        }
    }
    let plan = plans::plan(&geometry, [wanted, roles[0], roles[1]])?;
    plan.run(factors.map(Array::floats), bias, &geometry.shape(wanted), wanted.order())
}

/// The input with its padding written out, and the geometry that goes with it.
fn pad(x: &Array, geometry: Geometry) -> Result<(Array, Geometry)> {
    let [down, across] = geometry.axes;
    let widen = |axis: Axis| {
        let reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
        Axis { input: reach, padding: 0, mode: PaddingMode::Zeros, ..axis }
    };
    let padded_geometry = Geometry { axes: geometry.axes.map(widen), ..geometry };
    let shape @ [_, channels, height, width] = padded_geometry.shape(Operand::Input);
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
    Ok((padded, padded_geometry))
}
