//! The macro-kernel: the loops around the micro-kernel that compute one macro-tile of C on one thread.
//!
//! It accumulates in scratch memory, panel after panel, and an epilogue writes to C once. That keeps the
//! accumulators in the cache however C is strided, and lets the micro-kernel ignore a ragged last column.

use std::ops::Range;

use super::arithmetic::panel_to_bf16_pairs;
use super::micro_kernel::{self, KernelArgs};
use super::pack::MatrixB;
use super::prefetch::PrefetchQueue;
use super::problem::{BatchOffsets, KSegment, Problem, RowOffsets};
use crate::device::simd::*;
use crate::device::threads::{self, DisjointSlice};

/// The rows of a full macro-tile. More rows share the cost of packing B.
pub(super) const MC: usize = 576;
/// The most columns of a macro-tile. More columns share the cost of reading A.
pub(super) const NC: usize = 128;
/// Where NR is small and a macro-tile has many panels, this many rows of A go through all of them before the
/// next rows do, and so stay in the cache.
const ROW_BLOCK: usize = 96;
/// How many rows ahead the epilogue prefetches C.
const C_PREFETCH_DISTANCE: usize = 8;

/// What all macro-tiles of one GEMM share.
pub(super) struct Operands<'a> {
    /// Its segments are sorted by k, and none crosses a multiple of `kc`.
    pub problem: &'a Problem,
    pub kc: usize,
    pub skinny: bool,
    /// Whether `a` holds bf16 pairs, and B is to be packed as such.
    pub bf16: bool,
    pub a: &'a [f32],
    pub b: &'a [f32],
    pub c: DisjointSlice<'a, f32>,
}

/// One thread's unit of work: a part of C, summed over all of K or over one split of it.
pub(super) struct MacroTile<'a> {
    pub start: BatchOffsets,
    pub repeats: Range<usize>,
    /// Within one repetition, numbered through all row groups.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub k: Range<usize>,
    /// For all N columns.
    pub bias: Option<&'a [f32]>,
}

/// The part of one row group that lies in a macro-tile.
struct TileGroup<'a> {
    /// Indices into [`MacroKernel::rows`].
    rows: Range<usize>,
    /// The segments that are still to be summed.
    segments: &'a [KSegment],
}

pub(super) fn run(operands: &Operands, tile: &MacroTile) {
    let Operands { problem, kc, skinny, bf16, a, .. } = *operands;
    let (rows, mut groups) = list_rows(problem, tile);
    let b = MatrixB { values: operands.b, start: tile.start.b, layout: &problem.b };
    let width = tile.columns.len().next_multiple_of(MAX_LANES);
    threads::with_scratch((kc + rows.len()) * width, |scratch| {
        let (packed_b, accumulators) = scratch.split_at_mut(kc * width);
        let prefetch = PrefetchQueue::default();
        let mut kernel =
            MacroKernel { problem, kc, bf16, tile, a, b, rows: &rows, packed_b, accumulators, prefetch };
        match skinny {
            true => kernel.run_skinny(&mut groups, &operands.c),
            false => kernel.run_panels(&mut groups, &operands.c),
        }
    });
}

/// The full offsets of every row of the macro-tile, with all repetitions of a group next to each other.
fn list_rows<'a>(problem: &'a Problem, tile: &MacroTile) -> (Vec<RowOffsets>, Vec<TileGroup<'a>>) {
    let mut rows = Vec::with_capacity(tile.repeats.len() * tile.rows.len());
    let mut groups = Vec::new();
    let mut rows_before = 0;
    let stride = problem.repeat.stride;
    for group in &problem.row_groups {
        let within_group = |row: usize| row.saturating_sub(rows_before).min(group.rows.len());
        let in_tile = &group.rows[within_group(tile.rows.start)..within_group(tile.rows.end)];
        rows_before += group.rows.len();
        if in_tile.is_empty() {
            continue;
        }
        let first_row = rows.len();
        for repeat in tile.repeats.clone() {
            let a = tile.start.a + repeat as isize * stride.a;
            let c = tile.start.c + repeat * stride.c;
            rows.extend(in_tile.iter().map(|row| RowOffsets { a: a + row.a, c: c + row.c }));
        }
        let in_earlier_splits = group.segments.partition_point(|segment| segment.k < tile.k.start);
        groups
            .push(TileGroup { rows: first_row..rows.len(), segments: &group.segments[in_earlier_splits..] });
    }
    (rows, groups)
}

