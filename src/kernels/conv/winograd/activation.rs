//! The output from the input, or the input's gradient, which is the same with the kernel turned round.

use std::ops::Range;

use super::kernel::Kernel;
use super::stacks::{Stack, Stacks};
use super::tiles::{OUTSIDE, Tiles};
use super::transform::{INPUT, OUTPUT, TILE, Transform};
use super::{BLOCK, TASK_COLUMNS};
use crate::device::simd::*;
use crate::device::threads::{self, Scattered};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::conv::{Geometry, Operand};
use crate::kernels::floats;
use crate::kernels::gemm::TILE_ROWS;
use crate::kernels::grid::indices;

/// The most tiles of a task, so that its stacks about fit a second-level cache of 1 MB.
const fn task_tiles<const N: usize>() -> usize {
    if N == 6 { 36 } else { 24 }
}

/// With reflected padding, `wanted` must be the output.
pub(super) fn correlate<const N: usize>(
    geometry: &Geometry,
    wanted: Operand,
    [x, weight]: [&[f32]; 2],
    bias: Option<&[f32]>,
) -> Result<Array> {
    let (shape, source_shape) = (geometry.shape(wanted), geometry.shape(wanted.others()[0]));
    let (mut y, [batch, columns, height, width], depth) =
        (floats::output(&shape, Order::ChannelsLast)?, shape, source_shape[1]);
    let sources = Tiles::new(source_shape, [height, width], N, |axis, position| {
        let axis = geometry.axes[axis];
        match wanted {
            Operand::Output => axis.source(position),
            _ => (position + axis.padding).checked_sub(axis.kernel - 1).filter(|&at| at < axis.output),
        }
    });
    let results = Tiles::whole(shape);
    let (count, most_tiles) = (batch * results.per_image(), task_tiles::<N>());
    let [tile_step, column_step] = task_steps(count, most_tiles, columns);
    let mut kernel = Kernel::new(weight, geometry, wanted);
    if count > 2 * most_tiles {
        kernel.pack()?;
    }
    let out = Scattered::new(y.floats_mut());
    threads::for_each(
        indices([count.div_ceil(tile_step), columns.div_ceil(column_step)]),
        |[group, panel]| {
            let tiles = group * tile_step..count.min((group + 1) * tile_step);
            let columns = panel * column_step..columns.min((panel + 1) * column_step);
            let spare = kernel.piece_len();
            Stacks::with(N * N, [tiles.len(), BLOCK, columns.len()], false, spare, |mut stacks, spare| {
                for terms in (0..depth).step_by(BLOCK).map(|first| first..depth.min(first + BLOCK)) {
                    stacks.a.fill::<N, INPUT>(x, (&sources, tiles.clone()), terms.clone());
                    kernel.fill::<N>(&mut stacks.b, terms.clone(), columns.clone(), spare);
                    let next = terms.end..depth.min(terms.end + BLOCK);
                    kernel.announce(&mut stacks.upcoming, next.clone(), columns.clone());
                    sources.announce(&mut stacks.upcoming, x, tiles.clone(), next);
                    stacks.multiply(terms.len());
                }
                write::<N>(&out, &stacks.c, (&results, tiles), columns, bias);
            });
        },
    );
    Ok(y)
}

/// The tiles and columns of a task: smaller than the cache likes only if threads would idle. No sum depends on it.
fn task_steps(tiles: usize, mut most_tiles: usize, columns: usize) -> [usize; 2] {
    let (threads, mut column_step) = (threads::count(), TASK_COLUMNS);
    loop {
        let tile_step = tiles.div_ceil(tiles.div_ceil(most_tiles));
        let tile_step =
            if tiles > 8 * most_tiles { tile_step.next_multiple_of(TILE_ROWS) } else { tile_step };
        let tasks = tiles.div_ceil(tile_step) * columns.div_ceil(column_step);
        if tasks.is_multiple_of(threads) || tasks >= 4 * threads || most_tiles <= TILE_ROWS {
            return [tile_step, column_step];
        }
        match tasks < threads && column_step > MAX_LANES {
            true => column_step /= 2,
            false => most_tiles = (most_tiles * 2 / 3).max(TILE_ROWS),
        }
    }
}

fn write<const N: usize>(
    out: &Scattered<f32>,
    sums: &Stack,
    (layout, tiles): (&Tiles, Range<usize>),
    columns: Range<usize>,
    bias: Option<&[f32]>,
) {
    let bias = bias.map_or(&[0.0; TASK_COLUMNS][..], |bias| &bias[columns.clone()]);
    vectorized!(|simd| {
        let mut transform = Transform::<_, N>::new(simd);
        for (row, tile) in tiles.enumerate() {
            let (image, [down, across]) = layout.get(tile);
            for column in vector_starts(simd, columns.len()) {
                let (tile, bias) = (
                    transform.gather::<OUTPUT>(&sums.values[sums.at(row, column)..], sums.plane),
                    load(simd, bias, column),
                );
                for y in 0..TILE {
                    for x in 0..TILE {
                        if down[y] + across[x] < OUTSIDE {
                            // SAFETY: tiles do not overlap, and these channels of this one are this task's.
                            let slot = unsafe {
                                out.part(image + down[y] + across[x] + columns.start + column, lanes(simd))
                            };
                            (tile[y][x] + bias).store_slice(slot);
                        }
                    }
                }
            }
        }
    });
}
