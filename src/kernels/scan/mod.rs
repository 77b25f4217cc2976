//! Mamba's selective scan. For each channel and time step, `h ← exp(δ a) h + δ u b`, and then
//! `y = Σ h c + d u`, where the sum is over the states.
//!
//! All arrays are row-major, in the shapes that [`Operands`] lists. The backward kernel needs only the
//! operands: it recomputes the states, a chunk of steps at a time.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::cast_all;
use super::reduce::sum_partials;
use crate::device::Array;
use crate::error::Result;

/// In this order: `u` and `δ` `[batch, time, channels]`, `a` `[channels, states]`, `b` and `c`
/// `[batch, time, states]`, `d` `[channels]`, and the initial state `[batch, channels, states]`.
pub(crate) type Operands<'a> = [&'a Array; 7];

/// `y` and the final state.
pub(crate) fn forward(operands: Operands) -> Result<[Array; 2]> {
    let results = match Path::of(&operands) {
        Path::Reference => reference::forward(operands),
        Path::Cpu => cpu::forward(operands),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::forward(operands),
    };
    cast_all(results?, operands[0].dtype())
}

/// The gradient of each operand, from those of `y` and the final state.
pub(crate) fn backward(operands: Operands, upstream: [&Array; 2]) -> Result<[Array; 7]> {
    let gradients = match Path::of(&operands) {
        Path::Reference => reference::backward(operands, upstream),
        Path::Cpu => cpu::backward(operands, upstream),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::backward(operands, upstream),
    };
    cast_all(gradients?, operands[0].dtype())
}

/// The fast kernels leave the gradients of `a`, `b`, `c` and `d` as partial sums, which this adds up.
fn sum_partial_gradients([du, d_delta, da, db, dc, dd, d_initial]: [Array; 7]) -> Result<[Array; 7]> {
    Ok([
        du,
        d_delta,
        sum_partials(&da)?,
        sum_partials(&db)?,
        sum_partials(&dc)?,
        sum_partials(&dd)?,
        d_initial,
    ])
}
