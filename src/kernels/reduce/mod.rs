//! Sums over axes, added in an order that depends on the shape and layout alone.

pub(super) mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod cuda;
mod reference;

use super::copy::{arrange, cast, full};
use super::{Path, floats};
use crate::device::{Array, Dims, Order};
use crate::error::Result;

/// Sums `x` down to `shape`, which has a 1 for each axis to add up. The result has the
/// [widened](crate::DType::widened) dtype, so that a mean can divide before it is rounded.
pub(crate) fn sum(x: &Array, shape: Dims) -> Result<Array> {
    let dtype = x.dtype().widened();
    if x.numel() == 0 {
        return full(&shape, Order::RowMajor, 0.0, (dtype, x.device()).into());
    }
    match Path::of(&[x]) {
        Path::Reference => reference::sum(x, shape),
        Path::Cpu => by_stretches(&cast(x, dtype)?, shape, cpu::sum_rows),
        #[cfg(feature = "cuda")]
        Path::Cuda => by_stretches(&cast(x, dtype)?, shape, cuda::sum_rows),
    }
}

/// The sum over the first axis of a kernel's row-major partial results.
pub(super) fn sum_parts(parts: &Array) -> Result<Array> {
    floats::reinterpret(sum(parts, parts.layout().shape.with(0, 1))?, &parts.shape()[1..], Order::RowMajor)
}

/// Sums each stretch of axes that are neighbours in memory at once, from the innermost.
fn by_stretches(x: &Array, shape: Dims, sum_rows: fn(Array, usize, usize) -> Result<Array>) -> Result<Array> {
    let order = x.layout().order();
    // The length of each stretch, and whether it is summed.
    let mut stretches: Vec<(usize, bool)> = Vec::new();
    for &axis in order.axes(shape.len()).iter().filter(|&&axis| x.shape()[axis] != 1) {
        match stretches.last_mut() {
            Some((len, summed)) if *summed == (shape[axis] == 1) => *len *= x.shape()[axis],
            _ => stretches.push((x.shape()[axis], shape[axis] == 1)),
        }
    }
    let mut total = arrange(x, order)?;
    let mut inner = 1;
    for &(len, summed) in stretches.iter().rev() {
        if summed {
            total = sum_rows(total, len, inner)?;
        } else {
            inner *= len;
        }
    }
    floats::reinterpret(total, &shape, order)
}
