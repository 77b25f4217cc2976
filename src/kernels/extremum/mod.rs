//! The largest or the smallest element along an axis. A NaN beats any number, and the first of equals wins.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::lines::Lines;
use crate::device::{Array, DType, Order};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extremum {
    Max,
    Min,
}

impl Extremum {
    /// The elements, and their places as `i64`. The axis is not empty, and stays with length 1.
    pub(crate) fn find(self, x: &Array, axis: usize) -> Result<[Array; 2]> {
        let lines = Lines::new(x, axis, x.layout().order());
        let matrix = lines.matrix(x)?;
        let [values, places] = match Path::of(&[x]) {
            Path::Reference => reference::find(self, &matrix),
            Path::Cpu => cpu::find(self, &matrix),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::find(self, matrix),
        }?;
        Ok([lines.restore(values, x.dtype())?, lines.restore(places, DType::I64)?])
    }
}

/// Room for `columns` values and places from each line of a matrix.
fn results(x: &Array, columns: usize) -> Result<[Array; 2]> {
    let new = |dtype| Array::empty(&[x.shape()[0], columns], Order::RowMajor, (dtype, x.device()));
    Ok([new(x.dtype())?, new(DType::I64)?])
}
