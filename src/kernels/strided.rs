//! Two strided views as a CUDA kernel walks them.

use bytemuck::{Pod, Zeroable};

use crate::device::cuda::{Divisor, Grid, int};
use crate::device::{Array, MAX_RANK, Order, Walk};
use crate::error::Result;

/// `Strided` of `strided.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Strided {
    count: i32,
    rank: i32,
    lens: [Divisor; MAX_RANK],
    strides: [[i32; 2]; MAX_RANK],
}

impl Strided {
    /// A walk in `order` that visits `lanes` neighbours at a time if both views allow it, and else single
    /// elements. Also gives which of the two it is.
    pub(super) fn new(views: [&Array; 2], order: Order, lanes: usize) -> Result<(Self, usize)> {
        let mut walk = Walk::new(views.map(Array::layout), order);
        let outer_strides = walk.strides[1..walk.lens.len()].as_flattened();
        let aligned = walk.steps() == [1; 2]
            && walk.lens[0].is_multiple_of(lanes)
            && outer_strides.iter().all(|stride| stride.unsigned_abs().is_multiple_of(lanes))
            && views.iter().all(|view| view.layout().offset.is_multiple_of(lanes));
        let lanes = if aligned { lanes } else { 1 };
        walk.lens[0] /= lanes;
        walk.strides[0] = walk.steps().map(|step| step * lanes as isize);

        let mut strided =
            Self { count: int(views[0].numel() / lanes)?, rank: walk.lens.len() as i32, ..Self::zeroed() };
        for (axis, &len) in walk.lens.iter().enumerate() {
            strided.lens[axis] = Divisor::new(len)?;
            strided.strides[axis] = [int(walk.strides[axis][0])?, int(walk.strides[axis][1])?];
        }
        Ok((strided, lanes))
    }

    pub(super) fn grid(&self) -> Grid {
        Grid::threads(self.count as usize)
    }
}
