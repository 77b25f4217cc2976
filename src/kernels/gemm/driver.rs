//! The outer level of the GEMM: choosing KC, splitting K, cutting C into macro-tiles and running them on
//! threads.

use std::ops::RangeInclusive;

use super::arithmetic::a_to_bf16_pairs;
use super::macro_kernel::{self, MC, MacroTile, NC, Operands};
use super::micro_kernel::{self, MR, SKINNY_MAX_N};
use super::problem::{BatchOffsets, KSegment, Problem, RowGroup};
use crate::device::simd::vectorized;
use crate::device::threads::{self, DisjointSlice};
use crate::device::{Array, Order, Precision};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::ndarray::indices;
use crate::kernels::reduce::cpu::sum_rows;

/// The most rows in a packed block of B.
const MAX_KC: usize = 256;
/// The same for a skinny GEMM. Its blocks are small, and each ends with costly horizontal sums.
const SKINNY_MAX_KC: usize = 4096;
/// The skinny kernel vectorises within a segment, so it needs one at least this long.
const SKINNY_MIN_SEGMENT: usize = 32;
/// With fewer rows in a macro-tile, packing B costs as much as a third of the arithmetic.
const MIN_MC: usize = 24;
/// Split-K aims at this many macro-tiles. It is a constant, and not the thread count, since it changes the
/// sums.
const SPLIT_K_TARGET_TILES: usize = 64;
/// The least K that is worth a partial result of its own.
const SPLIT_K_MIN_LEN: usize = 4096;
/// With fewer multiply-adds, one thread is done before others could help.
const MIN_PARALLEL_WORK: usize = 1 << 18;

/// A [`Problem`] that is ready to run on any data.
pub(in crate::kernels) struct Gemm {
    /// Its segments are sorted by k, and none crosses a multiple of `kc`.
    problem: Problem,
    kc: usize,
    /// Whether to vectorise along K, since N would fill few lanes.
    skinny: bool,
    a_bounds: Option<RangeInclusive<isize>>,
}

/// The size of a macro-tile. It has `repeats * rows` rows in all.
struct TileSize {
    repeats: usize,
    rows: usize,
    columns: usize,
}

impl Gemm {
    /// # Safety
    /// No two elements of the result may lie at the same offset in C: threads write them unsynchronised.
    pub(in crate::kernels) unsafe fn new(mut problem: Problem) -> Self {
        debug_assert!(problem.has_distinct_rows());
        let segments = problem.row_groups.iter().flat_map(|group| &group.segments);
        let longest_segment = segments.map(|segment| segment.len).max();
        let skinny = problem.b.columns <= SKINNY_MAX_N
            && problem.a_k_stride == 1
            && longest_segment >= Some(SKINNY_MIN_SEGMENT);
        // Blocks of about equal size, so that the last is no sliver.
        let k = problem.b.rows();
        let blocks = k.div_ceil(if skinny { SKINNY_MAX_KC } else { MAX_KC });
        let kc = k.div_ceil(blocks).next_multiple_of(16);
        for group in &mut problem.row_groups {
            group.segments = split_at_blocks(&group.segments, kc, problem.a_k_stride);
            assert!(group.segments.iter().all(|segment| segment.k + segment.len <= k));
        }
        Self { a_bounds: problem.a_bounds(), problem, kc, skinny }
    }

    /// Roughly the memory that its offset tables hold.
    pub(in crate::kernels) fn bytes(&self) -> usize {
        self.problem.row_groups.iter().map(Self::bytes_for).sum()
    }

    /// The same for one group, whose segments are yet to be split.
    pub(in crate::kernels) fn bytes_for(group: &RowGroup) -> usize {
        let pieces: usize = group.segments.iter().map(|segment| segment.len.div_ceil(MAX_KC)).sum();
        size_of::<RowGroup>() + size_of_val(&*group.rows) + pieces * size_of::<KSegment>()
    }

    /// Computes C, as an array of `shape` that is dense in `order`. `bias` has a value for each column of
    /// each GEMM of the batch.
    pub(in crate::kernels) fn run(
        &self,
        a_and_b: [&[f32]; 2],
        bias: Option<&[f32]>,
        shape: &[usize],
        order: Order,
    ) -> Result<Array> {
        let c_len = self.result_len();
        assert_eq!(c_len, shape.iter().product::<usize>());
        let k_per_split = self.k_per_split(c_len);
        let splits = self.problem.b.rows().div_ceil(k_per_split);
        let mut partials = floats::output(&[splits, c_len], Order::RowMajor)?;
        self.run_splits(a_and_b, bias, partials.floats_mut(), k_per_split)?;
        // With one split, `partials` is C already, and `sum_rows` does no work.
        floats::reinterpret(sum_rows(partials, splits, c_len)?, shape, order)
    }

    /// Computes its rows of a C that has others too, and leaves those alone.
    pub(in crate::kernels) fn run_into(
        &self,
        a_and_b: [&[f32]; 2],
        bias: Option<&[f32]>,
        c: &mut [f32],
    ) -> Result<()> {
        self.run_splits(a_and_b, bias, c, self.problem.b.rows().next_multiple_of(self.kc))
    }

