//! The Winograd transforms, of a tile of any operand to the `N x N` points and back.
//!
//! Each operand has one matrix `M` with a row for each interpolation point: `Bᵀ` for the input, `G` for the
//! weight and `A` for the output. A given operand goes to the points as `M t Mᵀ`, and the result comes back
//! as `Mᵀ t M`. This holds whichever operand is the result, so the three passes share the three matrices.
//!
//! The interpolation points are 0, pairs `±p`, and infinity. A pair's two rows differ only in the signs of
//! their odd entries, so each pair costs one even and one odd sum. The matrices are constants, and their
//! zeros compile away.

use crate::device::simd::*;
use crate::kernels::conv::Operand;

/// The side of a tile of the output.
pub(super) const TILE: usize = 4;

// `Operand` as numbers, since an enum cannot be a const generic parameter.
pub(super) const INPUT: usize = Operand::Input as usize;
pub(super) const WEIGHT: usize = Operand::Weight as usize;
pub(super) const OUTPUT: usize = Operand::Output as usize;

/// The finite interpolation points, chosen for a small rounding error.
const fn points<const N: usize>() -> &'static [f64] {
    if N == 6 { &[0.0, 0.625, -0.625, 1.5, -1.5] } else { &[0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0] }
}

/// The side of a tile of an operand.
const fn side<const N: usize>(operand: usize) -> usize {
    [N, N + 1 - TILE, TILE][operand]
}

/// The Toom-Cook matrix of an operand, in its first `side(operand)` columns. For a finite point `p`, let `L`
/// be the product of `x - q` over all other finite points `q`. Then the row of `p` holds
///
/// - for the input, the coefficients of `L`;
/// - for the output, the powers of `p`;
/// - for the weight, the powers of `p` divided by `L(p)`.
///
/// In the last row, that of infinity, `L` runs over all finite points, and the powers are 0 but for the
/// highest.
const fn matrix<const N: usize>(operand: usize) -> [[f32; N]; N] {
    let points = points::<N>();
    let mut matrix = [[0.0; N]; N];
    let mut row = 0;
    while row < N {
        let finite = row < N - 1;
        // The coefficients of `L`, lowest first, and `L(p)`.
        let mut polynomial = [0.0; N];
        polynomial[0] = 1.0;
        let mut value = 1.0;
        let mut other = 0;
        while other < N - 1 {
            let mut power = N;
            while other != row && power > 0 {
                power -= 1;
                let lower = if power > 0 { polynomial[power - 1] } else { 0.0 };
                polynomial[power] = lower - points[other] * polynomial[power];
            }
            if other != row && finite {
                value *= points[row] - points[other];
            }
            other += 1;
        }
        let mut scaled_power = if operand == WEIGHT { 1.0 / value } else { 1.0 };
        let mut power = 0;
        while power < side::<N>(operand) {
            let entry = if operand == INPUT {
                polynomial[power]
            } else if finite {
                scaled_power
            } else if power + 1 == side::<N>(operand) {
                1.0
            } else {
                0.0
            };
            matrix[row][power] = entry as f32;
            if finite {
                scaled_power *= points[row];
            }
            power += 1;
        }
        row += 1;
    }
    matrix
}

/// `sum += value * factor`. An empty sum is `None` rather than 0, since the compiler may not drop an addition
/// of 0.
#[inline(always)]
fn add_term<S: Simd>(sum: &mut Option<Vector<S>>, value: Vector<S>, factor: f32) {
    if factor != 0.0 {
        *sum = Some(match *sum {
            None => value * factor,
            Some(sum) => value.mul_add(factor, sum),
        });
    }
}

/// `M · values`, along one axis of a tile.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn forward_1d<S: Simd, const N: usize, const OPERAND: usize>(
    simd: S,
    values: &[Vector<S>; N],
) -> [Vector<S>; N] {
    let matrix = const { matrix::<N>(OPERAND) };
    let zero = splat(simd, 0.0);
    let mut at_points = [zero; N];
    // At 0 and at infinity.
    let mut ends = [None; 2];
    for k in 0..side::<N>(OPERAND) {
        add_term::<S>(&mut ends[0], values[k], matrix[0][k]);
        add_term::<S>(&mut ends[1], values[k], matrix[N - 1][k]);
    }
    at_points[0] = ends[0].unwrap_or(zero);
    at_points[N - 1] = ends[1].unwrap_or(zero);
    for pair in 0..N / 2 - 1 {
        let row = 2 * pair + 1;
        let mut sums = [None; 2];
        for k in 0..side::<N>(OPERAND) {
            add_term::<S>(&mut sums[k % 2], values[k], matrix[row][k]);
        }
        let even = sums[0].unwrap_or(zero);
        let odd = sums[1].unwrap_or(zero);
        at_points[row] = even + odd;
        at_points[row + 1] = even - odd;
    }
    at_points
}

