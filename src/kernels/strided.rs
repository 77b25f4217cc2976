//! The argument with which a CUDA kernel finds its elements in two strided views of one shape.

use bytemuck::{Pod, Zeroable};

use crate::device::cuda::{Divisor, Grid, int};
use crate::device::{Array, MAX_RANK, Order, StridedIter};
use crate::error::Result;

/// `Strided` of `strided.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Strided {
    /// The number of threads.
    count: i32,
    rank: i32,
    lens: [Divisor; MAX_RANK],
    strides: [[i32; 2]; MAX_RANK],
}

impl Strided {
    /// Iterates over the views in `order`. Each thread takes `max_lanes` consecutive elements if both views
    /// are contiguous and aligned for that, and otherwise one. Also returns the number that it chose.
    pub(super) fn new(views: [&Array; 2], order: Order, max_lanes: usize) -> Result<(Self, usize)> {
        let mut iter = StridedIter::new(views.map(Array::layout), order);
        let outer_strides = iter.strides[1..iter.lens.len()].as_flattened();
        let aligned = iter.inner_strides() == [1; 2]
            && iter.lens[0].is_multiple_of(max_lanes)
            && outer_strides.iter().all(|stride| stride.unsigned_abs().is_multiple_of(max_lanes))
            && views.iter().all(|view| view.layout().offset.is_multiple_of(max_lanes));
        let lanes = if aligned { max_lanes } else { 1 };
        iter.lens[0] /= lanes;
        iter.strides[0] = iter.inner_strides().map(|step| step * lanes as isize);

        let mut strided =
            Self { count: int(views[0].numel() / lanes)?, rank: iter.lens.len() as i32, ..Self::zeroed() };
        for (axis, &len) in iter.lens.iter().enumerate() {
            strided.lens[axis] = Divisor::new(len)?;
            strided.strides[axis] = [int(iter.strides[axis][0])?, int(iter.strides[axis][1])?];
        }
        Ok((strided, lanes))
    }

    /// One thread for each vector of elements.
    pub(super) fn grid(&self) -> Grid {
        Grid::threads(self.count as usize)
    }
}
