//! The filter transform: the weight as the B operand of the forward pass and of the data gradient.

use std::ops::Range;

use super::transform::{TILE, Transform, WEIGHT};
use super::workspace::PointMatrices;
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::conv::{Geometry, Operand};
use crate::kernels::floats;
use crate::kernels::gemm::{LayoutB, MatrixB, PrefetchQueue};

/// The weight is packed in blocks of this many rows by this many columns, each with all taps:
/// `[tap, row, column]`.
const BLOCK: usize = MAX_LANES;

/// The weight as one matrix for each tap. Its rows are the channels of the given activation (K), and its
/// columns those of the result.
pub(super) struct Filter<'a> {
    values: &'a [f32],
    /// Of one tap's matrix.
    layout: LayoutB,
    /// Where the matrix of each tap starts. For the data gradient they are in reverse, which flips the
    /// filter.
    tap_offsets: Vec<usize>,
    /// After [`Self::prepack`], all blocks, in column-major order.
    packed: Option<Array>,
}

impl<'a> Filter<'a> {
    pub(super) fn new(values: &'a [f32], geometry: &Geometry, wanted: Operand) -> Self {
        let ins = geometry.in_channels;
        let outs = geometry.out_channels;
        let offsets = (0..values.len()).step_by(ins * outs);
        let (layout, tap_offsets) = match wanted {
            Operand::Output => (LayoutB::matrix([ins, outs], [outs as isize, 1]), offsets.collect()),
            _ => (LayoutB::matrix([outs, ins], [1, outs as isize]), offsets.rev().collect()),
        };
        Self { values, layout, tap_offsets, packed: None }
    }

    /// Packs all blocks once, untransformed. This pays when many tasks read each block: they then read
    /// sequentially, and need no transposition.
    pub(super) fn prepack(&mut self) -> Result<()> {
        let mut packed = floats::output(&[self.values.len()], Order::RowMajor)?;
        let rows = self.layout.section_rows;
        threads::for_each_chunk(packed.floats_mut(), self.block_len(), |start, out| {
            let rows_before = start / self.block_len() * BLOCK;
            self.pack_block(out, rows_before % rows, rows_before / rows * BLOCK);
        });
        self.packed = Some(packed);
        Ok(())
    }

    pub(super) fn block_len(&self) -> usize {
        self.tap_offsets.len() * BLOCK * BLOCK
    }

    /// The offset in `packed` of the block that starts at this row and column.
    fn block_offset(&self, row: usize, column: usize) -> usize {
        (column * self.layout.section_rows + row * BLOCK) * self.tap_offsets.len()
    }

    fn tap_matrix(&self, offset: usize) -> MatrixB<'_> {
        MatrixB { values: self.values, start: offset as isize, layout: &self.layout }
    }

    fn pack_block(&self, out: &mut [f32], row: usize, column: usize) {
        for (&offset, out) in self.tap_offsets.iter().zip(out.chunks_mut(BLOCK * BLOCK)) {
            self.tap_matrix(offset).pack_panel(out, row..row + BLOCK, column..column + BLOCK);
        }
    }

    /// Queues what [`Self::transform_into`] will read for these rows and columns.
    pub(super) fn queue_prefetch(
        &self,
        queue: &mut PrefetchQueue,
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        match &self.packed {
            Some(packed) => {
                for column in columns.step_by(BLOCK) {
                    let blocks = self.block_offset(rows.start, column)..self.block_offset(rows.end, column);
                    queue.push(packed.floats(), blocks);
                }
            }
            None => {
                for &offset in &self.tap_offsets {
                    self.tap_matrix(offset).queue_prefetch(queue, rows.clone(), columns.clone());
                }
            }
        }
    }

    /// Transforms these rows and columns into `out`. `scratch` has room for one block.
    pub(super) fn transform_into<const N: usize>(
        &self,
        out: &mut PointMatrices,
        rows: Range<usize>,
        columns: Range<usize>,
        scratch: &mut [f32],
    ) {
        // The forward pass can read the weight in place. The data gradient has to transpose it first.
        if self.packed.is_none() && self.layout.column_stride == 1 {
            let from = &self.values[rows.start * self.layout.columns + columns.start..];
            let strides = [self.tap_offsets[1], self.layout.columns];
            return transform_filters::<N>(out, from, strides, 0..rows.len(), 0..columns.len());
        }
        for (column, out_column) in columns.step_by(BLOCK).zip((0..).step_by(BLOCK)) {
            for (row, out_row) in rows.clone().step_by(BLOCK).zip((0..).step_by(BLOCK)) {
                let block = match &self.packed {
                    Some(packed) => &packed.floats()[self.block_offset(row, column)..],
                    None => {
                        self.pack_block(scratch, row, column);
                        &*scratch
                    }
                };
                let strides = [BLOCK * BLOCK, BLOCK];
                transform_filters::<N>(
                    out,
                    block,
                    strides,
                    out_row..out_row + BLOCK,
                    out_column..out_column + BLOCK,
                );
            }
        }
    }
}

/// Transforms the filters in `from`, whose columns are contiguous, into these rows and columns of `out`.
fn transform_filters<const N: usize>(
    out: &mut PointMatrices,
    from: &[f32],
    [tap_stride, row_stride]: [usize; 2],
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let kernel = N + 1 - TILE;
    let [tap_rows, tap_columns]: [[usize; N]; 2] =
        [kernel * tap_stride, tap_stride].map(|stride| std::array::from_fn(|tap| tap * stride));
    vectorized!(|simd| {
        let mut transform = Transform::<_, N>::new(simd);
        for (index, row) in rows.enumerate() {
            for column in vector_starts(simd, columns.len()) {
                let from = &from[index * row_stride + column..];
                let at = out.at(row, columns.start + column);
                transform.forward::<WEIGHT>(
                    from,
                    [&tap_rows, &tap_columns],
                    &mut out.values[at..],
                    out.point_stride,
                );
            }
        }
    });
}
