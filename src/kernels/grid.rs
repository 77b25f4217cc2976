//! The reference kernels' view of an array: row-major `f64`, indexed as in a formula.

use std::ops::{Index, IndexMut};

use super::copy;
use crate::device::{Array, DType, Device, Order};
use crate::error::{Error, Result};

pub(super) struct Grid<const N: usize> {
    pub shape: [usize; N],
    pub values: Vec<f64>,
}

impl<const N: usize> Grid<N> {
    pub(super) fn read(x: &Array) -> Result<Self> {
        Self::read_as(x, x.dims())
    }

    /// The elements of `x` under another shape of the same size.
    pub(super) fn read_as(x: &Array, shape: [usize; N]) -> Result<Self> {
        let dense = copy::arrange(&copy::cast(x, DType::F64)?, Order::RowMajor)?;
        Self::holding(shape, dense.host())
    }

    pub(super) fn zeros(shape: [usize; N]) -> Result<Self> {
        Self::holding(shape, copy::full(&shape, Order::RowMajor, 0.0, DType::F64.into())?.host())
    }

    pub(super) fn from_fn(shape: [usize; N], mut value: impl FnMut([usize; N]) -> f64) -> Result<Self> {
        let mut grid = Self::zeros(shape)?;
        grid.values.iter_mut().zip(indices(shape)).for_each(|(slot, index)| *slot = value(index));
        Ok(grid)
    }

    fn holding(shape: [usize; N], values: &[f64]) -> Result<Self> {
        let mut owned = Vec::new();
        let refused = |_| Error::out_of_memory(Device::Cpu, size_of_val(values));
        owned.try_reserve_exact(values.len()).map_err(refused)?;
        owned.extend_from_slice(values);
        Ok(Self { shape, values: owned })
    }

    pub(super) fn finish(&self) -> Result<Array> {
        self.finish_as(&self.shape)
    }

    pub(super) fn finish_as(&self, shape: &[usize]) -> Result<Array> {
        Array::from_bytes(bytemuck::cast_slice(&self.values), shape, DType::F64)
    }

    /// The values along the last axis, at `index` of the others.
    pub(super) fn line(&self, index: &[usize]) -> &[f64] {
        &self.values[self.position(index) * self.shape[N - 1]..][..self.shape[N - 1]]
    }

    pub(super) fn line_mut(&mut self, index: &[usize]) -> &mut [f64] {
        let start = self.position(index) * self.shape[N - 1];
        &mut self.values[start..][..self.shape[N - 1]]
    }

    fn position(&self, index: &[usize]) -> usize {
        index.iter().zip(&self.shape).fold(0, |position, (index, len)| position * len + index)
    }
}

impl<const N: usize> Index<[usize; N]> for Grid<N> {
    type Output = f64;

    fn index(&self, index: [usize; N]) -> &f64 {
        &self.values[self.position(&index)]
    }
}

impl<const N: usize> IndexMut<[usize; N]> for Grid<N> {
    fn index_mut(&mut self, index: [usize; N]) -> &mut f64 {
        let position = self.position(&index);
        &mut self.values[position]
    }
}

/// Every index into `shape`, in row-major order.
pub(super) fn indices<const N: usize>(shape: [usize; N]) -> impl ExactSizeIterator<Item = [usize; N]> {
    (0..shape.iter().product()).map(move |mut position| {
        let mut index = [0; N];
        for axis in (0..N).rev() {
            (index[axis], position) = (position % shape[axis], position / shape[axis]);
        }
        index
    })
}

impl Grid<2> {
    /// `x` with all axes but the last joined. A scalar is one row of one.
    pub(super) fn read_rows(x: &Array) -> Result<Self> {
        let (&len, others) = x.shape().split_last().unwrap_or((&1, &[]));
        Self::read_as(x, [others.iter().product(), len])
    }
}
