use super::{Geometry, Operand, depthwise, padding, plans, sparse, winograd};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

/// With fewer channels than this, the rows of one tap do not fill a tile.
const FEW_CHANNELS: usize = 6;

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let first = floats::dense(given[0], wanted.others()[0].order())?;
    let second = floats::dense(given[1], wanted.others()[1].order())?;
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    let (values, bias) = ([first.floats(), second.floats()], bias.as_ref().map(Array::floats));
    match wanted {
        _ if geometry.is_depthwise() => depthwise::convolve(geometry, wanted, values, bias),
        Operand::Input if winograd::pays(geometry) && geometry.reflects() => {
            padding::fold(&winograd::convolve(&geometry.padded(), wanted, values, bias)?, geometry)
        }
        _ if winograd::pays(geometry) => winograd::convolve(geometry, wanted, values, bias),
        Operand::Output if sparse::pays(geometry, values[0]) => sparse::forward(geometry, values, bias),
        Operand::Weight if sparse::pays(geometry, values[0]) => sparse::weight_gradient(geometry, values),
        Operand::Weight => weight_gradient(geometry, &first, values[1]),
        Operand::Input | Operand::Output => multiply(geometry, wanted, wanted.others(), values, bias),
    }
}

fn weight_gradient(geometry: &Geometry, x: &Array, upstream: &[f32]) -> Result<Array> {
    let (ins, outs) = (geometry.in_channels / geometry.groups, geometry.out_channels / geometry.groups);
    let (wanted, [input, output]) = (Operand::Weight, Operand::Weight.others());
    if outs < FEW_CHANNELS && ins > outs && geometry.axes[1].stride == 1 {
        // Vectors run along the second factor's channels, so let that be the one that has many.
        multiply(geometry, wanted, [output, input], [upstream, x.floats()], None)
    } else if ins < FEW_CHANNELS && geometry.axes.iter().any(|axis| axis.padding > 0) {
        // On a padded copy all taps have the same terms, so they can share tiles.
        let x = padding::pad(x, geometry)?;
        multiply(&geometry.padded(), wanted, [input, output], [x.floats(), upstream], None)
    } else {
        multiply(geometry, wanted, [input, output], [x.floats(), upstream], None)
    }
}

fn multiply(
    geometry: &Geometry,
    wanted: Operand,
    [a, b]: [Operand; 2],
    factors: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    plans::plan(geometry, [wanted, a, b])?.run(factors, bias, &geometry.shape(wanted), wanted.order())
}
