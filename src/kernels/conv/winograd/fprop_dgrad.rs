//! The forward pass, and the data gradient, which is the same convolution with the filter flipped and its
//! channel axes swapped. A task computes some channels of some tiles of the result.

use std::ops::Range;

use super::filter::Filter;
use super::tiles::{OUTSIDE, TileGrid};
use super::transform::{INPUT, OUTPUT, TILE, Transform};
use super::workspace::{PointMatrices, StorageA, Workspace};
use super::{KC, TASK_COLUMNS};
use crate::device::simd::*;
use crate::device::threads::{self, DisjointSlice};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::conv::{Geometry, Operand};
use crate::kernels::floats;
use crate::kernels::gemm::MR;
use crate::kernels::ndarray::indices;

/// The most tiles of a task, so that its workspace about fits a second-level cache of 1 MB.
const fn max_task_tiles<const N: usize>() -> usize {
    if N == 6 { 36 } else { 24 }
}

/// `x` is the given activation. With reflected padding, `wanted` must be the output.
pub(super) fn compute<const N: usize>(
    geometry: &Geometry,
    wanted: Operand,
    [x, weight]: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    let shape @ [batch, channels, height, width] = geometry.shape(wanted);
    let x_shape = geometry.shape(wanted.others()[0]);
    let k = x_shape[1];
    let mut y = floats::output(&shape, Order::ChannelsLast)?;
    let x_grid = TileGrid::new(x_shape, [height, width], N, |axis, position| {
        let axis = geometry.axes[axis];
        match wanted {
            Operand::Output => axis.input_at(position),
            // The data gradient pads the output's gradient with `kernel - 1 - padding` zeros.
            _ => (position + axis.padding).checked_sub(axis.kernel - 1).filter(|&at| at < axis.output),
        }
    });
    let y_grid = TileGrid::disjoint(shape);
    let tile_count = batch * y_grid.per_image();
    let max_tiles = max_task_tiles::<N>();
    let [task_tiles, task_columns] = task_size(tile_count, max_tiles, channels);
    let mut filter = Filter::new(weight, geometry, wanted);
    if tile_count > 2 * max_tiles {
        filter.prepack()?;
    }

    let out = DisjointSlice::new(y.floats_mut());
    let tasks = indices([tile_count.div_ceil(task_tiles), channels.div_ceil(task_columns)]);
    threads::for_each(tasks, |[tile_part, column_part]| {
        let tiles = tile_part * task_tiles..tile_count.min((tile_part + 1) * task_tiles);
        let columns = column_part * task_columns..channels.min((column_part + 1) * task_columns);
        let size = [tiles.len(), KC, columns.len()];
        Workspace::with(N * N, size, StorageA::RowMajor, filter.block_len(), |mut workspace, scratch| {
            for block in (0..k).step_by(KC).map(|first| first..k.min(first + KC)) {
                workspace.a.transform_tiles::<N, INPUT>(x, &x_grid, tiles.clone(), block.clone());
                filter.transform_into::<N>(&mut workspace.b, block.clone(), columns.clone(), scratch);
                let next = block.end..k.min(block.end + KC);
                filter.queue_prefetch(&mut workspace.prefetch, next.clone(), columns.clone());
                x_grid.queue_prefetch(&mut workspace.prefetch, x, tiles.clone(), next);
                workspace.multiply(block.len());
            }
            store_tiles::<N>(&out, &workspace.c, &y_grid, tiles, columns, bias);
        });
    });
    Ok(y)
}

/// The tiles and columns of a task: what suits the cache, or less if threads would idle. K is never split, so
/// the choice does not change any sum.
fn task_size(tiles: usize, mut max_tiles: usize, columns: usize) -> [usize; 2] {
    let threads = threads::count();
    let mut task_columns = TASK_COLUMNS;
    loop {
        let even_share = tiles.div_ceil(tiles.div_ceil(max_tiles));
        let task_tiles = if tiles > 8 * max_tiles { even_share.next_multiple_of(MR) } else { even_share };
        let tasks = tiles.div_ceil(task_tiles) * columns.div_ceil(task_columns);
        if tasks.is_multiple_of(threads) || tasks >= 4 * threads || max_tiles <= MR {
            return [task_tiles, task_columns];
        }
        match tasks < threads && task_columns > MAX_LANES {
            true => task_columns /= 2,
            false => max_tiles = (max_tiles * 2 / 3).max(MR),
        }
    }
}

/// The output transform: takes `sums` back to tiles, adds the bias, and stores the pixels that lie in the
/// image.
fn store_tiles<const N: usize>(
    out: &DisjointSlice<f32>,
    sums: &PointMatrices,
    grid: &TileGrid,
    tiles: Range<usize>,
    columns: Range<usize>,
    bias: Option<&[f32]>,
) {
    let bias = bias.map_or(&[0.0; TASK_COLUMNS][..], |bias| &bias[columns.clone()]);
    vectorized!(|simd| {
        let mut transform = Transform::<_, N>::new(simd);
        for (row, tile) in tiles.enumerate() {
            let (image, [y_offsets, x_offsets]) = grid.locate(tile);
            for column in vector_starts(simd, columns.len()) {
                let points = &sums.values[sums.at(row, column)..];
                let tile = transform.inverse::<OUTPUT>(points, sums.point_stride);
                let bias = load(simd, bias, column);
                for y in 0..TILE {
                    for x in 0..TILE {
                        let pixel = y_offsets[y] + x_offsets[x];
                        if pixel < OUTSIDE {
                            // SAFETY: tiles do not overlap, and these channels of this one are this task's.
                            let slot =
                                unsafe { out.part(image + pixel + columns.start + column, lanes(simd)) };
                            (tile[y][x] + bias).store_slice(slot);
                        }
                    }
                }
            }
        }
    });
}
