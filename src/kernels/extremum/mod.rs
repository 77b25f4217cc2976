//! The maximum or minimum along an axis, with its index (argmax, argmin).
//!
//! The kernels see a row-major `[lines, len]` matrix: see [`Lines`]. A NaN beats any number, and a tie goes
//! to the lowest index. There is no backward kernel: the gradient needs only the indices.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::lines::Lines;
use crate::device::{Array, DType, Order};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extremum {
    Max,
    Min,
}

impl Extremum {
    /// The values, and their `i64` indices along `axis`. The axis must not be empty, and is kept with length
    /// 1.
    pub(crate) fn find(self, x: &Array, axis: usize) -> Result<[Array; 2]> {
        let lines = Lines::new(x, axis, x.layout().order());
        let matrix = lines.matrix(x)?;
        let [values, indices] = match Path::of(&[x]) {
            Path::Reference => reference::find(self, &matrix),
            Path::Cpu => cpu::find(self, &matrix),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::find(self, matrix),
        }?;
        Ok([lines.restore(values, x.dtype())?, lines.restore(indices, DType::I64)?])
    }
}

/// Uninitialised `[lines, columns]` values and indices for the matrix `x`.
fn allocate_results(x: &Array, columns: usize) -> Result<[Array; 2]> {
    let new = |dtype| Array::empty(&[x.shape()[0], columns], Order::RowMajor, (dtype, x.device()));
    Ok([new(x.dtype())?, new(DType::I64)?])
}
