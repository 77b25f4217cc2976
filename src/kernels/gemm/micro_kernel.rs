//! The micro-kernels: the innermost loops, which keep a tile of C in registers while they run along K.

#[cfg(target_arch = "x86_64")]
use super::arithmetic::NativeBf16;
use super::arithmetic::{Arithmetic, EmulatedBf16, F32, half_pair};
use super::prefetch::PrefetchQueue;
use super::problem::{KSegment, RowOffsets};
use crate::device::simd::*;

/// The rows of a register tile. With 4 vectors a row, its accumulators fill 24 of 32 registers; with 2, 12 of
/// 16.
pub(in crate::kernels) const MR: usize = 6;
/// The values of k between two bursts of prefetches.
const PREFETCH_INTERVAL: usize = 16;
/// The largest N for [`skinny_kernel`], and the rows of its register tile.
pub(super) const SKINNY_MAX_N: usize = 3;
const SKINNY_MR: usize = 4;

/// NR, the columns of a register tile and of a panel of B: 4 vectors where there are 32 registers, else 2.
#[inline(always)]
pub(super) fn nr<S: Simd>(simd: S) -> usize {
    lanes(simd) * if lanes(simd) == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 }
}

/// About how many bursts of prefetches [`multiply_panel`] issues for this many rows and values of k.
pub(super) fn prefetch_bursts(rows: usize, k: usize) -> usize {
    rows.div_ceil(MR) * k.div_ceil(PREFETCH_INTERVAL)
}

/// What a micro-kernel multiplies: the segments of one row group that lie in one packed block of B.
#[derive(Clone, Copy)]
pub(super) struct KernelArgs<'a> {
    pub a: &'a [f32],
    pub a_k_stride: isize,
    pub segments: &'a [KSegment],
    pub packed_b: &'a [f32],
    /// The k of the first row of `packed_b`.
    pub first_k: usize,
    /// Whether to add to C (beta = 1) or to overwrite it (beta = 0).
    pub accumulate: bool,
    /// Whether A and B hold bf16 pairs.
    pub bf16: bool,
    /// Whether each register tile should prefetch the rows of A that the next one reads.
    pub prefetch_a: bool,
}

impl KernelArgs<'_> {
    /// Whether every segment of every row lies inside A.
    fn reads_within_a(&self, rows: &[RowOffsets]) -> bool {
        let is_inside = |offset: isize| (0..self.a.len() as isize).contains(&offset);
        self.segments.iter().all(|segment| {
            let ends = [segment.a, segment.a + (segment.len - 1) as isize * self.a_k_stride];
            rows.iter().all(|row| ends.iter().all(|end| is_inside(row.a + end)))
        })
    }

    /// Whether every segment lies inside a panel of B that is `width` wide.
    fn reads_within_panel(&self, width: usize) -> bool {
        let k_per_word = if self.bf16 { 2 } else { 1 };
        let words = |segment: &KSegment| (segment.k - self.first_k + segment.len).div_ceil(k_per_word);
        self.segments.iter().all(|segment| words(segment) * width <= self.packed_b.len())
    }
}

/// Multiplies `rows` of A by one panel of B, `width` wide, into consecutive rows of `c`, `c_stride` apart.
/// The rows' own offsets into C are not used: those are for the epilogue.
///
/// # Safety
/// Every segment of every row must lie inside `args.a`, and inside `args.packed_b`.
pub(super) unsafe fn multiply_panel(
    args: KernelArgs,
    width: usize,
    rows: &[RowOffsets],
    c: &mut [f32],
    c_stride: usize,
    queue: &mut PrefetchQueue,
) {
    debug_assert!(args.reads_within_a(rows) && args.reads_within_panel(width));
    macro_rules! with {
        ($Arithmetic:ty, $simd:ident) => {
            // SAFETY: the caller's promise; and the match below picks an arithmetic that the processor has.
            unsafe { for_each_register_tile::<_, $Arithmetic>($simd, args, width, rows, c, c_stride, queue) }
        };
    }
    match level() {
        _ if !args.bf16 => vectorized!(|simd| with!(F32, simd)),
        #[cfg(target_arch = "x86_64")]
        level @ Level::Avx512(simd) if level.has_bf16() => vectorized!(@enter simd, with!(NativeBf16, simd)),
        _ => vectorized!(|simd| with!(EmulatedBf16, simd)),
    }
}

