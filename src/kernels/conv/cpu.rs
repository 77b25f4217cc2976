//! Choosing the CPU's algorithm.

use super::{Geometry, Operand, depthwise, implicit_gemm, padding, sparse, winograd};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

enum Algorithm {
    /// One filter for each channel.
    Depthwise,
    /// 3x3 or 5x5 at stride and dilation 1, with enough channels and tiles to pay for the transforms.
    Winograd,
    /// An input of few channels that is mostly zeros. Not for the data gradient, which does not read the
    /// input.
    Sparse,
    /// Any convolution. The only one that follows `Precision::Bf16`: the others stay in `f32`.
    ImplicitGemm,
}

impl Algorithm {
    /// The first that applies. All go by the geometry alone, except `Sparse`, which counts the non-zero
    /// values of the first given operand. The algorithms round differently, so the rounding of one
    /// image's result can depend on the size of its batch, and through `Sparse` on the values of the other
    /// images.
    fn choose(geometry: &Geometry, wanted: Operand, given: [&[f32]; 2]) -> Self {
        if geometry.is_depthwise() {
            Self::Depthwise
        } else if winograd::is_profitable(geometry) {
            Self::Winograd
        } else if wanted != Operand::Input && sparse::is_profitable(geometry, given) {
            Self::Sparse
        } else {
            Self::ImplicitGemm
        }
    }
}

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    let first = floats::dense(given[0], wanted.others()[0].order())?;
    let second = floats::dense(given[1], wanted.others()[1].order())?;
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    let values = [first.floats(), second.floats()];
    let bias = bias.as_ref().map(Array::floats);
    match (Algorithm::choose(geometry, wanted, values), wanted) {
        (Algorithm::Depthwise, _) => depthwise::convolve(geometry, wanted, values, bias),
        // Winograd's data gradient knows zero padding only. Compute that of the padded input, and fold its
        // borders in.
        (Algorithm::Winograd, Operand::Input) if geometry.reflects() => {
            let padded_gradient = winograd::convolve(&geometry.padded(), wanted, values, bias)?;
            padding::fold(&padded_gradient, geometry)
        }
        (Algorithm::Winograd, _) => winograd::convolve(geometry, wanted, values, bias),
        (Algorithm::Sparse, Operand::Weight) => sparse::weight_gradient(geometry, values),
        (Algorithm::Sparse, _) => sparse::forward(geometry, values, bias),
        (Algorithm::ImplicitGemm, Operand::Weight) => {
            implicit_gemm::weight_gradient(geometry, &first, values[1])
        }
        (Algorithm::ImplicitGemm, _) => implicit_gemm::fprop_or_dgrad(geometry, wanted, values, bias),
    }
}
