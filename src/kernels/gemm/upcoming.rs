//! Fetching what the next block will read while the tiles of this one keep the arithmetic busy.

use std::ops::Range;

use super::tile::{STRETCH, TILE_ROWS};
use crate::device::simd::{MAX_LANES, prefetch};

/// More than this at once would fill the queues that the tiles' own loads go through.
const LONGEST_BURST: usize = 4;

/// Cache lines to ask for, a few after every stretch of a tile's terms.
#[derive(Default)]
pub(in crate::kernels) struct Upcoming {
    /// The next is last.
    lines: Vec<*const f32>,
    burst: usize,
}

impl Upcoming {
    /// Adds a range of `values`, which may reach past their end.
    #[inline(always)]
    pub(in crate::kernels) fn add(&mut self, values: &[f32], range: Range<usize>) {
        let start = values.as_ptr().wrapping_add(range.start);
        self.lines
            .extend((0..range.len().div_ceil(MAX_LANES)).map(|line| start.wrapping_add(line * MAX_LANES)));
    }

    /// Spreads the lines that were added over `products` products of `rows` by `depth` by one panel.
    pub(in crate::kernels) fn pace(&mut self, products: usize, rows: usize, depth: usize) {
        let stretches = products * rows.div_ceil(TILE_ROWS) * depth.div_ceil(STRETCH);
        self.burst = self.lines.len().div_ceil(stretches).min(LONGEST_BURST);
        self.lines.truncate(self.burst * stretches);
        self.lines.reverse();
    }

    pub(in crate::kernels) fn clear(&mut self) {
        self.lines.clear();
    }

    #[inline(always)]
    pub(super) fn fetch_some(&mut self) {
        let left = self.lines.len().saturating_sub(self.burst);
        self.lines[left..].iter().rev().for_each(|&line| prefetch(line));
        self.lines.truncate(left);
    }
}
