//! Cumulative sums (inclusive prefix sums) along an axis.
//!
//! The kernels see a row-major `[lines, len]` matrix: see [`Lines`]. There is no backward kernel, since the
//! gradient is a cumulative sum in the opposite direction.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::lines::Lines;
use crate::device::Array;
use crate::error::Result;

/// Floats keep their dtype, and others sum to `i64`.
pub(crate) fn cumsum(x: &Array, axis: usize) -> Result<Array> {
    let lines = Lines::new(x, axis, x.layout().order());
    let matrix = lines.matrix(x)?;
    let sums = match Path::of(&[x]) {
        _ if x.numel() == 0 => Ok(matrix.clone()),
        Path::Reference => reference::cumsum(&matrix),
        Path::Cpu => cpu::cumsum(&matrix),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::cumsum(&matrix),
    };
    let dtype = if x.dtype().is_float() { x.dtype() } else { matrix.dtype() };
    lines.restore(sums?, dtype)
}
