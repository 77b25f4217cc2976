//! 3x3 and 5x5 convolutions with 4 and 6.25 times fewer products: Winograd's F(4x4, 3x3) and F(4x4, 5x5), as
//! Lavin and Gray (2016) apply them.
//!
//! Tiles of both given operands go to 6x6 or 8x8 points. At each point the sum over channels, or over tiles for
//! the weight's gradient, is a small matrix product, and the sums go back to a tile of the result. A task
//! transforms what it needs as it goes, weights too: transformed, they are up to four times the size, and
//! reading them from memory would cost more than making them again in the cache.

mod activation;
mod kernel;
mod stacks;
mod tiles;
mod transform;
mod weight;

use super::{Axis, Geometry, Operand};
use crate::device::Array;
use crate::device::simd::MAX_LANES;
use crate::error::Result;
use transform::TILE;

/// The channels of the result in one task.
const TASK_COLUMNS: usize = 64;
/// The terms, channels or tiles, that are transformed and multiplied at once.
const BLOCK: usize = 32;

/// Whether this is possible, and clearly quicker than the direct way.
pub(super) fn pays(geometry: &Geometry) -> bool {
    let Geometry { batch, in_channels, out_channels, groups, axes } = *geometry;
    let kernel = axes[0].kernel;
    let plain = |axis: &Axis| {
        axis.kernel == kernel && axis.stride == 1 && axis.dilation == 1 && axis.padding < kernel
    };
    if groups != 1
        || !matches!(kernel, 3 | 5)
        || !axes.iter().all(plain)
        || (in_channels | out_channels) % MAX_LANES != 0
    {
        return false;
    }
    // In multiply-adds for each pair of channels. The factors are rough allowances for the transforms.
    let direct = batch as f64 * axes.iter().map(|axis| axis.link_count() as f64).product::<f64>();
    let tiles = batch as f64 * axes.iter().map(|axis| axis.output.div_ceil(TILE) as f64).product::<f64>();
    let for_each_tile = 1.4 + 12.0 / in_channels.min(out_channels).min(TASK_COLUMNS) as f64;
    (TILE + kernel - 1).pow(2) as f64 * (tiles * for_each_tile + 4.0) < 0.9 * direct
}

pub(super) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    match (wanted, geometry.axes[0].kernel) {
        (Operand::Weight, 3) => weight::gradient::<6>(geometry, given),
        (Operand::Weight, _) => weight::gradient::<8>(geometry, given),
        (_, 3) => activation::correlate::<6>(geometry, wanted, given, bias),
        (_, _) => activation::correlate::<8>(geometry, wanted, given, bias),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{PaddingMode, reference};
    use super::*;
    use crate::device::{DType, Order, Rng};
    use crate::kernels::copy::{arrange, cast};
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
        assert!(pays(&geometry));
        let (rng, mut worst) = (&mut Rng::new(0), 0f64);
        let mut operand = |operand: Operand| {
            let values =
                sample(&geometry.shape(operand), Distribution::Normal, rng.draw(), DType::F32.into())?;
            let slope = if rectified && operand == Operand::Input { 0.0 } else { 1.0 };
            arrange(&unary(Unary::LeakyRelu(slope), &values)?, operand.order())
        };
        for wanted in [Operand::Input, Operand::Weight, Operand::Output] {
            let given = [operand(wanted.others()[0])?, operand(wanted.others()[1])?];
            let fast = convolve(&geometry, wanted, given.each_ref().map(Array::floats), None)?;
            let (fast, exact) = (
                arrange(&cast(&fast, DType::F64)?, Order::RowMajor)?,
                reference::convolve(&geometry, wanted, given.each_ref(), None)?,
            );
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