/// The MR loop: covers the rows with register tiles, and picks the micro-kernel of each one's size.
///
/// # Safety
/// As for [`multiply_panel`].
#[inline(always)]
unsafe fn for_each_register_tile<S: Simd, A: Arithmetic>(
    simd: S,
    args: KernelArgs,
    width: usize,
    rows: &[RowOffsets],
    c: &mut [f32],
    c_stride: usize,
    queue: &mut PrefetchQueue,
) {
    assert!(width <= nr(simd) && c.len() + c_stride >= rows.len() * c_stride + width);
    // A constant, so that micro-kernels that this SIMD level never uses are not compiled.
    let wide = nr(simd) > 2 * lanes(simd);
    let mut done = 0;
    let mut tiles = rows.len().div_ceil(MR);
    while tiles > 0 {
        // The last tiles share their rows evenly: two of four rows are quicker than one of six and one of
        // two.
        let left = rows.len() - done;
        let count = if tiles >= MR { MR } else { left.div_ceil(tiles) };
        let rows = &rows[done..];
        let c = c[done * c_stride..].as_mut_ptr();
        macro_rules! call {
            ($rows:literal, $vectors:literal) => {
                // SAFETY: the caller vouches for A and B, and the assertion above for C.
                unsafe { micro_kernel::<S, A, $rows, $vectors>(simd, args, rows, c, c_stride, queue) }
            };
        }
        macro_rules! by_size {
            ($($rows:literal)+) => {
                match (count, width / lanes(simd)) {
                    $(
                        ($rows, 1) => call!($rows, 1),
                        ($rows, 2) => call!($rows, 2),
                        ($rows, 3) if wide => call!($rows, 3),
                        ($rows, 4) if wide => call!($rows, 4),
                    )+
                    _ => unreachable!(),
                }
            };
        }
        by_size!(1 2 3 4 5 6);
        done += count;
        tiles -= 1;
    }
}

/// # Safety
/// `address` must start a whole vector of one allocation.
#[inline(always)]
unsafe fn load_unchecked<S: Simd>(simd: S, address: *const f32) -> Vector<S> {
    // SAFETY: the caller's promise.
    let values = unsafe {
        // Without this hint, the innermost loop tests for null.
        std::hint::assert_unchecked(!address.is_null());
        std::slice::from_raw_parts(address, lanes(simd))
    };
    Vector::<S>::from_slice(simd, values)
}

/// The micro-kernel, for a tile of `ROWS` ≤ MR rows by `VECTORS` vectors. Each k is one rank-1 update: it
/// loads a row of the panel, and broadcasts one element of each row of A.
///
/// # Safety
/// As for [`multiply_panel`]; and `c` must have `ROWS` rows of `VECTORS` vectors.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn micro_kernel<S: Simd, A: Arithmetic, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    args: KernelArgs,
    rows: &[RowOffsets],
    c: *mut f32,
    c_stride: usize,
    queue: &mut PrefetchQueue,
) {
    let lanes = lanes(simd);
    debug_assert!(ROWS <= rows.len() && (ROWS == 1 || VECTORS * lanes <= c_stride));
    let a_rows: [*const f32; ROWS] = std::array::from_fn(|row| args.a.as_ptr().wrapping_offset(rows[row].a));
    let next_rows = if args.prefetch_a { &rows[ROWS..rows.len().min(2 * ROWS)] } else { &[] };
    let mut sums = [[splat(simd, 0.0); VECTORS]; ROWS];
    // The column of A at offset `$a`, with `$word` applied to each element, times the row of B at `$b`.
    macro_rules! rank_1_update {
        ($a:expr, $b:expr, $word:expr) => {
            // SAFETY: `$a` is in a segment, which lies inside each row of A and inside the panel.
            unsafe {
                let mut b_values = [splat(simd, 0.0); VECTORS];
                for vector in 0..VECTORS {
                    b_values[vector] = load_unchecked(simd, $b.add(vector * lanes));
                }
                for row in 0..ROWS {
                    let value = splat(simd, $word(*a_rows[row].wrapping_offset($a)));
                    for vector in 0..VECTORS {
                        sums[row][vector] = A::multiply_add::<S>(value, b_values[vector], sums[row][vector]);
                    }
                }
            }
        };
    }
    for segment in args.segments {
        let first = segment.k - args.first_k;
        let mut a = segment.a;
        let mut b = args.packed_b.as_ptr().wrapping_add(first / A::K_PER_WORD * VECTORS * lanes);
        let mut left = segment.len;
        while left > 0 {
            // In bf16, a segment may start or end in the middle of a pair of B. In `f32` this is never true.
            let second_of_pair = left == segment.len && !first.is_multiple_of(A::K_PER_WORD);
            if second_of_pair || left < A::K_PER_WORD {
                rank_1_update!(a, b, |word| half_pair(word, second_of_pair));
                a += args.a_k_stride;
                b = b.wrapping_add(VECTORS * lanes);
                left -= 1;
                continue;
            }
            for next in next_rows {
                prefetch(args.a.as_ptr().wrapping_offset(next.a + a));
            }
            let words = (left / A::K_PER_WORD).min(PREFETCH_INTERVAL / A::K_PER_WORD);
            for _ in 0..words {
                rank_1_update!(a, b, std::convert::identity);
                a += A::K_PER_WORD as isize * args.a_k_stride;
                b = b.wrapping_add(VECTORS * lanes);
            }
            left -= words * A::K_PER_WORD;
            queue.issue_burst();
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            // SAFETY: this vector is part of the tile in C, which nothing else borrows.
            let slot =
                unsafe { std::slice::from_raw_parts_mut(c.add(row * c_stride + vector * lanes), lanes) };
            let sum = sums[row][vector];
            let total = if args.accumulate { Vector::<S>::from_slice(simd, slot) + sum } else { sum };
            total.store_slice(slot);
        }
    }
}

