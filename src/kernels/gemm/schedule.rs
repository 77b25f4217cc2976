//! Cutting a plan into tasks, and running them.

use super::arithmetic::pair_terms;
use super::task::{Operands, Task};
use super::tile::{self, TILE_ROWS};
use super::{Instance, Plan};
use crate::device::simd::vectorized;
use crate::device::threads::{self, Scattered};
use crate::device::{Array, Order, Precision};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::grid::indices;
use crate::kernels::reduce::cpu::sum_rows;

/// A task's part of C. More rows make packing cheaper, more columns make reading A cheaper.
const TASK_ROWS: usize = 576;
pub(super) const TASK_COLUMNS: usize = 128;
/// With fewer rows, packing B costs as much as a third of the arithmetic.
const FEWEST_ROWS: usize = 24;
/// A product with less of C than this many tasks is cut along its sum too, into slices at least this deep.
const WANTED_TASKS: usize = 64;
const SLICE_DEPTH: usize = 4096;
/// Fewer multiply-adds than this are done sooner than shared.
const SMALLEST_SHARED: usize = 1 << 18;

impl Plan {
    /// C, dense in `order`. `bias` has a value for each column of each instance.
    pub(in crate::kernels) fn run(
        &self,
        [a, b]: [&[f32]; 2],
        bias: Option<&[f32]>,
        shape: &[usize],
        order: Order,
    ) -> Result<Array> {
        // Slicing is also the check that the tiles rely on.
        let origin = self.a_reach.as_ref().map_or(0, |reach| *reach.start());
        let a = self.a_reach.as_ref().map_or(&[][..], |reach| &a[origin as usize..=*reach.end() as usize]);
        let (product, paired) = (&self.product, Precision::current() == Precision::Bf16 && !self.narrow);
        let pairs = paired.then(|| pair_terms(a, product.a_step)).transpose()?;
        let a = pairs.as_ref().map_or(a, Array::floats);
        let (depth, columns) = (product.b.depth(), product.b.columns);
        let rows: usize = product.bands.iter().map(|band| band.rows.len()).sum();
        let size = rows * product.repeat.count * columns * product.instances.len();
        assert_eq!(size, shape.iter().product::<usize>());

        let slices =
            (WANTED_TASKS / size.div_ceil(TASK_ROWS * TASK_COLUMNS / 2)).min(depth / SLICE_DEPTH).max(1);
        let slice_depth = depth.div_ceil(slices).next_multiple_of(self.block);
        let slices = depth.div_ceil(slice_depth);
        let threads = if size.saturating_mul(depth) < SMALLEST_SHARED { 1 } else { threads::count() };
        let [repeat_step, row_step, column_step] = self.task_size(rows, slices, threads);

        let mut c = floats::output(&[slices, size], Order::RowMajor)?;
        let operands = Operands { a, b, bias, c: Scattered::new(c.floats_mut()), paired };
        let counts = [
            product.instances.len(),
            slices,
            product.repeat.count.div_ceil(repeat_step),
            rows.div_ceil(row_step),
            columns.div_ceil(column_step),
        ];
        let run_task = |[instance, slice, repeat, row, column]: [usize; 5]| {
            let part = |index: usize, step: usize, len: usize| index * step..len.min((index + 1) * step);
            let start = product.instances[instance];
            let task = Task {
                instance: Instance { a: start.a - origin, b: start.b, c: start.c + slice * size },
                repeats: part(repeat, repeat_step, product.repeat.count),
                rows: part(row, row_step, rows),
                columns: part(column, column_step, columns),
                depth: part(slice, slice_depth, depth),
                bias: operands.bias.filter(|_| slice == 0).map(|bias| &bias[instance * columns..][..columns]),
            };
            self.run_task(&operands, &task);
        };
        let tasks = indices(counts);
        if threads == 1 {
            tasks.for_each(run_task)
        } else {
            threads::for_each(tasks, run_task)
        }
        floats::reinterpret(sum_rows(c, slices, size)?, shape, order)
    }

    /// The repeats, rows and columns of a task: as large as the cache likes, unless threads would idle.
    fn task_size(&self, rows: usize, slices: usize, threads: usize) -> [usize; 3] {
        let (repeats, columns) = (self.product.repeat.count, self.product.b.columns);
        let panel = vectorized!(|simd| tile::panel_width(simd));
        let (mut most_rows, mut column_step) = (TASK_ROWS, TASK_COLUMNS);
        loop {
            let row_step = rows.div_ceil(rows.div_ceil(most_rows)).next_multiple_of(TILE_ROWS);
            let repeat_step = match repeats.div_ceil(repeats.div_ceil((most_rows / rows).max(1))) {
                step if step > TILE_ROWS => step.next_multiple_of(TILE_ROWS),
                step => step,
            };
            let parts =
                repeats.div_ceil(repeat_step) * rows.div_ceil(row_step) * columns.div_ceil(column_step);
            let tasks = parts * slices * self.product.instances.len();
            if tasks.is_multiple_of(threads) || tasks >= 4 * threads || most_rows <= FEWEST_ROWS {
                return [repeat_step, row_step, column_step];
            }
            if column_step > panel { column_step /= 2 } else { most_rows = most_rows * 2 / 3 }
        }
    }
}
