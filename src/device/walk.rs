//! Visiting the elements of strided views, in runs along the innermost axis.

use std::ops::Range;

use super::{Dims, Layout, MAX_RANK, Order};

/// A walk over `N` views of one shape, with the axes joined wherever all the views allow it.
pub(crate) struct Walk<const N: usize> {
    /// From the innermost axis outward; never empty.
    pub lens: Dims,
    pub strides: [[isize; N]; MAX_RANK],
    starts: [usize; N],
}

impl<const N: usize> Walk<N> {
    pub(crate) fn new(layouts: [&Layout; N], order: Order) -> Self {
        let shape = layouts[0].shape;
        let (mut lens, mut strides) = (Dims::<usize>::default(), [[1; N]; MAX_RANK]);
        for &axis in order.axes(shape.len()).iter().rev().filter(|&&axis| shape[axis] != 1) {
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

    /// The distance between the elements of a run, in each view.
    pub(crate) fn steps(&self) -> [isize; N] {
        self.strides[0]
    }

    /// Calls `visit(starts, len)` for each run among the elements numbered `range`.
    #[inline(always)]
    pub(crate) fn for_each_run(&self, range: Range<usize>, mut visit: impl FnMut([usize; N], usize)) {
        if range.is_empty() {
            return;
        }
        let lens = &*self.lens;
        let advance = |starts: [usize; N], axis: usize, by: isize| {
            std::array::from_fn(|view| starts[view].wrapping_add_signed(by * self.strides[axis][view]))
        };
        let (mut index, mut line, mut rest) = ([0; MAX_RANK], self.starts, range.start / lens[0]);
        for axis in 1..lens.len() {
            (index[axis], rest) = (rest % lens[axis], rest / lens[axis]);
            line = advance(line, axis, index[axis] as isize);
        }
        let (mut skip, mut left) = (range.start % lens[0], range.len());
        while left > 0 {
            let len = left.min(lens[0] - skip);
            visit(advance(line, 0, skip as isize), len);
            (skip, left) = (0, left - len);
            for axis in 1..lens.len() {
                index[axis] += 1;
                if index[axis] < lens[axis] {
                    line = advance(line, axis, 1);
                    break;
                }
                index[axis] = 0;
                line = advance(line, axis, 1 - lens[axis] as isize);
            }
        }
    }
}
