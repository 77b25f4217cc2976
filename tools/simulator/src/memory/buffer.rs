//! A run of bytes with exact bounds, and the last write and the reads of each.

use std::ops::Range;

use super::history::{Accessor, HOST, IN_FLIGHT, Stamp};
use crate::machine::WARP_SIZE;
use crate::ptx::Checked;

pub struct Buffer {
    base: u64,
    size: usize,
    /// Empty in a buffer that a dry run made.
    pub bytes: Vec<u8>,
    /// The write and the reads of each `1 << cell_bits` bytes. Cells split when a narrower access comes.
    cells: Vec<[Stamp; 2]>,
    cell_bits: u32,
}

impl Buffer {
    pub fn new(base: u64, size: usize, backed: bool) -> Self {
        let stored = if backed { size } else { 0 };
        Self { base, size, bytes: vec![0; stored], cells: vec![[0; 2]; stored.div_ceil(16)], cell_bits: 4 }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_backed(&self) -> bool {
        self.bytes.len() == self.size
    }

    /// The offsets of the `size` bytes at `address`.
    #[inline]
    pub fn span(&self, address: u64, size: usize) -> Checked<Range<usize>> {
        let start = address.wrapping_sub(self.base) as usize;
        if start > self.size || size > self.size - start {
            return Err(format!("out of bounds: {size} bytes at offset {} of {}", start as isize, self.size));
        }
        Ok(start..start + size)
    }

    #[inline]
    fn cells(&mut self, span: &Range<usize>) -> &mut [[Stamp; 2]] {
        self.fit_cells(span.start | span.end);
        &mut self.cells[span.start >> self.cell_bits..span.end >> self.cell_bits]
    }

    /// Splits the cells until `edges`, the union of some offsets' bits, falls between them.
    #[inline]
    fn fit_cells(&mut self, edges: usize) {
        if edges.trailing_zeros() < self.cell_bits {
            self.split_cells(edges.trailing_zeros());
        }
    }

    #[cold]
    fn split_cells(&mut self, cell_bits: u32) {
        let finer = self.cell_bits - cell_bits;
        self.cells = (0..self.cells.len() << finer).map(|index| self.cells[index >> finer]).collect();
        self.cell_bits = cell_bits;
    }

    pub fn read(&mut self, span: Range<usize>, accessor: Accessor) -> Checked<&[u8]> {
        for cell in self.cells(&span) {
            if !note_read(cell, &accessor) {
                return Err(match cell[0] {
                    write if write < accessor.born => {
                        format!("reads memory that was never written, at offset {}", span.start)
                    }
                    write => accessor.race(write, "write"),
                });
            }
        }
        Ok(&self.bytes[span])
    }

    /// Reads `SIZE` bytes for each lane of the warp that `first` leads, at aligned offsets within bounds.
    /// Returns false at a fault, which [`Self::read`] can then explain.
    #[inline]
    pub fn gather<const SIZE: usize>(
        &mut self,
        offsets: impl Iterator<Item = (usize, usize)>,
        first: Accessor,
        values: &mut [[u8; 16]; WARP_SIZE],
    ) -> bool {
        self.fit_cells(SIZE);
        let (bits, count) = (self.cell_bits, SIZE >> self.cell_bits);
        for (lane, offset) in offsets {
            let accessor = first.lane(lane);
            if !self.cells[offset >> bits..][..count].iter_mut().all(|cell| note_read(cell, &accessor)) {
                return false;
            }
            values[lane][..SIZE].copy_from_slice(&self.bytes[offset..][..SIZE]);
        }
        true
    }

    #[inline]
    pub fn write(&mut self, span: Range<usize>, bytes: &[u8], accessor: Accessor) -> Checked<()> {
        // Threads may store the same value together, as when they raise a flag: any order gives one result.
        let unchanged = self.bytes[span.clone()].iter().zip(bytes).all(|(old, new)| old == new);
        for [write, reads] in self.cells(&span) {
            if !accessor.follows(*reads) {
                return Err(accessor.race(*reads, "read"));
            }
            *write = match accessor.follows(*write) {
                true => accessor.stamp,
                false if unchanged && *write != IN_FLIGHT => accessor.merge(*write),
                false => return Err(accessor.race(*write, "write")),
            };
        }
        self.bytes[span].copy_from_slice(bytes);
        Ok(())
    }

    /// Marks what was just written as not there until [`Self::land`].
    pub fn take_off(&mut self, span: Range<usize>) {
        self.mark_written(&span, IN_FLIGHT);
    }

    pub fn land(&mut self, span: Range<usize>, accessor: Accessor) {
        self.mark_written(&span, accessor.stamp);
    }

    fn mark_written(&mut self, span: &Range<usize>, stamp: Stamp) {
        self.cells(span).iter_mut().for_each(|[write, _]| *write = stamp);
    }

    /// Lends bytes for the host to write.
    pub fn overwrite(&mut self, span: Range<usize>) -> &mut [u8] {
        self.mark_written(&span, HOST);
        &mut self.bytes[span]
    }

    /// The stretches of `span` that were never written.
    pub fn gaps(&mut self, span: &Range<usize>) -> Vec<Range<usize>> {
        self.cells(span);
        let (bits, mut start, mut gaps) = (self.cell_bits, span.start, Vec::new());
        for run in self.cells(span).chunk_by(|a, b| (a[0] == 0) == (b[0] == 0)) {
            let end = start + (run.len() << bits);
            gaps.extend((run[0][0] == 0).then_some(start..end));
            start = end;
        }
        gaps
    }

    pub fn forget(&mut self, span: &Range<usize>) {
        self.mark_written(span, 0);
    }
}

/// Adds a read to a cell, unless it is a fault.
#[inline(always)]
fn note_read([write, reads]: &mut [Stamp; 2], accessor: &Accessor) -> bool {
    if accessor.adds_nothing_to(*reads) {
        return true;
    }
    let is_valid = *write >= accessor.born && accessor.follows(*write);
    if is_valid {
        *reads = accessor.merge(*reads);
    }
    is_valid
}
