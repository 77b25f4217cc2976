//! The loops of one task around the tiles.
//!
//! A task sums its part of C in scratch memory and writes it out once. That keeps the sums in the cache
//! however C is strided, and lets the tiles ignore ragged edges.

use std::ops::Range;

use super::arithmetic::pair_rows;
use super::pack::Source;
use super::schedule::TASK_COLUMNS;
use super::tile::{self, Terms};
use super::{Instance, Plan, Row, Run, Upcoming};
use crate::device::simd::*;
use crate::device::threads::{self, Scattered};

/// How many rows ahead the memory of C is asked for.
const WRITES_AHEAD: usize = 8;
/// Where a task has many narrow panels, this many rows of A go through them all, and so stay in the cache.
const ROWS_TOGETHER: usize = 96;

pub(super) struct Operands<'a> {
    pub a: &'a [f32],
    pub b: &'a [f32],
    pub bias: Option<&'a [f32]>,
    pub c: Scattered<'a, f32>,
    /// Whether `a` holds bf16 terms in pairs, and B is to be packed so.
    pub paired: bool,
}

pub(super) struct Task<'a> {
    pub instance: Instance,
    pub repeats: Range<usize>,
    /// Numbered through all the bands.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub depth: Range<usize>,
    /// What the sums of `columns` start from.
    pub bias: Option<&'a [f32]>,
}

/// The rows of one band in one task, and the runs that are still to do.
struct Strip<'a> {
    rows: Range<usize>,
    runs: &'a [Run],
}

impl Plan {
    pub(super) fn run_task(&self, operands: &Operands, task: &Task) {
        let (rows, mut strips) = self.rows_of(task);
        let b = Source { values: operands.b, start: task.instance.b, factor: &self.product.b };
        let width = task.columns.len().next_multiple_of(MAX_LANES);
        threads::with_scratch((self.block + rows.len()) * width, |scratch| {
            let (packed, sums) = scratch.split_at_mut(self.block * width);
            let mut work = Work {
                plan: self,
                task,
                a: operands.a,
                b,
                rows: &rows,
                packed,
                sums,
                upcoming: Upcoming::default(),
                paired: operands.paired,
            };
            match self.narrow {
                true => work.sum_narrow(&mut strips, &operands.c),
                false => work.sum_wide(&mut strips, &operands.c),
            }
        });
    }

    fn rows_of(&self, task: &Task) -> (Vec<Row>, Vec<Strip<'_>>) {
        let mut rows = Vec::with_capacity(task.repeats.len() * task.rows.len());
        let (mut strips, mut first, stride) = (Vec::new(), 0, self.product.repeat.stride);
        for band in &self.product.bands {
            let within = |number: usize| number.saturating_sub(first).min(band.rows.len());
            let own = &band.rows[within(task.rows.start)..within(task.rows.end)];
            first += band.rows.len();
            if own.is_empty() {
                continue;
            }
            let start = rows.len();
            for repeat in task.repeats.clone() {
                let (a, c) =
                    (task.instance.a + repeat as isize * stride.a, task.instance.c + repeat * stride.c);
                rows.extend(own.iter().map(|row| Row { a: a + row.a, c: c + row.c }));
            }
            let skipped = band.runs.partition_point(|run| run.b < task.depth.start);
            strips.push(Strip { rows: start..rows.len(), runs: &band.runs[skipped..] });
        }
        (rows, strips)
    }
}

/// One task with its operands and scratch memory.
struct Work<'a> {
    plan: &'a Plan,
    task: &'a Task<'a>,
    a: &'a [f32],
    b: Source<'a>,
    rows: &'a [Row],
    packed: &'a mut [f32],
    sums: &'a mut [f32],
    upcoming: Upcoming,
    paired: bool,
}

