//! Operands and results in the form that the fast kernels compute on: dense `f32` in a known memory order.

use super::copy;
use crate::device::{Array, DType, Device, Layout, Order};
use crate::error::Result;

/// `x` as dense `f32` in `order`; a copy only if it is not that already.
pub(super) fn dense(x: &Array, order: Order) -> Result<Array> {
    let x = copy::cast(x, DType::F32)?;
    // The GPU's 128-bit loads need an address that is aligned to four floats.
    let is_aligned = x.device() == Device::Cpu || x.layout().offset.is_multiple_of(4);
    if is_aligned { copy::contiguous(&x, order) } else { copy::dense_copy(&x, order) }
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
pub(super) fn output_on_device_of(x: &Array, shape: &[usize], order: Order) -> Result<Array> {
    Array::empty(shape, order, x.device())
}

/// An allocator of row-major `f32` arrays on the device of `x`.
#[cfg(feature = "cuda")]
pub(super) fn allocator_on_device_of(x: &Array) -> impl Fn(&[usize]) -> Result<Array> {
    move |shape| output_on_device_of(x, shape, Order::RowMajor)
}

/// The vector width, in floats, of a GPU thread's accesses to rows of this length.
#[cfg(feature = "cuda")]
pub(super) fn lanes_for(len: usize) -> usize {
    if len.is_multiple_of(4) { 4 } else { 1 }
}

/// The entry name of the variant with this vector width, for a kernel defined by `KERNELS_1_AND_4`.
#[cfg(feature = "cuda")]
pub(super) fn for_lanes(kernel: &str, lanes: usize) -> String {
    format!("{kernel}_{lanes}")
}

/// A view of a dense array's memory as `shape` in `order`. No element moves.
pub(super) fn reinterpret(x: Array, shape: &[usize], order: Order) -> Result<Array> {
    Ok(x.view(Layout { offset: x.layout().offset, ..Layout::dense(shape, order)? }))
}

/// A row-major `f32` array of values that were computed in `f64`.
pub(super) fn from_f64(shape: &[usize], values: impl Iterator<Item = f64>) -> Result<Array> {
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
