//! Reshapes an array to a matrix whose rows are its 1-D slices ("lines") along one axis, and back. Kernels
//! such as softmax then only ever see contiguous rows.

use super::copy::{cast, contiguous};
use super::floats::reinterpret;
use crate::device::{Array, DType, Dims, Order};
use crate::error::Result;

pub(super) struct Lines {
    shape: Dims,
    axis: usize,
    order: Order,
}

impl Lines {
    /// Makes `axis` the innermost. The other axes keep their `order`, so an array whose `axis` is already
    /// innermost is not copied.
    pub(super) fn new(x: &Array, axis: usize, order: Order) -> Self {
        let shape = x.layout().shape;
        let axes = order.axes(x.shape().len());
        let other_axes = axes.iter().copied().filter(|&other| other != axis);
        let order = Order::Axes(other_axes.chain([axis]).collect());
        Self { shape, axis, order }
    }

    /// `x` as a row-major `[lines, len]` matrix in its widened dtype.
    pub(super) fn matrix(&self, x: &Array) -> Result<Array> {
        let count = self.shape.with(self.axis, 1).iter().product();
        let len = self.shape[self.axis];
        let widened = cast(x, x.dtype().widened())?;
        reinterpret(contiguous(&widened, self.order)?, &[count, len], Order::RowMajor)
    }

    /// The inverse of [`Self::matrix`], with a cast to `dtype`. The length of the lines may have changed.
    pub(super) fn restore(&self, matrix: Array, dtype: DType) -> Result<Array> {
        let shape = self.shape.with(self.axis, matrix.shape()[1]);
        cast(&reinterpret(matrix, &shape, self.order)?, dtype)
    }
}
