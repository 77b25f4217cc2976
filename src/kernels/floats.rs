//! Getting operands into the form that kernels compute on: dense `f32` in a known order.

use super::copy;
use crate::device::{Array, DType, Device, Layout, Order};
use crate::error::Result;

/// `x` as dense `f32` in `order`; a copy only if it is not that already.
pub(super) fn dense(x: &Array, order: Order) -> Result<Array> {
    let x = copy::cast(x, DType::F32)?;
    // A GPU reads four floats at once only where they are aligned.
    let usable = x.device() == Device::Cpu || x.layout().offset.is_multiple_of(4);
    if usable { copy::arrange(&x, order) } else { copy::duplicate(&x, order) }
}

/// Each operand as row-major `f32`.
pub(super) fn row_major<const N: usize>(operands: [&Array; N]) -> Result<[Array; N]> {
    let mut arrays = operands.map(Array::clone);
    for array in &mut arrays {
        *array = dense(array, Order::RowMajor)?;
    }
    Ok(arrays)
}

/// A new `f32` array for a CPU kernel to fill.
pub(super) fn output(shape: &[usize], order: Order) -> Result<Array> {
    Array::empty(shape, order, DType::F32)
}

/// A new `f32` array on the device of `x`.
#[cfg(feature = "cuda")]
pub(super) fn output_beside(x: &Array, shape: &[usize], order: Order) -> Result<Array> {
    Array::empty(shape, order, x.device())
}

/// Makes new row-major `f32` arrays on the device of `x`.
#[cfg(feature = "cuda")]
pub(super) fn outputs_beside(x: &Array) -> impl Fn(&[usize]) -> Result<Array> {
    move |shape| output_beside(x, shape, Order::RowMajor)
}

/// The floats that a GPU thread takes at once from rows of this length.
#[cfg(feature = "cuda")]
pub(super) fn lanes_for(len: usize) -> usize {
    if len.is_multiple_of(4) { 4 } else { 1 }
}

/// The name of one of a `KERNELS_1_AND_4`.
#[cfg(feature = "cuda")]
pub(super) fn for_lanes(kernel: &str, lanes: usize) -> String {
    format!("{kernel}_{lanes}")
}

/// The elements of a dense array, read as `shape` in `order`.
pub(super) fn reinterpret(x: Array, shape: &[usize], order: Order) -> Result<Array> {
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
