//! Shapes and strides: where each element of a tensor is in its buffer.

use std::cmp::Reverse;

use super::{Dims, MAX_RANK, Order};
use crate::error::{Result, ensure};

/// Leaves room to count the bytes of the widest dtype in an `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / 16;

/// A shape with strides, in elements. A broadcast axis has stride 0 and a flipped one a negative stride.
///
/// The view methods trust their arguments: the ops that call them have checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub shape: Dims,
    pub strides: Dims<isize>,
    pub offset: usize,
}

impl Layout {
    /// Refuses a shape with too many axes, or whose size overflows.
    pub(crate) fn check_shape(op: &'static str, shape: &[usize]) -> Result<()> {
        ensure!(shape.len() <= MAX_RANK, op, "{} axes are more than the limit of {MAX_RANK}", shape.len());
        // Zeros are left out, so that the strides of an empty tensor fit too.
        let size = shape.iter().try_fold(1usize, |size, &len| size.checked_mul(len.max(1)));
        ensure!(size.is_some_and(|size| size <= MAX_ELEMENTS), op, "shape {shape:?} has too many elements");
        Ok(())
    }

    /// A layout without gaps.
    #[inline]
    pub(crate) fn dense(shape: &[usize], order: Order) -> Result<Self> {
        Self::check_shape("allocate", shape)?;
        let mut strides = Dims::zeros(shape.len());
        let mut stride = 1;
        for axis in order.innermost_first(shape.len()) {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Ok(Self { shape: shape.into(), strides, offset: 0 })
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(crate) fn numel(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the elements are contiguous in memory when the axes are nested in `order`.
    pub(crate) fn is_dense(&self, order: Order) -> bool {
        let mut expected = 1;
        self.numel() == 0
            || order.innermost_first(self.rank()).all(|axis| {
                let fits = self.shape[axis] == 1 || self.strides[axis] == expected;
                expected *= self.shape[axis] as isize;
                fits
            })
    }

    /// Whether every element is inside a buffer of `len` elements.
    #[cfg(feature = "cuda")]
    pub(crate) fn lies_within(&self, len: usize) -> bool {
        let spans =
            || self.shape.iter().zip(self.strides.iter()).map(|(&len, &stride)| (len as isize - 1) * stride);
        let end = |clamp: fn(isize, isize) -> isize| {
            self.offset as isize + spans().map(|span| clamp(span, 0)).sum::<isize>()
        };
        self.numel() == 0 || (end(isize::min) >= 0 && end(isize::max) < len as isize)
    }

    pub(crate) fn is_broadcast(&self) -> bool {
        self.shape.iter().zip(self.strides.iter()).any(|(&len, &stride)| len > 1 && stride == 0)
    }

    /// The order that the axes have in memory. A broadcast view has none of its own and counts as row-major.
    pub(crate) fn order(&self) -> Order {
        if self.is_broadcast() || self.is_dense(Order::RowMajor) {
            return Order::RowMajor;
        }
        if self.is_dense(Order::ChannelsLast) {
            return Order::ChannelsLast;
        }
        let mut axes: Dims = (0..self.rank()).collect();
        axes.sort_by_key(|&axis| Reverse(self.strides[axis].unsigned_abs()));
        Order::Axes(axes)
    }

    /// The view that has these axes in this order. Axes left out stay at index 0.
    pub(crate) fn permute(&self, axes: &[usize]) -> Self {
        Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
            offset: self.offset,
        }
    }

    pub(crate) fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut view = Self { shape: self.shape.with(axis, len), ..*self };
        // An empty view keeps its offset, which might otherwise leave the buffer.
        if view.numel() > 0 {
            view.offset = self.offset.wrapping_add_signed(start as isize * self.strides[axis]);
        }
        view
    }

    pub(crate) fn flip(&self, axis: usize) -> Self {
        let Some(last) = self.shape[axis].checked_sub(1) else { return *self };
        let strides = self.strides.with(axis, -self.strides[axis]);
        Self { shape: self.shape, strides, offset: self.narrow(axis, last, 1).offset }
    }

    /// Repeats axes of length 1, and adds axes in front, to reach `shape`.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Self {
        let added = shape.len() - self.rank();
        let stride = |axis: usize| match axis.checked_sub(added) {
            Some(own) if self.shape[own] == shape[axis] => self.strides[own],
            _ => 0,
        };
        Self { shape: shape.into(), strides: (0..shape.len()).map(stride).collect(), offset: self.offset }
    }

    /// The same elements in row-major order under another shape, if strides can express that.
    #[inline]
    pub(crate) fn reshape(&self, shape: &[usize]) -> Option<Self> {
        if self.numel() == 0 {
            return Some(Self { offset: self.offset, ..Self::dense(shape, Order::RowMajor).ok()? });
        }
        let mut view = Self { shape: shape.into(), strides: Dims::zeros(shape.len()), offset: self.offset };
        // From the innermost axis outward, merge old axes until the next new axis divides what is `unassigned` of
        // them. Two axes can be merged only if the outer one's stride continues the inner one's.
        let mut old = self.shape.iter().zip(self.strides.iter()).rev().filter(|(len, _)| **len != 1);
        let mut unassigned = 1;
        let mut stride = 1;
        for axis in (0..shape.len()).rev() {
            while unassigned % shape[axis] != 0 {
                let (&len, &next_stride) = old.next()?;
                if unassigned == 1 {
                    stride = next_stride;
                } else if next_stride != stride * unassigned as isize {
                    return None;
                }
                unassigned *= len;
            }
            view.strides[axis] = stride;
            stride *= shape[axis] as isize;
            unassigned /= shape[axis];
        }
        Some(view)
    }
}
