//! 3x3 and 5x5 convolutions with 4 and 6.25 times fewer multiplications: Winograd's F(4x4, 3x3) and F(4x4,
//! 5x5), as Lavin and Gray (2016) apply them. In their notation, a 4x4 tile `Y` of the output is
//!
//! ```text
//! Y = Aᵀ [ Σ over input channels (G g Gᵀ) ⊙ (Bᵀ d B) ] A
//! ```
//!
//! for a filter `g` and an `N x N` tile `d` of the input. Throughout this folder, `N` is 6 for 3x3 and 8 for
//! 5x5. The transforms take a tile to `N * N` *points*. At each point, the sum over channels is a small GEMM:
//!
//! | Result | Transformed into GEMM operands A and B | Rows | Columns | K |
//! |---|---|---|---|---|
//! | output | input, weight | tiles | output channels | input channels |
//! | input | output, flipped weight | tiles | input channels | output channels |
//! | weight | input, output | input channels | output channels | tiles |
//!
//! The stages are fused: for one block of K after another, a task transforms both operands into its scratch
//! memory and multiplies them, and at the end it transforms the sums back. So even the weight is transformed
//! again by each task. Transformed, it is up to four times the size, and reading that from memory would cost
//! more.
//!
//! | File | Job |
//! |---|---|
//! | `fprop_dgrad.rs` | The tasks of the forward pass and of the data gradient. |
//! | `weight_gradient.rs` | The tasks of the weight gradient. |
//! | `filter.rs` | Reading and transforming a block of the weight, for `fprop_dgrad.rs`. |
//! | `workspace.rs` | A task's transformed matrices, and the GEMM at each point. |
//! | `tiles.rs` | Where the tiles of an activation lie, padding included. |
//! | `transform.rs` | The matrices `Bᵀ`, `G` and `A`, and their application to one tile. |

mod filter;
mod fprop_dgrad;
mod tiles;
mod transform;
mod weight_gradient;
mod workspace;

use super::{Axis, Geometry, Operand};
use crate::device::Array;
use crate::device::simd::MAX_LANES;
use crate::error::Result;
use transform::TILE;

/// The channels of the result in one task.
const TASK_COLUMNS: usize = 64;
/// The block of K (channels, or tiles for the weight gradient) that is transformed and multiplied at once.
const KC: usize = 32;

/// Whether this algorithm applies, and is estimated to be clearly quicker than the implicit GEMM.
pub(super) fn is_profitable(geometry: &Geometry) -> bool {
    let Geometry { batch, in_channels, out_channels, groups, axes } = *geometry;
    let kernel = axes[0].kernel;
    let supported = |axis: &Axis| {
        axis.kernel == kernel && axis.stride == 1 && axis.dilation == 1 && axis.padding < kernel
    };
    if groups != 1
        || !matches!(kernel, 3 | 5)
        || !axes.iter().all(supported)
        || (in_channels | out_channels) % MAX_LANES != 0
    {
        return false;
    }
    // Costs are in multiply-adds for each pair of channels. The constants are rough allowances for the
    // transforms.
    let direct = batch as f64 * axes.iter().map(|axis| axis.connection_count() as f64).product::<f64>();
    let tiles = batch as f64 * axes.iter().map(|axis| axis.output.div_ceil(TILE) as f64).product::<f64>();
    let cost_per_tile = 1.4 + 12.0 / in_channels.min(out_channels).min(TASK_COLUMNS) as f64;
    let points = (TILE + kernel - 1).pow(2) as f64;
    let winograd = points * (tiles * cost_per_tile + 4.0);
    winograd < 0.9 * direct
}

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    match (wanted, geometry.axes[0].kernel) {
        (Operand::Weight, 3) => weight_gradient::compute::<6>(geometry, given),
        (Operand::Weight, _) => weight_gradient::compute::<8>(geometry, given),
        (_, 3) => fprop_dgrad::compute::<6>(geometry, wanted, given, bias),
        (_, _) => fprop_dgrad::compute::<8>(geometry, wanted, given, bias),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{PaddingMode, reference};
    use super::*;
    use crate::device::{DType, Order, Rng};
    use crate::kernels::copy::{cast, contiguous};
    use crate::kernels::elementwise::{Unary, unary};
    use crate::kernels::random::{Distribution, sample};

    /// The largest error of the three kernels, each over the largest magnitude of its result.
    fn error(kernel: usize, in_channels: usize, rectified: bool) -> Result<f64> {
        let axis = Axis {
            input: 12,
            kernel,
            output: 12,
            stride: 1,
            padding: kernel / 2,
            dilation: 1,
            mode: PaddingMode::Zeros,
        };
        let geometry = Geometry { batch: 3, in_channels, out_channels: 64, groups: 1, axes: [axis; 2] };
        assert!(is_profitable(&geometry));
        let rng = &mut Rng::new(0);
        let mut worst = 0f64;
        let mut operand = |operand: Operand| {
            let values =
                sample(&geometry.shape(operand), Distribution::Normal, rng.draw(), DType::F32.into())?;
            let slope = if rectified && operand == Operand::Input { 0.0 } else { 1.0 };
            contiguous(&unary(Unary::LeakyRelu(slope), &values)?, operand.order())
        };
        for wanted in [Operand::Input, Operand::Weight, Operand::Output] {
            let given = [operand(wanted.others()[0])?, operand(wanted.others()[1])?];
            let fast = convolve(&geometry, wanted, given.each_ref().map(Array::floats), None)?;
            let fast = contiguous(&cast(&fast, DType::F64)?, Order::RowMajor)?;
            let exact = reference::convolve(&geometry, wanted, given.each_ref(), None)?;
            let pairs = || fast.host::<f64>().iter().zip(exact.host::<f64>());
            let off =
                pairs().map(|(fast, exact)| (fast - exact).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN);
            assert!(off.is_finite());
            worst = worst.max(off / pairs().map(|(_, exact)| exact.abs()).fold(0.0, f64::max));
        }
        Ok(worst)
    }

    #[test]
    fn errors_stay_within_the_stated_bounds() -> Result<()> {
        for (kernel, bound) in [(3, 3e-6), (5, 2e-5)] {
            for (channels, rectified) in [(32, false), (32, true), (256, false), (256, true)] {
                let error = error(kernel, channels, rectified)?;
                println!("{kernel}x{kernel}, {channels} channels, rectified {rectified}: {error:.1e}");
                assert!(error < bound);
            }
        }
        Ok(())
    }
}
