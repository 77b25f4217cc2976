//! A right factor packed once for many small products, as the steps of a recurrence need.

use super::pack::Source;
use super::tile::{self, TILE_ROWS, Terms};
use super::{Factor, Row, Run};
use crate::device::simd::*;
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

pub(in crate::kernels) struct Panels {
    packed: Array,
    depth: usize,
    /// The columns, padded to whole vectors.
    width: usize,
    panel: usize,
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
        Ok(Self { packed, depth, width, panel })
    }

    /// The length of a row of the result.
    pub(in crate::kernels) fn width(&self) -> usize {
        self.width
    }

    /// Adds `a · self` to `c`. The rows of `a` start `a_stride` apart, and those of `c` are [`Self::width`] long.
    pub(in crate::kernels) fn multiply_add(&self, a: &[f32], a_stride: usize, c: &mut [f32]) {
        let count = c.len() / self.width;
        assert!(count == 0 || (count - 1) * a_stride + self.depth <= a.len());
        let runs = &[Run { a: 0, b: 0, len: self.depth }];
        for (index, packed) in self.packed.floats().chunks(self.depth * self.panel).enumerate() {
            let terms = Terms { a: a.as_ptr(), a_step: 1, runs, packed, first: 0 };
            for first in (0..count).step_by(TILE_ROWS) {
                let rows: [_; TILE_ROWS] =
                    std::array::from_fn(|row| Row { a: ((first + row) * a_stride) as isize, c: 0 });
                let (rows, c) = (&rows[..TILE_ROWS.min(count - first)], &mut c[first * self.width..]);
                // SAFETY: A is checked above, and the one run is the whole panel.
                unsafe {
                    tile::add_rows(
                        terms,
                        packed.len() / self.depth,
                        rows,
                        &mut c[index * self.panel..],
                        self.width,
                    )
                };
            }
        }
    }
}
