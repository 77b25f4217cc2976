//! Copying a block of B into the order in which the tiles read it.

use std::ops::Range;

use super::{Factor, Upcoming};
use crate::device::simd::*;

/// B, or one instance of it.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct Source<'a> {
    pub values: &'a [f32],
    pub start: isize,
    pub factor: &'a Factor,
}

impl Source<'_> {
    /// The stretches of `rows` that are evenly spaced: their place among `rows`, and their offset at `column`.
    #[inline(always)]
    fn stretches(&self, rows: Range<usize>, column: usize) -> impl Iterator<Item = (Range<usize>, isize)> {
        let Factor { section_rows, section_stride, row_stride, column_stride, .. } = *self.factor;
        let start = self.start + column as isize * column_stride;
        (rows.start / section_rows..rows.end.div_ceil(section_rows)).map(move |section| {
            let top = section * section_rows;
            let (first, end) = (rows.start.max(top), rows.end.min(top + section_rows));
            let offset = start + section as isize * section_stride + (first - top) as isize * row_stride;
            (first - rows.start..end - rows.start, offset)
        })
    }

    #[inline(always)]
    fn at(&self, offset: isize, row: usize, column: usize) -> usize {
        (offset + row as isize * self.factor.row_stride + column as isize * self.factor.column_stride)
            as usize
    }

    /// Lists what packing this part will read, if it lies in runs.
    pub(in crate::kernels) fn announce(
        &self,
        upcoming: &mut Upcoming,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        for (place, offset) in self.stretches(rows, columns.start) {
            let mut add = |start: usize, len: usize| upcoming.add(self.values, start..start + len);
            if self.factor.column_stride == 1 {
                (0..place.len()).for_each(|row| add(self.at(offset, row, 0), columns.len()));
            } else if self.factor.row_stride == 1 {
                (0..columns.len()).for_each(|column| add(self.at(offset, 0, column), place.len()));
            }
        }
    }

    /// Packs row after row, each padded with zeros to whole vectors.
    pub(in crate::kernels) fn pack_rows(&self, out: &mut [f32], rows: Range<usize>, columns: Range<usize>) {
        vectorized!(|simd| self.pack_rows_with(simd, out, rows, columns));
    }

    #[inline(always)]
    fn pack_rows_with<S: Simd>(&self, simd: S, out: &mut [f32], rows: Range<usize>, columns: Range<usize>) {
        let (lanes, count) = (lanes(simd), columns.len());
        let width = count.next_multiple_of(lanes);
        for (place, offset) in self.stretches(rows, columns.start) {
            let out = &mut out[place.start * width..place.end * width];
            if self.factor.column_stride == 1 {
                for (row, out) in out.chunks_exact_mut(width).enumerate() {
                    let values = &self.values[self.at(offset, row, 0)..][..count];
                    for start in vector_starts(simd, count) {
                        store(simd, out, start, load(simd, values, start));
                    }
                }
                continue;
            }
            let squares =
                if self.factor.row_stride == 1 { [place.len() / lanes, count / lanes] } else { [0, 0] };
            for column in (0..squares[1]).map(|square| square * lanes) {
                for row in (0..squares[0]).map(|square| square * lanes) {
                    self.transpose(
                        simd,
                        self.at(offset, row, column),
                        &mut out[row * width + column..],
                        width,
                    );
                }
            }
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                let done = if row < squares[0] * lanes { squares[1] * lanes } else { 0 };
                for (column, slot) in out.iter_mut().enumerate().skip(done) {
                    *slot = if column < count { self.values[self.at(offset, row, column)] } else { 0.0 };
                }
            }
        }
    }

    /// Turns one square whose columns are vectors into rows of `out`.
    #[inline(always)]
    fn transpose<S: Simd>(&self, simd: S, corner: usize, out: &mut [f32], width: usize) {
        let lanes = lanes(simd);
        let mut vectors = [splat(simd, 0.0); MAX_LANES];
        for (column, vector) in vectors[..lanes].iter_mut().enumerate() {
            *vector =
                Vector::<S>::from_slice(simd, &self.values[self.at(corner as isize, 0, column)..][..lanes]);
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

    /// Packs column after column, `spacing` apart.
    pub(super) fn pack_columns(&self, out: &mut [f32], rows: Range<usize>, spacing: usize) {
        for column in 0..self.factor.columns {
            for (place, offset) in self.stretches(rows.clone(), column) {
                for (row, slot) in out[column * spacing..][place].iter_mut().enumerate() {
                    *slot = self.values[self.at(offset, row, 0)];
                }
            }
        }
    }
}
