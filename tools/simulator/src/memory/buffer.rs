//! A run of bytes with exact bounds, and the last write and the reads of each.

use std::ops::Range;

use super::history::{Accessor, HOST, IN_FLIGHT, Stamp};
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
        Self { base, size, bytes: vec![0; stored], cells: vec![[0; 2]; stored.div_ceil(4)], cell_bits: 2 }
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
        while (span.start | span.end) % (1 << self.cell_bits) != 0 {
            self.split_cells();
        }
        &mut self.cells[span.start >> self.cell_bits..span.end >> self.cell_bits]
    }

    #[cold]
    fn split_cells(&mut self) {
        self.cells = self.cells.iter().flat_map(|&cell| [cell; 2]).collect();
        self.cell_bits -= 1;
    }

    #[inline]
    pub fn read(&mut self, span: Range<usize>, accessor: Accessor) -> Checked<&[u8]> {
        for [write, reads] in self.cells(&span) {
            if *write < accessor.born {
                return Err(never_written(span.start));
            }
            if !accessor.follows(*write) {
                return Err(accessor.race(*write, "write"));
            }
            *reads = accessor.merge(*reads);
        }
        Ok(&self.bytes[span])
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

#[cold]
fn never_written(offset: usize) -> String {
    format!("reads memory that was never written, at offset {offset}")
}
