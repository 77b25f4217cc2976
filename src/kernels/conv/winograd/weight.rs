//! The weight's gradient: at each point, a sum over all tiles.

use super::stacks::Stacks;
use super::tiles::Tiles;
use super::transform::{INPUT, OUTPUT, TILE, Transform, WEIGHT};
use super::{BLOCK, TASK_COLUMNS};
use crate::device::simd::*;
use crate::device::threads::{self, Scattered};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::conv::{Geometry, Operand};
use crate::kernels::floats;
use crate::kernels::grid::indices;
use crate::kernels::reduce::sum_parts;

/// A weight with fewer tasks than this is cut along the tiles too, into slices of at least this many.
const WANTED_TASKS: usize = 64;
const SLICE_TILES: usize = 96;
/// The input channels of a task.
const TASK_ROWS: usize = 32;

pub(super) fn gradient<const N: usize>(geometry: &Geometry, [x, upstream]: [&[f32]; 2]) -> Result<Array> {
    let (ins, outs, side) = (geometry.in_channels, geometry.out_channels, N + 1 - TILE);
    let covered = geometry.axes.map(|axis| axis.output);
    let inputs = Tiles::new(geometry.shape(Operand::Input), covered, N, |axis, position| {
        geometry.axes[axis].source(position)
    });
    let outputs = Tiles::whole(geometry.shape(Operand::Output));
    let count = geometry.batch * outputs.per_image();
    let [row_parts, column_parts] = [ins.div_ceil(TASK_ROWS), outs.div_ceil(TASK_COLUMNS)];
    let slice_len =
        count.div_ceil((WANTED_TASKS / (row_parts * column_parts)).min(count / SLICE_TILES).max(1));
    let (slices, block) = (count.div_ceil(slice_len), slice_len.div_ceil(slice_len.div_ceil(BLOCK)));

    let mut parts = floats::output(&[slices, side * side * ins * outs], Order::RowMajor)?;
    let out = Scattered::new(parts.floats_mut());
    threads::for_each(indices([slices, column_parts, row_parts]), |[slice, column_part, row_part]| {
        let (rows, end) =
            (row_part * TASK_ROWS..ins.min((row_part + 1) * TASK_ROWS), count.min((slice + 1) * slice_len));
        let columns = column_part * TASK_COLUMNS..outs.min((column_part + 1) * TASK_COLUMNS);
        Stacks::with(N * N, [rows.len(), block, columns.len()], true, 0, |mut stacks, _| {
            for tiles in (slice * slice_len..end).step_by(block).map(|first| first..end.min(first + block)) {
                stacks.a.fill::<N, INPUT>(x, (&inputs, tiles.clone()), rows.clone());
                stacks.b.fill::<N, OUTPUT>(upstream, (&outputs, tiles.clone()), columns.clone());
                let next = tiles.end..end.min(tiles.end + block);
                inputs.announce(&mut stacks.upcoming, x, next.clone(), rows.clone());
                outputs.announce(&mut stacks.upcoming, upstream, next, columns.clone());
                stacks.multiply(tiles.len());
            }
            let (sums, first) = (&stacks.c, (slice * side * side * ins + rows.start) * outs + columns.start);
            vectorized!(|simd| {
                let mut transform = Transform::<_, N>::new(simd);
                for row in 0..rows.len() {
                    for column in vector_starts(simd, columns.len()) {
                        let kernel =
                            transform.gather::<WEIGHT>(&sums.values[sums.at(row, column)..], sums.plane);
                        for (y, taps) in kernel[..side].iter().enumerate() {
                            for (x, tap) in taps[..side].iter().enumerate() {
                                // SAFETY: these channels of this slice are this task's.
                                tap.store_slice(unsafe {
                                    out.part(
                                        first + ((y * side + x) * ins + row) * outs + column,
                                        lanes(simd),
                                    )
                                });
                            }
                        }
                    }
                }
            });
        });
    });
    floats::reinterpret(sum_parts(&parts)?, &geometry.shape(Operand::Weight), Operand::Weight.order())
}
