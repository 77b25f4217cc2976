//! One small product whose right factor is already packed, to be repeated on different data.

use super::tile::{self, Terms};
use super::{Row, Run, Upcoming};
use crate::device::simd::*;

pub(in crate::kernels) struct BlockProduct {
    rows: Vec<Row>,
    /// Of A: from row to row, and from term to term.
    a_strides: [usize; 2],
    /// Of B and C, in whole vectors.
    width: usize,
    panel: usize,
}

impl BlockProduct {
    pub(in crate::kernels) fn new(rows: usize, a_strides: [usize; 2], width: usize) -> Self {
        let (panel, lanes) = vectorized!(|simd| (tile::panel_width(simd), lanes(simd)));
        assert!(rows > 0 && width.is_multiple_of(lanes));
        let rows = (0..rows).map(|row| Row { a: (row * a_strides[0]) as isize, c: 0 }).collect();
        Self { rows, a_strides, width, panel: panel.min(width) }
    }

    /// B lies in panels of this many columns, of which the last may have fewer.
    pub(in crate::kernels) fn panel(&self) -> usize {
        self.panel
    }

    /// Spreads `upcoming` over this many of these products.
    pub(in crate::kernels) fn pace(&self, upcoming: &mut Upcoming, products: usize, depth: usize) {
        upcoming.pace(products * self.width.div_ceil(self.panel), self.rows.len(), depth);
    }

    /// `c = a · b`, or `c += a · b`, over the first `depth` of the `b_rows` rows of B's panels.
    pub(in crate::kernels) fn multiply(
        &self,
        a: &[f32],
        b: &[f32],
        [depth, b_rows]: [usize; 2],
        c: &mut [f32],
        add: bool,
        upcoming: &mut Upcoming,
    ) {
        assert!((1..=b_rows).contains(&depth));
        assert!((self.rows.len() - 1) * self.a_strides[0] + (depth - 1) * self.a_strides[1] < a.len());
        let runs = &[Run { a: 0, b: 0, len: depth }];
        let mut first = 0;
        while first < self.width {
            let width = self.panel.min(self.width - first);
            let packed = &b[first * b_rows..][..width * depth];
            let terms = Terms {
                a: a.as_ptr(),
                a_step: self.a_strides[1] as isize,
                runs,
                packed,
                first: 0,
                add,
                paired: false,
                look_ahead: false,
            };
            // SAFETY: A is checked above, and the one run is all of `packed`.
            unsafe { tile::sum_rows(terms, width, &self.rows, &mut c[first..], self.width, upcoming) };
            first += width;
        }
    }
}
