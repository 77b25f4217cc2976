//! Packing: copying a part of B into the contiguous order in which a micro-kernel reads it.

use std::ops::Range;

use super::prefetch::PrefetchQueue;
use super::problem::LayoutB;
use crate::device::simd::*;

/// The B of one GEMM, as it lies before packing.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct MatrixB<'a> {
    pub values: &'a [f32],
    pub start: isize,
    pub layout: &'a LayoutB,
}

impl MatrixB<'_> {
    /// Splits `rows` where B's sections end. For each part, gives its range counted from `rows.start`, and
    /// the offset of its first row at `column`.
    #[inline(always)]
    fn split_by_section(
        &self,
        rows: Range<usize>,
        column: usize,
    ) -> impl Iterator<Item = (Range<usize>, isize)> {
        let LayoutB { section_rows, section_stride, row_stride, column_stride, .. } = *self.layout;
        let start = self.start + column as isize * column_stride;
        (rows.start / section_rows..rows.end.div_ceil(section_rows)).map(move |section| {
            let top = section * section_rows;
            let first = rows.start.max(top);
            let end = rows.end.min(top + section_rows);
            let offset = start + section as isize * section_stride + (first - top) as isize * row_stride;
            (first - rows.start..end - rows.start, offset)
        })
    }

    #[inline(always)]
    fn index(&self, offset: isize, row: usize, column: usize) -> usize {
        (offset + row as isize * self.layout.row_stride + column as isize * self.layout.column_stride)
            as usize
    }

    /// Queues what packing this part will read, if its rows or its columns are contiguous.
    pub(in crate::kernels) fn queue_prefetch(
        &self,
        queue: &mut PrefetchQueue,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        for (part, offset) in self.split_by_section(rows, columns.start) {
            let mut push = |start: usize, len: usize| queue.push(self.values, start..start + len);
            if self.layout.column_stride == 1 {
                (0..part.len()).for_each(|row| push(self.index(offset, row, 0), columns.len()));
            } else if self.layout.row_stride == 1 {
                (0..columns.len()).for_each(|column| push(self.index(offset, 0, column), part.len()));
            }
        }
    }

    /// Packs one panel: row after row, each padded with zeros to whole vectors.
    pub(in crate::kernels) fn pack_panel(&self, out: &mut [f32], rows: Range<usize>, columns: Range<usize>) {
        vectorized!(|simd| self.pack_panel_with(simd, out, rows, columns));
    }

    #[inline(always)]
    fn pack_panel_with<S: Simd>(&self, simd: S, out: &mut [f32], rows: Range<usize>, columns: Range<usize>) {
        let lanes = lanes(simd);
        let count = columns.len();
        let width = count.next_multiple_of(lanes);
        for (part, offset) in self.split_by_section(rows, columns.start) {
            let out = &mut out[part.start * width..part.end * width];
            if self.layout.column_stride == 1 {
                for (row, out) in out.chunks_exact_mut(width).enumerate() {
                    let values = &self.values[self.index(offset, row, 0)..][..count];
                    for start in vector_starts(simd, count) {
                        store(simd, out, start, load(simd, values, start));
                    }
                }
                continue;
            }
            // A column-major B is transposed in registers, in squares of `lanes`. Whatever those leave is
            // copied element by element.
            let [square_rows, square_columns] =
                if self.layout.row_stride == 1 { [part.len() / lanes, count / lanes] } else { [0, 0] };
            for column in (0..square_columns).map(|square| square * lanes) {
                for row in (0..square_rows).map(|square| square * lanes) {
                    self.transpose(
                        simd,
                        self.index(offset, row, column),
                        &mut out[row * width + column..],
                        width,
                    );
                }
            }
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                let done = if row < square_rows * lanes { square_columns * lanes } else { 0 };
                for (column, slot) in out.iter_mut().enumerate().skip(done) {
                    *slot = if column < count { self.values[self.index(offset, row, column)] } else { 0.0 };
                }
            }
        }
    }

    /// Transposes the `lanes` x `lanes` square at `corner`, whose columns are contiguous, into rows of `out`.
    #[inline(always)]
    fn transpose<S: Simd>(&self, simd: S, corner: usize, out: &mut [f32], width: usize) {
        let lanes = lanes(simd);
        let mut vectors = [splat(simd, 0.0); MAX_LANES];
        for (column, vector) in vectors[..lanes].iter_mut().enumerate() {
            *vector = Vector::<S>::from_slice(
                simd,
                &self.values[self.index(corner as isize, 0, column)..][..lanes],
            );
        }
        // Each perfect shuffle moves one bit of the index from the vector's number to the lane's.
        for _ in 0..lanes.ilog2() {
            let before = vectors;
            for pair in 0..lanes / 2 {
                (vectors[2 * pair], vectors[2 * pair + 1]) =
                    before[pair].interleave(before[pair + lanes / 2]);
            }
        }
        for (row, vector) in vectors[..lanes].iter().enumerate() {
            vector.store_slice(&mut out[row * width..][..lanes]);
        }
    }

    /// Packs for the skinny kernel: column after column, `out_stride` apart.
    pub(super) fn pack_columns(&self, out: &mut [f32], rows: Range<usize>, out_stride: usize) {
        for column in 0..self.layout.columns {
            for (part, offset) in self.split_by_section(rows.clone(), column) {
                for (row, slot) in out[column * out_stride..][part].iter_mut().enumerate() {
                    *slot = self.values[self.index(offset, row, 0)];
                }
            }
        }
    }
}