impl Work<'_> {
    /// Calls `work(self, block, strips)` for each block of B that has terms, with the strips cut to that block.
    fn for_each_block(&mut self, strips: &mut [Strip], work: impl Fn(&mut Self, Range<usize>, &[Strip])) {
        let (depth, mut active) = (self.task.depth.clone(), Vec::with_capacity(strips.len()));
        for first in depth.clone().step_by(self.plan.block) {
            let end = depth.end.min(first + self.plan.block);
            active.clear();
            for strip in &mut *strips {
                let (runs, later) =
                    strip.runs.split_at(strip.runs.iter().take_while(|run| run.b < end).count());
                strip.runs = later;
                if !runs.is_empty() {
                    active.push(Strip { rows: strip.rows.clone(), runs });
                }
            }
            if !active.is_empty() {
                work(self, first..end, &active);
            }
        }
    }

    /// Each panel's columns, and where its sums start.
    fn panels(&self, width: usize) -> impl Iterator<Item = (Range<usize>, usize)> + use<> {
        let (Range { start, end }, rows) = (self.task.columns.clone(), self.rows.len());
        (start..end).step_by(width).map(move |first| (first..end.min(first + width), (first - start) * rows))
    }

    fn sum_wide(&mut self, strips: &mut [Strip], c: &Scattered<f32>) {
        let (panel, lanes) = vectorized!(|simd| (tile::panel_width(simd), lanes(simd)));
        // The first block overwrites the sums, so only strips that it lacks need clearing.
        let first_end = self.task.depth.end.min(self.task.depth.start + self.plan.block);
        for strip in strips.iter().filter(|strip| strip.runs.first().is_none_or(|run| run.b >= first_end)) {
            for (columns, sums_start) in self.panels(panel) {
                let width = columns.len().next_multiple_of(lanes);
                self.sums[sums_start..][strip.rows.start * width..strip.rows.end * width].fill(0.0);
            }
        }
        self.for_each_block(strips, |work, block, strips| {
            let Task { depth, columns, .. } = work.task;
            let rows = strips.iter().map(|strip| strip.rows.len()).sum();
            work.upcoming.clear();
            work.b.announce(
                &mut work.upcoming,
                block.end..depth.end.min(block.end + block.len()),
                columns.clone(),
            );
            work.upcoming.pace(columns.len().div_ceil(panel), rows, block.len());
            let packed_start = |own: &Range<usize>| (own.start - columns.start) * work.plan.block;
            for (columns, _) in work.panels(panel) {
                let packed = &mut work.packed[packed_start(&columns)..];
                work.b.pack_rows(packed, block.clone(), columns.clone());
                if work.paired {
                    pair_rows(packed, block.len(), columns.len().next_multiple_of(lanes));
                }
            }
            let together = if 2 * panel < TASK_COLUMNS { ROWS_TOGETHER } else { rows };
            for strip in strips {
                for first in strip.rows.clone().step_by(together) {
                    let rows = &work.rows[first..strip.rows.end.min(first + together)];
                    for (columns, sums_start) in work.panels(panel) {
                        let (width, a_step) =
                            (columns.len().next_multiple_of(lanes), work.plan.product.a_step);
                        let terms = Terms {
                            a: work.a.as_ptr(),
                            a_step,
                            runs: strip.runs,
                            packed: &work.packed[packed_start(&columns)..],
                            first: block.start,
                            add: block.start > depth.start,
                            paired: work.paired,
                            // Later panels find A in the cache.
                            look_ahead: a_step == 1 && sums_start == 0,
                        };
                        let sums = &mut work.sums[sums_start + first * width..];
                        // SAFETY: `run` has checked A against the plan's reach, and the runs are this block's.
                        unsafe { tile::sum_rows(terms, width, rows, sums, width, &mut work.upcoming) };
                    }
                }
            }
        });
        for (columns, sums_start) in self.panels(panel) {
            self.write_out(c, &self.sums[sums_start..], columns.len().next_multiple_of(lanes), columns);
        }
    }

    fn sum_narrow(&mut self, strips: &mut [Strip], c: &Scattered<f32>) {
        let (columns, spacing) = (self.plan.product.b.columns, self.plan.block);
        self.sums[..self.rows.len() * columns].fill(0.0);
        self.for_each_block(strips, |work, block, strips| {
            work.b.pack_columns(work.packed, block.clone(), spacing);
            for strip in strips {
                let (a, runs) = (work.a.as_ptr(), strip.runs);
                let terms = Terms {
                    a,
                    a_step: 1,
                    runs,
                    packed: work.packed,
                    first: block.start,
                    add: true,
                    paired: false,
                    look_ahead: false,
                };
                let (rows, sums) =
                    (&work.rows[strip.rows.clone()], &mut work.sums[strip.rows.start * columns..]);
                // SAFETY: as in `sum_wide`; and a plan is narrow only if its terms are adjacent.
                unsafe {
                    vectorized!(|simd| match columns {
                        1 => tile::add_narrow_rows::<_, 1>(simd, terms, spacing, rows, sums),
                        2 => tile::add_narrow_rows::<_, 2>(simd, terms, spacing, rows, sums),
                        _ => tile::add_narrow_rows::<_, 3>(simd, terms, spacing, rows, sums),
                    });
                }
            }
        });
        self.write_out(c, self.sums, columns, 0..columns);
    }

    fn write_out(&self, c: &Scattered<f32>, sums: &[f32], width: usize, columns: Range<usize>) {
        let (stride, count) = (self.plan.product.c_column_stride, columns.len());
        let bias = self.task.bias.map_or(&[0.0; TASK_COLUMNS][..count], |bias| &bias[columns.clone()]);
        vectorized!(|simd| for (nth, (row, sums)) in self.rows.iter().zip(sums.chunks(width)).enumerate() {
            if let Some(later) = self.rows.get(nth + WRITES_AHEAD) {
                (0..count)
                    .step_by(MAX_LANES)
                    .for_each(|column| prefetch(c.address(later.c + columns.start + column)));
            }
            if stride == 1 && count >= lanes(simd) {
                // SAFETY: the plan's maker promised that elements of C are distinct, and these are this task's.
                let out = unsafe { c.part(row.c + columns.start, count) };
                for start in vector_starts(simd, count) {
                    store(simd, out, start, load(simd, sums, start) + load(simd, bias, start));
                }
            } else {
                for (column, (sum, bias)) in columns.clone().zip(sums.iter().zip(bias)) {
                    // SAFETY: as above.
                    let out = unsafe { c.part(row.c + column * stride, 1) };
                    out[0] = sum + bias;
                }
            }
        });
    }
}
