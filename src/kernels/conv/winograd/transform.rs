//! Taking a tile of each operand to the `N x N` points, and back.
//!
//! The points are 0, pairs `±p`, and infinity. A pair's two rows differ only in the signs of their odd
//! entries, so each pair costs one even and one odd sum. The matrices are constants, and their zeros compile away.

use crate::device::simd::*;
use crate::kernels::conv::Operand;

/// The side of a tile of the output.
pub(super) const TILE: usize = 4;

pub(super) const INPUT: usize = Operand::Input as usize;
pub(super) const WEIGHT: usize = Operand::Weight as usize;
pub(super) const OUTPUT: usize = Operand::Output as usize;

/// Of the sets tried, these gave the smallest errors.
const fn points<const N: usize>() -> &'static [f64] {
    if N == 6 { &[0.0, 0.625, -0.625, 1.5, -1.5] } else { &[0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0] }
}

/// The side of a tile of an operand.
const fn side<const N: usize>(operand: usize) -> usize {
    [N, N + 1 - TILE, TILE][operand]
}

/// One row for each point. The input's holds the polynomial that is 0 at all other finite points. The output's
/// holds the point's powers, and the weight's the same over that polynomial's value there.
const fn matrix<const N: usize>(operand: usize) -> [[f32; N]; N] {
    let (points, mut matrix, mut row) = (points::<N>(), [[0.0; N]; N], 0);
    while row < N {
        let (mut polynomial, mut value, mut other) = ([0.0; N], 1.0, 0);
        polynomial[0] = 1.0;
        while other < N - 1 {
            let mut power = N;
            while other != row && power > 0 {
                power -= 1;
                polynomial[power] =
                    (if power > 0 { polynomial[power - 1] } else { 0.0 }) - points[other] * polynomial[power];
            }
            value *= if other != row && row < N - 1 { points[row] - points[other] } else { 1.0 };
            other += 1;
        }
        let (mut power, mut raised) = (0, if operand == WEIGHT { 1.0 / value } else { 1.0 });
        while power < side::<N>(operand) {
            let at_infinity = if power + 1 == side::<N>(operand) { 1.0 } else { 0.0 };
            matrix[row][power] = (if operand == INPUT {
                polynomial[power]
            } else if row < N - 1 {
                raised
            } else {
                at_infinity
            }) as f32;
            raised *= if row < N - 1 { points[row] } else { 1.0 };
            power += 1;
        }
        row += 1;
    }
    matrix
}

