//! The innermost loops: a few rows of C by a few vectors, summed in registers.

#[cfg(target_arch = "x86_64")]
use super::arithmetic::NativePairs;
use super::arithmetic::{Arithmetic, Pairs, Single, lone_term};
use super::{Row, Run, Upcoming};
use crate::device::simd::*;

/// With 4 vectors a row, 6 rows fill 24 of 32 registers; with 2 vectors, 12 of 16.
pub(in crate::kernels) const TILE_ROWS: usize = 6;
/// The terms between two calls for upcoming memory.
pub(super) const STRETCH: usize = 16;
pub(super) const NARROW_COLUMNS: usize = 3;
const NARROW_ROWS: usize = 4;

/// The most columns that one tile has.
#[inline(always)]
pub(super) fn panel_width<S: Simd>(simd: S) -> usize {
    lanes(simd) * if lanes(simd) == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 }
}

/// The terms of one band that fall into one packed block of B.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub a: *const f32,
    pub a_step: isize,
    pub runs: &'a [Run],
    pub packed: &'a [f32],
    /// The number of the block's first row in B.
    pub first: usize,
    /// Whether C holds earlier terms, or is to be overwritten.
    pub add: bool,
    /// Whether A and B hold bf16 terms in pairs.
    pub paired: bool,
    /// Whether each tile should ask for the next one's part of A.
    pub look_ahead: bool,
}

/// Sums the terms into `rows` of `c`, which start `c_stride` apart. B is packed by rows, `width` wide.
///
/// # Safety
/// Every term of every row must lie in the allocation of `terms.a`, and every run inside the packed block.
pub(super) unsafe fn sum_rows(
    terms: Terms,
    width: usize,
    rows: &[Row],
    c: &mut [f32],
    c_stride: usize,
    upcoming: &mut Upcoming,
) {
    macro_rules! with {
        ($Arithmetic:ty, $simd:ident) => {
            // SAFETY: the caller's promise; and the match below picks an arithmetic that the processor has.
            unsafe { sum_tiles::<_, $Arithmetic>($simd, terms, width, rows, c, c_stride, upcoming) }
        };
    }
    match level() {
        _ if !terms.paired => vectorized!(|simd| with!(Single, simd)),
        #[cfg(target_arch = "x86_64")]
        level @ Level::Avx512(simd) if level.has_bf16() => vectorized!(@enter simd, with!(NativePairs, simd)),
        _ => vectorized!(|simd| with!(Pairs, simd)),
    }
}

/// # Safety
/// As for [`sum_rows`].
#[inline(always)]
unsafe fn sum_tiles<S: Simd, A: Arithmetic>(
    simd: S,
    terms: Terms,
    width: usize,
    rows: &[Row],
    c: &mut [f32],
    c_stride: usize,
    upcoming: &mut Upcoming,
) {
    assert!(width <= panel_width(simd) && c.len() + c_stride >= rows.len() * c_stride + width);
    // A constant, which keeps tiles that this level never uses from being compiled.
    let wide = panel_width(simd) > 2 * lanes(simd);
    let (mut done, mut tiles) = (0, rows.len().div_ceil(TILE_ROWS));
    while tiles > 0 {
        // Even tiles: two of four rows are quicker than one of six and one of two.
        let left = rows.len() - done;
        let count = if tiles >= TILE_ROWS { TILE_ROWS } else { left.div_ceil(tiles) };
        let (rows, c) = (&rows[done..], c[done * c_stride..].as_mut_ptr());
        macro_rules! by_size {
            ($($rows:literal)+) => {
                // SAFETY: the caller vouches for A and B, and the assertion above for C.
                unsafe {
                    match (count, width / lanes(simd)) {
                        $(
                            ($rows, 1) => tile::<S, A, $rows, 1>(simd, terms, rows, c, c_stride, upcoming),
                            ($rows, 2) => tile::<S, A, $rows, 2>(simd, terms, rows, c, c_stride, upcoming),
                            ($rows, 3) if wide => tile::<S, A, $rows, 3>(simd, terms, rows, c, c_stride, upcoming),
                            ($rows, 4) if wide => tile::<S, A, $rows, 4>(simd, terms, rows, c, c_stride, upcoming),
                        )+
                        _ => unreachable!(),
                    }
                }
            };
        }
        by_size!(1 2 3 4 5 6);
        (done, tiles) = (done + count, tiles - 1);
    }
}

/// # Safety
/// `address` must start a whole vector of one allocation.
#[inline(always)]
unsafe fn read<S: Simd>(simd: S, address: *const f32) -> Vector<S> {
    // SAFETY: the caller's promise.
    let values = unsafe {
        // Or the innermost loop tests for it.
        std::hint::assert_unchecked(!address.is_null());
        std::slice::from_raw_parts(address, lanes(simd))
    };
    Vector::<S>::from_slice(simd, values)
}

