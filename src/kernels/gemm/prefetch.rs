//! Software prefetch of the next block's operands, interleaved with the arithmetic on the current block.
//!
//! Packing waits for memory and the micro-kernel does not. So before a block is multiplied, the caller queues
//! the cache lines that the next block will pack, and the micro-kernel prefetches a few of them at regular
//! intervals.

use std::ops::Range;

use crate::device::simd::{MAX_LANES, prefetch};

/// More prefetches at once would fill the queues that the micro-kernel's own loads go through.
const MAX_BURST: usize = 4;

/// Cache lines to prefetch. Fill it with [`Self::push`], then call [`Self::spread_over`] once.
#[derive(Default)]
pub(in crate::kernels) struct PrefetchQueue {
    /// After `spread_over`, the next to be prefetched is last.
    lines: Vec<*const f32>,
    /// The lines in one burst.
    burst: usize,
}

impl PrefetchQueue {
    /// Queues a range of `values`. It may go past their end, since a prefetch never faults.
    #[inline(always)]
    pub(in crate::kernels) fn push(&mut self, values: &[f32], range: Range<usize>) {
        let start = values.as_ptr().wrapping_add(range.start);
        self.lines
            .extend((0..range.len().div_ceil(MAX_LANES)).map(|line| start.wrapping_add(line * MAX_LANES)));
    }

    /// Shares the lines evenly among this many bursts, and drops those that do not fit.
    pub(super) fn spread_over(&mut self, bursts: usize) {
        self.burst = self.lines.len().div_ceil(bursts).min(MAX_BURST);
        self.lines.truncate(self.burst * bursts);
        self.lines.reverse();
    }

    pub(in crate::kernels) fn clear(&mut self) {
        self.lines.clear();
    }

    #[inline(always)]
    pub(super) fn issue_burst(&mut self) {
        let left = self.lines.len().saturating_sub(self.burst);
        self.lines[left..].iter().rev().for_each(|&line| prefetch(line));
        self.lines.truncate(left);
    }
}
