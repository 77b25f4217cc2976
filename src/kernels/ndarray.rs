//! The array type of the reference kernels: row-major `f64` of rank `N`, indexed by coordinates as in a
//! formula.

use std::ops::{Index, IndexMut};

use super::copy;
use crate::device::{Array, DType, Device, Order};
use crate::error::{Error, Result};

pub(super) struct NdArray<const N: usize> {
    pub shape: [usize; N],
    pub values: Vec<f64>,
}

impl<const N: usize> NdArray<N> {
    /// A copy of `x`, which has rank `N`.
    pub(super) fn read(x: &Array) -> Result<Self> {
        Self::read_as(x, x.dims())
    }

    /// A copy of `x`, reshaped.
    pub(super) fn read_as(x: &Array, shape: [usize; N]) -> Result<Self> {
        let dense = copy::contiguous(&copy::cast(x, DType::F64)?, Order::RowMajor)?;
        Self::from_slice(shape, dense.host())
    }

    pub(super) fn zeros(shape: [usize; N]) -> Result<Self> {
        Self::from_slice(shape, copy::full(&shape, Order::RowMajor, 0.0, DType::F64.into())?.host())
    }

    /// Calls `value` for each index, in row-major order.
    pub(super) fn from_fn(shape: [usize; N], mut value: impl FnMut([usize; N]) -> f64) -> Result<Self> {
        let mut array = Self::zeros(shape)?;
        array.values.iter_mut().zip(indices(shape)).for_each(|(slot, index)| *slot = value(index));
        Ok(array)
    }

    /// Copies `values`. Running out of memory is an error, not an abort.
    fn from_slice(shape: [usize; N], values: &[f64]) -> Result<Self> {
        let mut owned = Vec::new();
        let to_error = |_| Error::out_of_memory(Device::Cpu, size_of_val(values));
        owned.try_reserve_exact(values.len()).map_err(to_error)?;
        owned.extend_from_slice(values);
        Ok(Self { shape, values: owned })
    }

    /// The values as an `f64` [`Array`].
    pub(super) fn to_array(&self) -> Result<Array> {
        self.to_array_as(&self.shape)
    }

    pub(super) fn to_array_as(&self, shape: &[usize]) -> Result<Array> {
        Array::from_bytes(bytemuck::cast_slice(&self.values), shape, DType::F64)
    }

    /// The values along the last axis, at `index` of the others.
    pub(super) fn line(&self, index: &[usize]) -> &[f64] {
        &self.values[self.flat_index(index) * self.shape[N - 1]..][..self.shape[N - 1]]
    }

    pub(super) fn line_mut(&mut self, index: &[usize]) -> &mut [f64] {
        let start = self.flat_index(index) * self.shape[N - 1];
        &mut self.values[start..][..self.shape[N - 1]]
    }

    fn flat_index(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.shape).fold(0, |flat_index, (index, len)| flat_index * len + index)
    }
}

impl<const N: usize> Index<[usize; N]> for NdArray<N> {
    type Output = f64;

    fn index(&self, index: [usize; N]) -> &f64 {
        &self.values[self.flat_index(&index)]
    }
}

impl<const N: usize> IndexMut<[usize; N]> for NdArray<N> {
    fn index_mut(&mut self, index: [usize; N]) -> &mut f64 {
        let flat_index = self.flat_index(&index);
        &mut self.values[flat_index]
    }
}

/// Every index into `shape`, in row-major order.
pub(super) fn indices<const N: usize>(shape: [usize; N]) -> impl ExactSizeIterator<Item = [usize; N]> {
    (0..shape.iter().product()).map(move |mut flat_index| {
        let mut index = [0; N];
        for axis in (0..N).rev() {
            index[axis] = flat_index % shape[axis];
            flat_index /= shape[axis];
        }
        index
    })
}

impl NdArray<2> {
    /// `x` with all axes but the last flattened into one. A scalar becomes `[1, 1]`.
    pub(super) fn read_rows(x: &Array) -> Result<Self> {
        let (&len, outer_axes) = x.shape().split_last().unwrap_or((&1, &[]));
        Self::read_as(x, [outer_axes.iter().product(), len])
    }
}
