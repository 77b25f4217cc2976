//! Sums over axes, added in an order that depends on the shape and layout alone.

pub(super) mod cpu;
mod reference;

use super::Path;
use super::copy::cast;
use crate::device::{Array, Dims};
use crate::error::Result;

/// Sums `x` down to `shape`, which has a 1 for each axis to add up. The result has the
/// [widened](crate::DType::widened) dtype, so that a mean can divide before it is rounded.
pub(crate) fn sum(x: &Array, shape: Dims) -> Result<Array> {
    let total = match Path::of(&[x]) {
        Path::Reference => reference::sum(x, shape),
        Path::Cpu => cpu::sum(x, shape),
    };
    cast(&total?, x.dtype().widened())
}
