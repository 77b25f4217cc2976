//! Other views of the same memory.

use super::checks::{broadcast_shape, resolve_axis};
use crate::device::{Dims, Layout};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::graph::SecondDerivative;
use crate::tensor::record::{record_many, record_unary};

/// # Views
///
/// ```
/// # use oculograd::{DType, Tensor};
/// let x = Tensor::arange(6, DType::I64)?.reshape(&[2, 3])?;
/// assert_eq!(x.t()?.flatten(0, 1)?.to_vec::<i64>()?, [0, 3, 1, 4, 2, 5]);
/// assert_eq!(x.select(0, -1)?.narrow(0, 1, 2)?.flip(&[0])?.to_vec::<i64>()?, [5, 4]);
/// assert_eq!(x.unsqueeze(0)?.expand(&[4, 2, 3])?.permute(&[1, 2, 0])?.shape(), [2, 3, 4]);
/// assert_eq!((x.split(&[1, 2], 1)?.len(), x.chunk(3, 1)?.len(), x.unbind(0)?.len()), (2, 3, 2));
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The same elements, in row-major order, under another shape. Copies only if strides cannot express it.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        Layout::check_shape("reshape", shape)?;
        let own = self.array.layout().shape;
        ensure!(
            shape.iter().product::<usize>() == self.numel(),
            "reshape",
            "shape {own:?} cannot become {shape:?}"
        );
        match self.array.layout().reshape(shape) {
            Some(view) => {
                record_unary("reshape", self.array.view(view), self, move |upstream| upstream.reshape(&own))
            }
            None => self.contiguous()?.reshape(shape),
        }
    }

    /// Joins the axes from `first` to `last`, both included.
    pub fn flatten(&self, first: isize, last: isize) -> Result<Self> {
        let (first, last, shape) = (self.axis("flatten", first)?, self.axis("flatten", last)?, self.shape());
        ensure!(first <= last, "flatten", "axis {first} comes after axis {last}");
        self.reshape(&[&shape[..first], &[shape[first..=last].iter().product()], &shape[last + 1..]].concat())
    }

    /// Inserts an axis of length 1, which gets the number `axis`.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        let (before, after) =
            self.shape().split_at(resolve_axis("unsqueeze", axis, self.rank() + 1, self.shape())?);
        self.reshape(&[before, &[1], after].concat())
    }

    /// Removes an axis if its length is 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        let (axis, shape) = (self.axis("squeeze", axis)?, self.shape());
        if shape[axis] == 1 {
            self.reshape(&[&shape[..axis], &shape[axis + 1..]].concat())
        } else {
            Ok(self.clone())
        }
    }

    /// The axes in the order given.
    pub fn permute(&self, axes: &[isize]) -> Result<Self> {
        ensure!(axes.len() == self.rank(), "permute", "axes {axes:?} do not fit shape {:?}", self.shape());
        let order = self.distinct_axes("permute", axes)?;
        let mut inverse = Dims::from(axes);
        order.iter().zip(0..).for_each(|(&axis, position)| inverse[axis] = position);
        let result = self.array.view(self.array.layout().permute(&order));
        record_unary("permute", result, self, move |upstream| upstream.permute(&inverse))
    }

    /// Swaps two axes.
    pub fn transpose(&self, a: isize, b: isize) -> Result<Self> {
        let mut axes: Dims<isize> = (0..self.rank() as isize).collect();
        axes.swap(self.axis("transpose", a)?, self.axis("transpose", b)?);
        self.permute(&axes)
    }

    /// Swaps the last two axes: the transpose of each matrix.
    pub fn t(&self) -> Result<Self> {
        self.transpose(-2, -1)
    }

    /// Reverses the order of the elements along each of `axes`.
    pub fn flip(&self, axes: &[isize]) -> Result<Self> {
        let view = self
            .distinct_axes("flip", axes)?
            .iter()
            .fold(*self.array.layout(), |view, &axis| view.flip(axis));
        let axes = Dims::from(axes);
        record_unary("flip", self.array.view(view), self, move |upstream| upstream.flip(&axes))
    }

    /// Broadcasts to `shape`: repeats axes of length 1, and adds axes in front.
    pub fn expand(&self, shape: &[usize]) -> Result<Self> {
        Layout::check_shape("expand", shape)?;
        let own = self.array.layout().shape;
        let fits = broadcast_shape(&own, shape).is_some_and(|joint| *joint == *shape);
        ensure!(fits, "expand", "shape {own:?} does not broadcast to {shape:?}");
        let result = self.array.view(self.array.layout().broadcast(shape));
        record_unary("expand", result, self, move |upstream| upstream.sum_to(&own))
    }

    /// `len` elements along `axis`, from `start`.
    pub fn narrow(&self, axis: isize, start: usize, len: usize) -> Result<Self> {
        let whole = self.shape()[self.axis("narrow", axis)?];
        let fits = start <= whole && len <= whole - start;
        ensure!(fits, "narrow", "{len} elements from {start} exceed axis {axis} of shape {:?}", self.shape());
        Ok(self.split(&[start, len, whole - start - len], axis)?.swap_remove(1))
    }

    /// The slice at `index` of `axis`, without that axis. A negative index counts from the end.
    pub fn select(&self, axis: isize, index: isize) -> Result<Self> {
        let len = self.shape()[self.axis("select", axis)?] as isize;
        ensure!(
            (-len..len).contains(&index),
            "select",
            "index {index} exceeds axis {axis} of shape {:?}",
            self.shape()
        );
        self.narrow(axis, index.rem_euclid(len) as usize, 1)?.squeeze(axis)
    }

    /// Cuts `axis` into parts of the given lengths.
    pub fn split(&self, lens: &[usize], axis: isize) -> Result<Vec<Self>> {
        let (position, layout, options) = (self.axis("split", axis)?, *self.array.layout(), self.options());
        let fits =
            lens.iter().try_fold(0usize, |sum, &len| sum.checked_add(len)) == Some(layout.shape[position]);
        ensure!(fits, "split", "lengths {lens:?} do not add up to axis {axis} of shape {:?}", layout.shape);
        let mut end = 0;
        let parts = lens.iter().map(|&len| {
            end += len;
            self.array.view(layout.narrow(position, end - len, len))
        });
        let (parts, lens) = (parts.collect(), lens.to_vec());
        record_many("split", parts, &[Some(self)], SecondDerivative::ByRule, move |upstream, _, _| {
            let zeros = |len| Self::broadcast_constant(&layout.shape.with(position, len), 0.0, options);
            let parts =
                upstream.into_iter().zip(&lens).map(|(part, &len)| part.map_or_else(|| zeros(len), Ok));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            Ok(vec![Some(Self::cat(&parts, axis)?)])
        })
    }

    /// Cuts `axis` into `count` parts of equal length.
    pub fn chunk(&self, count: usize, axis: isize) -> Result<Vec<Self>> {
        let len = self.shape()[self.axis("chunk", axis)?];
        let fits = (1..=len).contains(&count) && len.is_multiple_of(count);
        ensure!(fits, "chunk", "{count} parts do not divide axis {axis} of shape {:?}", self.shape());
        self.split(&vec![len / count; count], axis)
    }

    /// Every slice along `axis`, without that axis: the reverse of [`stack`](Self::stack).
    pub fn unbind(&self, axis: isize) -> Result<Vec<Self>> {
        let lens = vec![1; self.shape()[self.axis("unbind", axis)?]];
        self.split(&lens, axis)?.iter().map(|slice| slice.squeeze(axis)).collect()
    }
}
