//! Getting operands into the form that the CPU kernels compute on: dense `f32` in a known order.

use super::copy;
use crate::device::{Array, DType, Layout, Order};
use crate::error::Result;

/// `x` as dense `f32` in `order`; a copy only if it is not that already.
pub(super) fn dense(x: &Array, order: Order) -> Result<Array> {
    copy::arrange(&copy::cast(x, DType::F32)?, order)
}

/// Each operand as row-major `f32`.
pub(super) fn row_major<const N: usize>(operands: [&Array; N]) -> Result<[Array; N]> {
    let mut arrays = operands.map(Array::clone);
    for array in &mut arrays {
        *array = dense(array, Order::RowMajor)?;
    }
    Ok(arrays)
}

/// A new `f32` array for a kernel to fill.
pub(super) fn output(shape: &[usize], order: Order) -> Result<Array> {
    Array::empty(shape, order, DType::F32)
}

/// The elements of a dense array, read as `shape` in `order`.
pub(super) fn lying_as(x: Array, shape: &[usize], order: Order) -> Result<Array> {
    Ok(x.view(Layout { offset: x.layout().offset, ..Layout::dense(shape, order)? }))
}

/// A row-major `f32` array of results that were worked out in `f64`.
pub(super) fn rounded(shape: &[usize], values: impl Iterator<Item = f64>) -> Result<Array> {
    let mut array = output(shape, Order::RowMajor)?;
    array.floats_mut().iter_mut().zip(values).for_each(|(slot, value)| *slot = value as f32);
    Ok(array)
}

impl Array {
    pub(super) fn floats(&self) -> &[f32] {
        self.host()
    }

    pub(super) fn floats_mut(&mut self) -> &mut [f32] {
        self.host_mut()
    }
}