/// The micro-kernel for a tiny N: each element of C is a dot product, vectorised along K, and is added to
/// `c`. B is packed by columns, `column_stride` apart.
///
/// # Safety
/// As for [`multiply_panel`]; and `args.a_k_stride` must be 1.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) unsafe fn skinny_kernel<S: Simd, const COLUMNS: usize>(
    simd: S,
    args: KernelArgs,
    column_stride: usize,
    rows: &[RowOffsets],
    c: &mut [f32],
) {
    debug_assert!(args.reads_within_a(rows) && args.a_k_stride == 1);
    let lanes = lanes(simd);
    for (rows, c) in rows.chunks(SKINNY_MR).zip(c.chunks_mut(SKINNY_MR * COLUMNS)) {
        // A short tile repeats its last row.
        let a_rows: [_; SKINNY_MR] = std::array::from_fn(|row| rows[row.min(rows.len() - 1)].a);
        let mut sums = [[splat(simd, 0.0); COLUMNS]; SKINNY_MR];
        let mut tails = [[0.0; COLUMNS]; SKINNY_MR];
        for segment in args.segments {
            let a = a_rows.map(|start| args.a.as_ptr().wrapping_offset(start + segment.a));
            let b: [_; COLUMNS] = std::array::from_fn(|column| {
                &args.packed_b[column * column_stride + segment.k - args.first_k..][..segment.len]
            });
            for k in (0..segment.len / lanes).map(|vector| vector * lanes) {
                for row in 0..SKINNY_MR {
                    // SAFETY: these elements are in the segment, which is contiguous in A.
                    let values = unsafe { load_unchecked(simd, a[row].add(k)) };
                    for column in 0..COLUMNS {
                        // SAFETY: a whole vector of the segment is left.
                        let b_values = unsafe { load_unchecked(simd, b[column].as_ptr().add(k)) };
                        sums[row][column] = values.mul_add(b_values, sums[row][column]);
                    }
                }
            }
            for k in segment.len / lanes * lanes..segment.len {
                for row in 0..SKINNY_MR {
                    for column in 0..COLUMNS {
                        // SAFETY: this element is in the segment.
                        tails[row][column] += unsafe { *a[row].add(k) } * b[column][k];
                    }
                }
            }
        }
        for row in 0..SKINNY_MR {
            for column in 0..COLUMNS {
                tails[row][column] += sums[row][column].reduce_sum();
            }
        }
        let sums = &tails.as_flattened()[..rows.len() * COLUMNS];
        c.iter_mut().zip(sums).for_each(|(slot, sum)| *slot += sum);
    }
}
