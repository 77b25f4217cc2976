//! The weight as the right factor of the products that make an activation.

use std::ops::Range;

use super::stacks::Stack;
use super::transform::{TILE, Transform, WEIGHT};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::conv::{Geometry, Operand};
use crate::kernels::floats;
use crate::kernels::gemm::{Factor, Source, Upcoming};

/// A piece is this many rows by this many columns, of every tap.
const PIECE: usize = MAX_LANES;

/// A matrix for each tap, from the channels of the given activation to those of the result.
pub(super) struct Kernel<'a> {
    values: &'a [f32],
    factor: Factor,
    /// Where the matrix of each tap starts, in the order in which the taps meet the source.
    taps: Vec<usize>,
    /// All the pieces, down each column of them in turn.
    pieces: Option<Array>,
}

impl<'a> Kernel<'a> {
    pub(super) fn new(values: &'a [f32], geometry: &Geometry, wanted: Operand) -> Self {
        let (ins, outs) = (geometry.in_channels, geometry.out_channels);
        let taps = (0..values.len()).step_by(ins * outs);
        let (factor, taps) = match wanted {
            Operand::Output => (Factor::matrix([ins, outs], [outs as isize, 1]), taps.collect()),
            _ => (Factor::matrix([outs, ins], [1, outs as isize]), taps.rev().collect()),
        };
        Self { values, factor, taps, pieces: None }
    }

    /// Copies all the pieces once, for when many tasks read each. They are then read in the order that they
    /// lie in, and need no transposing.
    pub(super) fn pack(&mut self) -> Result<()> {
        let (mut pieces, rows) =
            (floats::output(&[self.values.len()], Order::RowMajor)?, self.factor.section_rows);
        threads::for_each_chunk(pieces.floats_mut(), self.piece_len(), |start, out| {
            let first = start / self.piece_len() * PIECE;
            self.copy_piece(out, first % rows, first / rows * PIECE);
        });
        self.pieces = Some(pieces);
        Ok(())
    }

    pub(super) fn piece_len(&self) -> usize {
        self.taps.len() * PIECE * PIECE
    }

    fn piece_start(&self, row: usize, column: usize) -> usize {
        (column * self.factor.section_rows + row * PIECE) * self.taps.len()
    }

    fn tap(&self, start: usize) -> Source<'_> {
        Source { values: self.values, start: start as isize, factor: &self.factor }
    }

    fn copy_piece(&self, out: &mut [f32], row: usize, column: usize) {
        for (&start, out) in self.taps.iter().zip(out.chunks_mut(PIECE * PIECE)) {
            self.tap(start).pack_rows(out, row..row + PIECE, column..column + PIECE);
        }
    }

    pub(super) fn announce(&self, upcoming: &mut Upcoming, rows: Range<usize>, columns: Range<usize>) {
        match &self.pieces {
            Some(pieces) => {
                for column in columns.step_by(PIECE) {
                    upcoming.add(
                        pieces.floats(),
                        self.piece_start(rows.start, column)..self.piece_start(rows.end, column),
                    );
                }
            }
            None => self
                .taps
                .iter()
                .for_each(|&start| self.tap(start).announce(upcoming, rows.clone(), columns.clone())),
        }
    }

    /// Transforms a block into `stack`. `spare` has room for one piece.
    pub(super) fn fill<const N: usize>(
        &self,
        stack: &mut Stack,
        rows: Range<usize>,
        columns: Range<usize>,
        spare: &mut [f32],
    ) {
        if self.pieces.is_none() && self.factor.column_stride == 1 {
            let from = &self.values[rows.start * self.factor.columns + columns.start..];
            return transform::<N>(
                stack,
                from,
                [self.taps[1], self.factor.columns],
                0..rows.len(),
                0..columns.len(),
            );
        }
        for (column, across) in columns.step_by(PIECE).zip((0..).step_by(PIECE)) {
            for (row, down) in rows.clone().step_by(PIECE).zip((0..).step_by(PIECE)) {
                let piece = match &self.pieces {
                    Some(pieces) => &pieces.floats()[self.piece_start(row, column)..],
                    None => {
                        self.copy_piece(spare, row, column);
                        &*spare
                    }
                };
                transform::<N>(
                    stack,
                    piece,
                    [PIECE * PIECE, PIECE],
                    down..down + PIECE,
                    across..across + PIECE,
                );
            }
        }
    }
}

/// Transforms the kernels in `from` into these rows and columns of the stack.
fn transform<const N: usize>(
    stack: &mut Stack,
    from: &[f32],
    [tap_stride, row_stride]: [usize; 2],
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let taps: [[usize; N]; 2] =
        [(N + 1 - TILE) * tap_stride, tap_stride].map(|stride| std::array::from_fn(|tap| tap * stride));
    vectorized!(|simd| {
        let mut transform = Transform::<_, N>::new(simd);
        for (nth, row) in rows.enumerate() {
            for column in vector_starts(simd, columns.len()) {
                let (from, at) = (&from[nth * row_stride + column..], stack.at(row, columns.start + column));
                transform.scatter::<WEIGHT>(from, [&taps[0], &taps[1]], &mut stack.values[at..], stack.plane);
            }
        }
    });
}
