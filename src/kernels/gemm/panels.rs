//! A right factor packed once for many small products, as the steps of a recurrence need.

use super::pack::Source;
use super::{BlockProduct, Factor, Upcoming, tile};
use crate::device::simd::*;
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

pub(in crate::kernels) struct Panels {
    packed: Array,
    depth: usize,
    /// The columns, padded to whole vectors.
    width: usize,
}

impl Panels {
    pub(in crate::kernels) fn pack(values: &[f32], factor: Factor) -> Result<Self> {
        let (panel, lanes) = vectorized!(|simd| (tile::panel_width(simd), lanes(simd)));
        let (depth, width) = (factor.depth(), factor.columns.next_multiple_of(lanes));
        let mut packed = floats::output(&[depth, width], Order::RowMajor)?;
        let source = Source { values, start: 0, factor: &factor };
        for (out, first) in packed.floats_mut().chunks_mut(depth * panel).zip((0..).step_by(panel)) {
            source.pack_rows(out, 0..depth, first..factor.columns.min(first + panel));
        }
        Ok(Self { packed, depth, width })
    }

    /// The length of a row of the result.
    pub(in crate::kernels) fn width(&self) -> usize {
        self.width
    }

    /// A function that adds `a · self` to `c`, for `rows` rows. Those of `a` start `a_stride` apart, and those of
    /// `c` are [`Self::width`] long.
    pub(in crate::kernels) fn adder(&self, rows: usize, a_stride: usize) -> impl Fn(&[f32], &mut [f32]) {
        let product = BlockProduct::new(rows, [a_stride, 1], self.width);
        move |a, c| {
            product.multiply(a, self.packed.floats(), [self.depth; 2], c, true, &mut Upcoming::default())
        }
    }
}
