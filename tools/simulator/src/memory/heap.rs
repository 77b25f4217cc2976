//! The allocations of global memory.

use std::ops::Range;

use super::{Buffer, WINDOW_BITS, WINDOWS};
use crate::ptx::Checked;

const ALIGNMENT: u64 = 256;
/// An allocation starts in the middle of its window, so that a negative index is still told as one.
const START: u64 = 1 << (WINDOW_BITS - 1) | ALIGNMENT;
pub const MAX_ALLOCATION: usize = (1 << (WINDOW_BITS - 1)) - ALIGNMENT as usize;

struct Allocation {
    buffer: Buffer,
    /// The smallest spans that hold all reads and all writes since [`Heap::take_footprint`].
    touched: [Option<Range<usize>>; 2],
}

/// Addresses are never used twice, so every use after a free is seen.
#[derive(Default)]
pub struct Heap {
    allocations: Vec<Option<Box<Allocation>>>,
    touched: Vec<usize>,
    pub used: usize,
}

/// What one piece of work did to one allocation.
pub struct Touch {
    pub allocation: u64,
    pub span: Range<usize>,
    pub writes: bool,
}

fn address_of(index: usize) -> u64 {
    ((index + WINDOWS.len()) as u64) << WINDOW_BITS | START
}

#[inline]
fn index_of(address: u64) -> usize {
    ((address >> WINDOW_BITS) as usize).wrapping_sub(WINDOWS.len())
}

impl Heap {
    pub fn allocate(&mut self, size: usize, backed: bool) -> u64 {
        let address = address_of(self.allocations.len());
        let buffer = Buffer::new(address, size, backed);
        self.allocations.push(Some(Box::new(Allocation { buffer, touched: [None, None] })));
        self.used += size;
        address
    }

    pub fn free(&mut self, address: u64) -> Checked<()> {
        let slot =
            self.allocations.get_mut(index_of(address)).filter(|_| address % (1 << WINDOW_BITS) == START);
        let freed =
            slot.and_then(Option::take).ok_or_else(|| format!("{address:#x} is not a live allocation"))?;
        self.used -= freed.buffer.size();
        Ok(())
    }

    /// Finds the `size` bytes at `address`, and notes that they were touched.
    #[inline]
    pub fn touch(&mut self, address: u64, size: usize, writes: bool) -> Checked<(&mut Buffer, Range<usize>)> {
        let index = index_of(address);
        let allocation = match self.allocations.get_mut(index) {
            Some(Some(allocation)) => allocation,
            Some(None) => return Err(format!("{address:#x} is in memory that was freed")),
            None => return Err(format!("out of bounds: {address:#x} is in no allocation")),
        };
        let span = allocation.buffer.span(address, size)?;
        match &mut allocation.touched[usize::from(writes)] {
            Some(hull) => *hull = hull.start.min(span.start)..hull.end.max(span.end),
            untouched => {
                *untouched = Some(span.clone());
                self.touched.push(index);
            }
        }
        Ok((&mut allocation.buffer, span))
    }

    /// What was touched since the last call.
    pub fn take_footprint(&mut self) -> Vec<Touch> {
        let mut footprint = Vec::new();
        for index in self.touched.drain(..) {
            let Some(allocation) = &mut self.allocations[index] else { continue };
            for (span, writes) in std::mem::take(&mut allocation.touched).into_iter().zip([false, true]) {
                footprint.extend(span.map(|span| Touch { allocation: address_of(index), span, writes }));
            }
        }
        footprint
    }
}
