//! Iterating over strided views, like PyTorch's `TensorIterator`.
//!
//! A *run* is a stretch of elements along the innermost axis, which a kernel handles in its inner loop.

use std::ops::Range;

use super::{Dims, Layout, MAX_RANK, Order};

/// An iteration over `N` views of one shape, with adjacent axes coalesced wherever all the views allow it.
pub(crate) struct StridedIter<const N: usize> {
    /// The lengths of the coalesced axes, from the innermost outward; never empty.
    pub lens: Dims,
    /// For each of those axes, its stride in each view.
    pub strides: [[isize; N]; MAX_RANK],
    starts: [usize; N],
}

impl<const N: usize> StridedIter<N> {
    pub(crate) fn new(layouts: [&Layout; N], order: Order) -> Self {
        let shape = layouts[0].shape;
        let mut lens = Dims::<usize>::default();
        let mut strides = [[1; N]; MAX_RANK];
        for axis in order.innermost_first(shape.len()).filter(|&axis| shape[axis] != 1) {
            let outer = layouts.map(|layout| layout.strides[axis]);
            match lens.len().checked_sub(1) {
                Some(inner) if outer == strides[inner].map(|stride| stride * lens[inner] as isize) => {
                    lens[inner] *= shape[axis];
                }
                _ => {
                    strides[lens.len()] = outer;
                    lens.push(shape[axis]);
                }
            }
        }
        if lens.is_empty() {
            lens.push(1);
        }
        Self { lens, strides, starts: layouts.map(|layout| layout.offset) }
    }

    /// The stride of the innermost axis, in each view.
    pub(crate) fn inner_strides(&self) -> [isize; N] {
        self.strides[0]
    }

    /// Calls `visit(starts, len)` for each run among the elements numbered `range`, with the offset of its first
    /// element in each view.
    #[inline(always)]
    pub(crate) fn for_each_run(&self, range: Range<usize>, mut visit: impl FnMut([usize; N], usize)) {
        if range.is_empty() {
            return;
        }
        let lens = &*self.lens;
        let advance = |starts: [usize; N], axis: usize, by: isize| {
            std::array::from_fn(|view| starts[view].wrapping_add_signed(by * self.strides[axis][view]))
        };
        // `index` counts along the outer axes like an odometer. `row_starts` is where its row starts in each view.
        let mut index = [0; MAX_RANK];
        let mut row_starts = self.starts;
        let mut rest = range.start / lens[0];
        for axis in 1..lens.len() {
            index[axis] = rest % lens[axis];
            rest /= lens[axis];
            row_starts = advance(row_starts, axis, index[axis] as isize);
        }
        let mut skip = range.start % lens[0];
        let mut remaining = range.len();
        while remaining > 0 {
            let len = remaining.min(lens[0] - skip);
            visit(advance(row_starts, 0, skip as isize), len);
            skip = 0;
            remaining -= len;
            for axis in 1..lens.len() {
                index[axis] += 1;
                if index[axis] < lens[axis] {
                    row_starts = advance(row_starts, axis, 1);
                    break;
                }
                index[axis] = 0;
                row_starts = advance(row_starts, axis, 1 - lens[axis] as isize);
            }
        }
    }
}