/// # Safety
/// As for [`sum_rows`]; and `c` must have `ROWS` rows of `VECTORS` vectors.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn tile<S: Simd, A: Arithmetic, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    terms: Terms,
    rows: &[Row],
    c: *mut f32,
    c_stride: usize,
    upcoming: &mut Upcoming,
) {
    let lanes = lanes(simd);
    let starts: [*const f32; ROWS] = std::array::from_fn(|row| terms.a.wrapping_offset(rows[row].a));
    let next_rows = if terms.look_ahead { &rows[ROWS..rows.len().min(2 * ROWS)] } else { &[] };
    let mut sums = [[splat(simd, 0.0); VECTORS]; ROWS];
    // Adds the words of A at offset `$a`, as `$word` makes them, times the row of B at `$b`.
    macro_rules! step {
        ($a:expr, $b:expr, $word:expr) => {
            // SAFETY: `$a` is a term of each row, and the run lies inside the packed block.
            unsafe {
                let mut factors = [splat(simd, 0.0); VECTORS];
                for vector in 0..VECTORS {
                    factors[vector] = read(simd, $b.add(vector * lanes));
                }
                for row in 0..ROWS {
                    let value = splat(simd, $word(*starts[row].wrapping_offset($a)));
                    for vector in 0..VECTORS {
                        sums[row][vector] = A::multiply_add::<S>(value, factors[vector], sums[row][vector]);
                    }
                }
            }
        };
    }
    for run in terms.runs {
        let first = run.b - terms.first;
        let (mut a, mut b) = (run.a, terms.packed.as_ptr().wrapping_add(first / A::TERMS * VECTORS * lanes));
        let mut left = run.len;
        while left > 0 {
            // A run may start or end in the middle of a pair.
            let second_of_pair = left == run.len && !first.is_multiple_of(A::TERMS);
            if second_of_pair || left < A::TERMS {
                step!(a, b, |word| lone_term(word, second_of_pair));
                (a, b, left) = (a + terms.a_step, b.wrapping_add(VECTORS * lanes), left - 1);
                continue;
            }
            for next in next_rows {
                prefetch(terms.a.wrapping_offset(next.a + a));
            }
            let words = (left / A::TERMS).min(STRETCH / A::TERMS);
            for _ in 0..words {
                step!(a, b, std::convert::identity);
                (a, b) = (a + A::TERMS as isize * terms.a_step, b.wrapping_add(VECTORS * lanes));
            }
            left -= words * A::TERMS;
            upcoming.fetch_some();
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            // SAFETY: this vector is part of the tile in C, which nothing else borrows.
            let slot =
                unsafe { std::slice::from_raw_parts_mut(c.add(row * c_stride + vector * lanes), lanes) };
            let sum = sums[row][vector];
            if terms.add { Vector::<S>::from_slice(simd, slot) + sum } else { sum }.store_slice(slot);
        }
    }
}

/// Adds the terms to `rows` of `c` as dot products. B is packed by columns, `spacing` apart.
///
/// # Safety
/// As for [`sum_rows`]; and `terms.a_step` must be 1.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) unsafe fn add_narrow_rows<S: Simd, const COLUMNS: usize>(
    simd: S,
    terms: Terms,
    spacing: usize,
    rows: &[Row],
    c: &mut [f32],
) {
    let lanes = lanes(simd);
    for (rows, c) in rows.chunks(NARROW_ROWS).zip(c.chunks_mut(NARROW_ROWS * COLUMNS)) {
        // A short tile repeats its last row.
        let starts: [_; NARROW_ROWS] = std::array::from_fn(|row| rows[row.min(rows.len() - 1)].a);
        let mut sums = [[splat(simd, 0.0); COLUMNS]; NARROW_ROWS];
        let mut tails = [[0.0; COLUMNS]; NARROW_ROWS];
        for run in terms.runs {
            let a = starts.map(|start| terms.a.wrapping_offset(start + run.a));
            let b: [_; COLUMNS] = std::array::from_fn(|column| {
                &terms.packed[column * spacing + run.b - terms.first..][..run.len]
            });
            for term in (0..run.len / lanes).map(|vector| vector * lanes) {
                for row in 0..NARROW_ROWS {
                    // SAFETY: these are terms of this row, next to each other.
                    let values = unsafe { read(simd, a[row].add(term)) };
                    for column in 0..COLUMNS {
                        // SAFETY: a whole vector of the run is left.
                        let factors = unsafe { read(simd, b[column].as_ptr().add(term)) };
                        sums[row][column] = values.mul_add(factors, sums[row][column]);
                    }
                }
            }
            for term in run.len / lanes * lanes..run.len {
                for row in 0..NARROW_ROWS {
                    for column in 0..COLUMNS {
                        // SAFETY: this is a term of this row.
                        tails[row][column] += unsafe { *a[row].add(term) } * b[column][term];
                    }
                }
            }
        }
        for row in 0..NARROW_ROWS {
            for column in 0..COLUMNS {
                tails[row][column] += sums[row][column].reduce_sum();
            }
        }
        let sums = &tails.as_flattened()[..rows.len() * COLUMNS];
        c.iter_mut().zip(sums).for_each(|(slot, sum)| *slot += sum);
    }
}