/// `Mᵀ · at_points`, along one axis of a tile.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn inverse_1d<S: Simd, const N: usize, const OPERAND: usize>(
    simd: S,
    at_points: &[Vector<S>; N],
) -> [Vector<S>; N] {
    let matrix = const { matrix::<N>(OPERAND) };
    let mut values = [splat(simd, 0.0); N];
    for k in 0..side::<N>(OPERAND) {
        let mut sum = None;
        add_term::<S>(&mut sum, at_points[0], matrix[0][k]);
        add_term::<S>(&mut sum, at_points[N - 1], matrix[N - 1][k]);
        for pair in 0..N / 2 - 1 {
            let plus = at_points[2 * pair + 1];
            let minus = at_points[2 * pair + 2];
            let combined = if k % 2 == 0 { plus + minus } else { plus - minus };
            add_term::<S>(&mut sum, combined, matrix[2 * pair + 1][k]);
        }
        values[k] = sum.unwrap_or(values[k]);
    }
    values
}

/// The 2-D transforms, of one vector of channels at a time: a pass over the columns, then one over the rows.
pub(super) struct Transform<S: Simd, const N: usize> {
    simd: S,
    intermediate: [[Vector<S>; N]; N],
}

#[allow(clippy::needless_range_loop)]
impl<S: Simd, const N: usize> Transform<S, N> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self { simd, intermediate: [[splat(simd, 0.0); N]; N] }
    }

    /// Takes a tile to the points. Its element `(y, x)` is the vector of `from` at `rows[y] + columns[x]`, or
    /// zero if that is out of bounds, as it is for padding. The points are written to `to`, `point_stride`
    /// apart.
    #[inline(always)]
    pub(super) fn forward<const OPERAND: usize>(
        &mut self,
        from: &[f32],
        [rows, columns]: [&[usize]; 2],
        to: &mut [f32],
        point_stride: usize,
    ) {
        let simd = self.simd;
        let side = side::<N>(OPERAND);
        let lanes = lanes(simd);
        let rows = &rows[..side];
        let columns = &columns[..side];
        let last = from.len() - lanes;
        assert!(point_stride < to.len() && (N * N - 1) * point_stride + lanes <= to.len());
        for x in 0..side {
            let mut column = [splat(simd, 0.0); N];
            for y in 0..side {
                let at = rows[y].wrapping_add(columns[x]);
                if at <= last {
                    column[y] = Vector::<S>::from_slice(simd, &from[at..][..lanes]);
                }
            }
            let column = forward_1d::<S, N, OPERAND>(simd, &column);
            for y in 0..N {
                self.intermediate[y][x] = column[y];
            }
        }
        for y in 0..N {
            let row = forward_1d::<S, N, OPERAND>(simd, &self.intermediate[y]);
            for x in 0..N {
                // SAFETY: the last point is inside `to`, by the assertion above.
                row[x].store_slice(unsafe {
                    to.get_unchecked_mut((y * N + x) * point_stride..).get_unchecked_mut(..lanes)
                });
            }
        }
    }

    /// Takes the points, which lie `point_stride` apart in `from`, back to a tile. That is the top left of
    /// the result.
    #[inline(always)]
    pub(super) fn inverse<const OPERAND: usize>(
        &mut self,
        from: &[f32],
        point_stride: usize,
    ) -> &[[Vector<S>; N]; N] {
        let simd = self.simd;
        let side = side::<N>(OPERAND);
        let lanes = lanes(simd);
        assert!(point_stride < from.len() && (N * N - 1) * point_stride + lanes <= from.len());
        for x in 0..N {
            let mut column = [splat(simd, 0.0); N];
            for y in 0..N {
                // SAFETY: the last point is inside `from`, by the assertion above.
                column[y] = Vector::<S>::from_slice(simd, unsafe {
                    from.get_unchecked((y * N + x) * point_stride..).get_unchecked(..lanes)
                });
            }
            let column = inverse_1d::<S, N, OPERAND>(simd, &column);
            for y in 0..side {
                self.intermediate[y][x] = column[y];
            }
        }
        for y in 0..side {
            self.intermediate[y] = inverse_1d::<S, N, OPERAND>(simd, &self.intermediate[y]);
        }
        &self.intermediate
    }
}