/// A sum that starts out as nothing, so that no zero is ever added.
#[inline(always)]
fn add_term<S: Simd>(sum: &mut Option<Vector<S>>, value: Vector<S>, factor: f32) {
    if factor != 0.0 {
        *sum = Some(match *sum {
            None => value * factor,
            Some(sum) => value.mul_add(factor, sum),
        });
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn spread<S: Simd, const N: usize, const OPERAND: usize>(simd: S, values: &[Vector<S>; N]) -> [Vector<S>; N] {
    let (matrix, zero) = (const { matrix::<N>(OPERAND) }, splat(simd, 0.0));
    let (mut at_points, mut ends) = ([zero; N], [None; 2]);
    for k in 0..side::<N>(OPERAND) {
        add_term::<S>(&mut ends[0], values[k], matrix[0][k]);
        add_term::<S>(&mut ends[1], values[k], matrix[N - 1][k]);
    }
    (at_points[0], at_points[N - 1]) = (ends[0].unwrap_or(zero), ends[1].unwrap_or(zero));
    for pair in 0..N / 2 - 1 {
        let (row, mut sums) = (2 * pair + 1, [None; 2]);
        for k in 0..side::<N>(OPERAND) {
            add_term::<S>(&mut sums[k % 2], values[k], matrix[row][k]);
        }
        let (even, odd) = (sums[0].unwrap_or(zero), sums[1].unwrap_or(zero));
        (at_points[row], at_points[row + 1]) = (even + odd, even - odd);
    }
    at_points
}

/// The transpose of [`spread`].
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn collect<S: Simd, const N: usize, const OPERAND: usize>(
    simd: S,
    at_points: &[Vector<S>; N],
) -> [Vector<S>; N] {
    let (matrix, mut values) = (const { matrix::<N>(OPERAND) }, [splat(simd, 0.0); N]);
    for k in 0..side::<N>(OPERAND) {
        let mut sum = None;
        add_term::<S>(&mut sum, at_points[0], matrix[0][k]);
        add_term::<S>(&mut sum, at_points[N - 1], matrix[N - 1][k]);
        for pair in 0..N / 2 - 1 {
            let (plus, minus) = (at_points[2 * pair + 1], at_points[2 * pair + 2]);
            add_term::<S>(
                &mut sum,
                if k % 2 == 0 { plus + minus } else { plus - minus },
                matrix[2 * pair + 1][k],
            );
        }
        values[k] = sum.unwrap_or(values[k]);
    }
    values
}

/// Both passes of a transform, with the room for what lies between them.
pub(super) struct Transform<S: Simd, const N: usize> {
    simd: S,
    half_done: [[Vector<S>; N]; N],
}

#[allow(clippy::needless_range_loop)]
impl<S: Simd, const N: usize> Transform<S, N> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self { simd, half_done: [[splat(simd, 0.0); N]; N] }
    }

    /// Transforms the vectors of `from` at `rows[y] + columns[x]`, of which those past its end are zeros.
    /// The points go `plane` apart from the start of `to`.
    #[inline(always)]
    pub(super) fn scatter<const OPERAND: usize>(
        &mut self,
        from: &[f32],
        [rows, columns]: [&[usize]; 2],
        to: &mut [f32],
        plane: usize,
    ) {
        let (simd, side, lanes) = (self.simd, side::<N>(OPERAND), lanes(self.simd));
        let (rows, columns, last) = (&rows[..side], &columns[..side], from.len() - lanes);
        assert!(plane < to.len() && (N * N - 1) * plane + lanes <= to.len());
        for x in 0..side {
            let mut column = [splat(simd, 0.0); N];
            for y in 0..side {
                let at = rows[y].wrapping_add(columns[x]);
                if at <= last {
                    column[y] = Vector::<S>::from_slice(simd, &from[at..][..lanes]);
                }
            }
            let column = spread::<S, N, OPERAND>(simd, &column);
            for y in 0..N {
                self.half_done[y][x] = column[y];
            }
        }
        for y in 0..N {
            let row = spread::<S, N, OPERAND>(simd, &self.half_done[y]);
            for x in 0..N {
                // SAFETY: the last point is inside `to`, by the assertion above.
                row[x].store_slice(unsafe {
                    to.get_unchecked_mut((y * N + x) * plane..).get_unchecked_mut(..lanes)
                });
            }
        }
    }

    /// The tile whose points lie `plane` apart from the start of `from`, in the top left of the result.
    #[inline(always)]
    pub(super) fn gather<const OPERAND: usize>(
        &mut self,
        from: &[f32],
        plane: usize,
    ) -> &[[Vector<S>; N]; N] {
        let (simd, side, lanes) = (self.simd, side::<N>(OPERAND), lanes(self.simd));
        assert!(plane < from.len() && (N * N - 1) * plane + lanes <= from.len());
        for x in 0..N {
            let mut column = [splat(simd, 0.0); N];
            for y in 0..N {
                // SAFETY: the last point is inside `from`, by the assertion above.
                column[y] = Vector::<S>::from_slice(simd, unsafe {
                    from.get_unchecked((y * N + x) * plane..).get_unchecked(..lanes)
                });
            }
            let column = collect::<S, N, OPERAND>(simd, &column);
            for y in 0..side {
                self.half_done[y][x] = column[y];
            }
        }
        for y in 0..side {
            self.half_done[y] = collect::<S, N, OPERAND>(simd, &self.half_done[y]);
        }
        &self.half_done
    }
}
