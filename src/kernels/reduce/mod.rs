//! Sums over axes.
//!
//! Axes that are adjacent in memory are merged, so that every step reduces a dense `[outer, len, inner]` to
//! `[outer, inner]`. The order of the additions depends on the shape and layout alone. There is no backward
//! kernel, since the gradient of a sum is a broadcast.

pub(super) mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod cuda;
mod reference;
pub(super) mod simd;

use super::copy::{cast, contiguous, full};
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
        Path::Cpu => sum_merged_axes(&cast(x, dtype)?, shape, cpu::sum_rows),
        #[cfg(feature = "cuda")]
        Path::Cuda => sum_merged_axes(&cast(x, dtype)?, shape, cuda::sum_rows),
    }
}

/// Adds up a kernel's partial sums, which are row-major and stacked along the first axis.
pub(super) fn sum_partials(parts: &Array) -> Result<Array> {
    let total = sum(parts, parts.layout().shape.with(0, 1))?;
    floats::reinterpret(total, &parts.shape()[1..], Order::RowMajor)
}

/// Merges neighbouring axes that are all summed or all kept, and then reduces them from the innermost
/// outward.
fn sum_merged_axes(
    x: &Array,
    shape: Dims,
    sum_rows: fn(Array, usize, usize) -> Result<Array>,
) -> Result<Array> {
    let order = x.layout().order();
    // The length of each merged axis, and whether it is summed.
    let mut merged_axes: Vec<(usize, bool)> = Vec::new();
    for &axis in order.axes(shape.len()).iter().filter(|&&axis| x.shape()[axis] != 1) {
        let is_summed = shape[axis] == 1;
        match merged_axes.last_mut() {
            Some((len, summed)) if *summed == is_summed => *len *= x.shape()[axis],
            _ => merged_axes.push((x.shape()[axis], is_summed)),
        }
    }
    let mut total = contiguous(x, order)?;
    let mut inner = 1;
    for &(len, summed) in merged_axes.iter().rev() {
        if summed {
            total = sum_rows(total, len, inner)?;
        } else {
            inner *= len;
        }
    }
    floats::reinterpret(total, &shape, order)
}
