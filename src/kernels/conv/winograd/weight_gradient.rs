//! The weight gradient. At each point it sums over all tiles of the batch, so K is long and C is small. A
//! task computes a block of input by output channels, over one split of the tiles.

use super::tiles::TileGrid;
use super::transform::{INPUT, OUTPUT, TILE, Transform, WEIGHT};
use super::workspace::{StorageA, Workspace};
use super::{KC, TASK_COLUMNS};
use crate::device::simd::*;
use crate::device::threads::{self, DisjointSlice};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::conv::{Geometry, Operand};
use crate::kernels::floats;
use crate::kernels::ndarray::indices;
use crate::kernels::reduce::sum_partials;

/// Split-K aims at this many tasks. It is a constant, and not the thread count, since it changes the sums.
const SPLIT_K_TARGET_TASKS: usize = 64;
/// The fewest tiles that are worth a partial result of their own.
const SPLIT_K_MIN_TILES: usize = 96;
/// The input channels of a task.
const TASK_ROWS: usize = 32;

pub(super) fn compute<const N: usize>(geometry: &Geometry, [x, upstream]: [&[f32]; 2]) -> Result<Array> {
    let ins = geometry.in_channels;
    let outs = geometry.out_channels;
    let kernel = N + 1 - TILE;
    let output_size = geometry.axes.map(|axis| axis.output);
    let input_grid = TileGrid::new(geometry.shape(Operand::Input), output_size, N, |axis, position| {
        geometry.axes[axis].input_at(position)
    });
    let output_grid = TileGrid::disjoint(geometry.shape(Operand::Output));
    let tile_count = geometry.batch * output_grid.per_image();

    let row_parts = ins.div_ceil(TASK_ROWS);
    let column_parts = outs.div_ceil(TASK_COLUMNS);
    let max_splits =
        (SPLIT_K_TARGET_TASKS / (row_parts * column_parts)).min(tile_count / SPLIT_K_MIN_TILES).max(1);
    let split_len = tile_count.div_ceil(max_splits);
    let splits = tile_count.div_ceil(split_len);
    let kc = split_len.div_ceil(split_len.div_ceil(KC));

    let mut partials = floats::output(&[splits, kernel * kernel * ins * outs], Order::RowMajor)?;
    let out = DisjointSlice::new(partials.floats_mut());
    threads::for_each(indices([splits, column_parts, row_parts]), |[split, column_part, row_part]| {
        let rows = row_part * TASK_ROWS..ins.min((row_part + 1) * TASK_ROWS);
        let columns = column_part * TASK_COLUMNS..outs.min((column_part + 1) * TASK_COLUMNS);
        let end = tile_count.min((split + 1) * split_len);
        let size = [rows.len(), kc, columns.len()];
        Workspace::with(N * N, size, StorageA::Transposed, 0, |mut workspace, _| {
            for tiles in (split * split_len..end).step_by(kc).map(|first| first..end.min(first + kc)) {
                workspace.a.transform_tiles::<N, INPUT>(x, &input_grid, tiles.clone(), rows.clone());
                workspace.b.transform_tiles::<N, OUTPUT>(
                    upstream,
                    &output_grid,
                    tiles.clone(),
                    columns.clone(),
                );
                let next = tiles.end..end.min(tiles.end + kc);
                input_grid.queue_prefetch(&mut workspace.prefetch, x, next.clone(), rows.clone());
                output_grid.queue_prefetch(&mut workspace.prefetch, upstream, next, columns.clone());
                workspace.multiply(tiles.len());
            }
            let sums = &workspace.c;
            let start = (split * kernel * kernel * ins + rows.start) * outs + columns.start;
            vectorized!(|simd| {
                let mut transform = Transform::<_, N>::new(simd);
                for row in 0..rows.len() {
                    for column in vector_starts(simd, columns.len()) {
                        let points = &sums.values[sums.at(row, column)..];
                        let filter = transform.inverse::<WEIGHT>(points, sums.point_stride);
                        for (y, taps) in filter[..kernel].iter().enumerate() {
                            for (x, tap) in taps[..kernel].iter().enumerate() {
                                let offset = start + ((y * kernel + x) * ins + row) * outs + column;
                                // SAFETY: these channels of this split are this task's.
                                tap.store_slice(unsafe { out.part(offset, lanes(simd)) });
                            }
                        }
                    }
                }
            });
        });
    });
    floats::reinterpret(sum_partials(&partials)?, &geometry.shape(Operand::Weight), Operand::Weight.order())
}