    fn result_len(&self) -> usize {
        let problem = &self.problem;
        problem.rows_per_repeat() * problem.repeat.count * problem.b.columns * problem.batch.len()
    }

    /// `partials` has one C for each split of K.
    fn run_splits(
        &self,
        [a, b]: [&[f32]; 2],
        bias: Option<&[f32]>,
        partials: &mut [f32],
        k_per_split: usize,
    ) -> Result<()> {
        let problem = &self.problem;
        // This slicing is the bounds check that the micro-kernel's unchecked reads of A rely on.
        let (a_origin, a) = match &self.a_bounds {
            Some(bounds) => (*bounds.start(), &a[*bounds.start() as usize..=*bounds.end() as usize]),
            None => (0, &[][..]),
        };
        let bf16 = Precision::current() == Precision::Bf16 && !self.skinny;
        let a_pairs = bf16.then(|| a_to_bf16_pairs(a, problem.a_k_stride)).transpose()?;
        let a = a_pairs.as_ref().map_or(a, Array::floats);

        let k = problem.b.rows();
        let n = problem.b.columns;
        let rows = problem.rows_per_repeat();
        let splits = k.div_ceil(k_per_split);
        let c_len = partials.len() / splits;
        let is_small = self.result_len().saturating_mul(k) < MIN_PARALLEL_WORK;
        let threads = if is_small { 1 } else { threads::count() };
        let size = self.tile_size(rows, splits, threads);

        let c = DisjointSlice::new(partials);
        let operands = Operands { problem, kc: self.kc, skinny: self.skinny, bf16, a, b, c };
        let tiles = indices([
            problem.batch.len(),
            splits,
            problem.repeat.count.div_ceil(size.repeats),
            rows.div_ceil(size.rows),
            n.div_ceil(size.columns),
        ]);
        let run_tile = |[item, split, repeat, row, column]: [usize; 5]| {
            let part = |index: usize, step: usize, len: usize| index * step..len.min((index + 1) * step);
            let start = problem.batch[item];
            let tile = MacroTile {
                start: BatchOffsets { a: start.a - a_origin, b: start.b, c: start.c + split * c_len },
                repeats: part(repeat, size.repeats, problem.repeat.count),
                rows: part(row, size.rows, rows),
                columns: part(column, size.columns, n),
                k: part(split, k_per_split, k),
                bias: bias.filter(|_| split == 0).map(|bias| &bias[item * n..][..n]),
            };
            macro_kernel::run(&operands, &tile);
        };
        if threads == 1 {
            tiles.for_each(run_tile)
        } else {
            threads::for_each(tiles, run_tile)
        }
        Ok(())
    }

    /// Split-K: the length of each split, in whole blocks. It covers all of K unless C is small and K is
    /// long.
    fn k_per_split(&self, c_len: usize) -> usize {
        let k = self.problem.b.rows();
        let tiles = c_len.div_ceil(MC * NC / 2);
        let splits = (SPLIT_K_TARGET_TILES / tiles).min(k / SPLIT_K_MIN_LEN).max(1);
        k.div_ceil(splits).next_multiple_of(self.kc)
    }

    /// Starts from MC x NC, which suits the cache, and shrinks the macro-tile for as long as threads would
    /// idle.
    fn tile_size(&self, rows: usize, splits: usize, threads: usize) -> TileSize {
        let repeats = self.problem.repeat.count;
        let n = self.problem.b.columns;
        let nr = vectorized!(|simd| micro_kernel::nr(simd));
        let mut mc = MC;
        let mut nc = NC;
        loop {
            let tile_rows = rows.div_ceil(rows.div_ceil(mc)).next_multiple_of(MR);
            let max_repeats = (mc / rows).max(1);
            let tile_repeats = match repeats.div_ceil(repeats.div_ceil(max_repeats)) {
                count if count > MR => count.next_multiple_of(MR),
                count => count,
            };
            let tiles_per_gemm = repeats.div_ceil(tile_repeats) * rows.div_ceil(tile_rows) * n.div_ceil(nc);
            let tiles = tiles_per_gemm * splits * self.problem.batch.len();
            let balanced = tiles.is_multiple_of(threads) || tiles >= 4 * threads;
            if balanced || mc <= MIN_MC {
                return TileSize { repeats: tile_repeats, rows: tile_rows, columns: nc };
            }
            if nc > nr { nc /= 2 } else { mc = mc * 2 / 3 }
        }
    }
}

/// Splits the segments at every multiple of `kc`, and sorts them by k.
fn split_at_blocks(segments: &[KSegment], kc: usize, a_k_stride: isize) -> Vec<KSegment> {
    let mut pieces = Vec::with_capacity(segments.len());
    for &(mut rest) in segments {
        while rest.len > 0 {
            let len = rest.len.min(kc - rest.k % kc);
            pieces.push(KSegment { len, ..rest });
            rest = KSegment { a: rest.a + len as isize * a_k_stride, k: rest.k + len, len: rest.len - len };
        }
    }
    pieces.sort_by_key(|segment| segment.k);
    pieces
}