/// One macro-tile with its operands and scratch memory.
struct MacroKernel<'a> {
    problem: &'a Problem,
    kc: usize,
    bf16: bool,
    tile: &'a MacroTile<'a>,
    a: &'a [f32],
    b: MatrixB<'a>,
    rows: &'a [RowOffsets],
    packed_b: &'a mut [f32],
    accumulators: &'a mut [f32],
    prefetch: PrefetchQueue,
}

impl MacroKernel<'_> {
    /// The KC loop. Calls `body(self, block, groups)` with the groups that have segments in the block, cut to
    /// those segments. A block that no group needs is skipped, and so is never packed.
    fn for_each_k_block(
        &mut self,
        groups: &mut [TileGroup],
        body: impl Fn(&mut Self, Range<usize>, &[TileGroup]),
    ) {
        let k = self.tile.k.clone();
        let mut active = Vec::with_capacity(groups.len());
        for start in k.clone().step_by(self.kc) {
            let end = k.end.min(start + self.kc);
            active.clear();
            for group in &mut *groups {
                let in_block = group.segments.iter().take_while(|segment| segment.k < end).count();
                let (segments, later) = group.segments.split_at(in_block);
                group.segments = later;
                if !segments.is_empty() {
                    active.push(TileGroup { rows: group.rows.clone(), segments });
                }
            }
            if !active.is_empty() {
                body(self, start..end, &active);
            }
        }
    }

    /// Each panel's columns, and where its accumulators start.
    fn panels(&self, nr: usize) -> impl Iterator<Item = (Range<usize>, usize)> + use<> {
        let Range { start, end } = self.tile.columns.clone();
        let rows = self.rows.len();
        (start..end).step_by(nr).map(move |first| (first..end.min(first + nr), (first - start) * rows))
    }

    /// The usual case: vectors run along N.
    fn run_panels(&mut self, groups: &mut [TileGroup], c: &DisjointSlice<f32>) {
        let (nr, lanes) = vectorized!(|simd| (micro_kernel::nr(simd), lanes(simd)));
        // The first block overwrites the accumulators, so only groups with no segment in it need clearing.
        let first_block_end = self.tile.k.end.min(self.tile.k.start + self.kc);
        let starts_late =
            |group: &&TileGroup| group.segments.first().is_none_or(|first| first.k >= first_block_end);
        for group in groups.iter().filter(starts_late) {
            for (panel, start) in self.panels(nr) {
                let width = panel.len().next_multiple_of(lanes);
                self.accumulators[start..][group.rows.start * width..group.rows.end * width].fill(0.0);
            }
        }
        self.for_each_k_block(groups, |this, block, groups| {
            let MacroTile { k, columns, .. } = this.tile;
            let active_rows = groups.iter().map(|group| group.rows.len()).sum();

            let next_block = block.end..k.end.min(block.end + block.len());
            this.prefetch.clear();
            this.b.queue_prefetch(&mut this.prefetch, next_block, columns.clone());
            let panels = columns.len().div_ceil(nr);
            this.prefetch.spread_over(panels * micro_kernel::prefetch_bursts(active_rows, block.len()));

            let packed_start = |panel: &Range<usize>| (panel.start - columns.start) * this.kc;
            for (panel, _) in this.panels(nr) {
                let packed = &mut this.packed_b[packed_start(&panel)..];
                this.b.pack_panel(packed, block.clone(), panel.clone());
                if this.bf16 {
                    panel_to_bf16_pairs(packed, block.len(), panel.len().next_multiple_of(lanes));
                }
            }

            let row_block = if 2 * nr < NC { ROW_BLOCK } else { active_rows };
            for group in groups {
                for first_row in group.rows.clone().step_by(row_block) {
                    let rows = &this.rows[first_row..group.rows.end.min(first_row + row_block)];
                    for (panel, start) in this.panels(nr) {
                        let width = panel.len().next_multiple_of(lanes);
                        let a_k_stride = this.problem.a_k_stride;
                        let args = KernelArgs {
                            a: this.a,
                            a_k_stride,
                            segments: group.segments,
                            packed_b: &this.packed_b[packed_start(&panel)..],
                            first_k: block.start,
                            accumulate: block.start > k.start,
                            bf16: this.bf16,
                            // Later panels find A in the cache.
                            prefetch_a: a_k_stride == 1 && start == 0,
                        };
                        let out = &mut this.accumulators[start + first_row * width..];
                        // SAFETY: `Gemm::run` has checked the bounds of A, and the segments lie in this
                        // block.
                        unsafe {
                            micro_kernel::multiply_panel(args, width, rows, out, width, &mut this.prefetch)
                        };
                    }
                }
            }
        });
        for (panel, start) in self.panels(nr) {
            self.epilogue(c, &self.accumulators[start..], panel.len().next_multiple_of(lanes), panel);
        }
    }

    /// The skinny case: vectors run along K, and the macro-tile has all N columns.
    fn run_skinny(&mut self, groups: &mut [TileGroup], c: &DisjointSlice<f32>) {
        let n = self.problem.b.columns;
        let kc = self.kc;
        self.accumulators[..self.rows.len() * n].fill(0.0);
        self.for_each_k_block(groups, |this, block, groups| {
            this.b.pack_columns(this.packed_b, block.clone(), kc);
            for group in groups {
                let args = KernelArgs {
                    a: this.a,
                    a_k_stride: 1,
                    segments: group.segments,
                    packed_b: this.packed_b,
                    first_k: block.start,
                    accumulate: true,
                    bf16: false,
                    prefetch_a: false,
                };
                let rows = &this.rows[group.rows.clone()];
                let out = &mut this.accumulators[group.rows.start * n..];
                // SAFETY: as in `run_panels`; and a GEMM is skinny only if A is contiguous along K.
                unsafe {
                    vectorized!(|simd| match n {
                        1 => micro_kernel::skinny_kernel::<_, 1>(simd, args, kc, rows, out),
                        2 => micro_kernel::skinny_kernel::<_, 2>(simd, args, kc, rows, out),
                        _ => micro_kernel::skinny_kernel::<_, 3>(simd, args, kc, rows, out),
                    });
                }
            }
        });
        self.epilogue(c, self.accumulators, n, 0..n);
    }

    /// Adds the bias to `sums`, whose rows are `width` long, and stores them to these columns of C.
    fn epilogue(&self, c: &DisjointSlice<f32>, sums: &[f32], width: usize, columns: Range<usize>) {
        let stride = self.problem.c_column_stride;
        let count = columns.len();
        let bias = self.tile.bias.map_or(&[0.0; NC][..count], |bias| &bias[columns.clone()]);
        vectorized!(
            |simd| for (index, (row, sums)) in self.rows.iter().zip(sums.chunks(width)).enumerate() {
                if let Some(later) = self.rows.get(index + C_PREFETCH_DISTANCE) {
                    (0..count)
                        .step_by(MAX_LANES)
                        .for_each(|column| prefetch(c.address(later.c + columns.start + column)));
                }
                if stride == 1 && count >= lanes(simd) {
                    // SAFETY: the caller of `Gemm::new` promised that elements of C are distinct, and these
                    // belong to this macro-tile.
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
            }
        );
    }
}
