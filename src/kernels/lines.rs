//! An array as the lines along one of its axes, for kernels that work on each line alone.

use super::copy::{arrange, cast};
use super::floats::reinterpret;
use crate::device::simd::*;
use crate::device::{Array, DType, Dims, Order};
use crate::error::Result;

/// The most vectors that are added in `f32`.
const CHAIN: usize = 256;

pub(super) struct Lines {
    shape: Dims,
    axis: usize,
    order: Order,
}

impl Lines {
    /// The other axes keep the `order`, so an array whose `axis` is innermost already is not copied.
    pub(super) fn new(x: &Array, axis: usize, order: Order) -> Self {
        let shape = x.layout().shape;
        let axes = order.axes(x.shape().len());
        let order = Order::Axes(axes.iter().copied().filter(|&other| other != axis).chain([axis]).collect());
        Self { shape, axis, order }
    }

    /// `x` as a row-major matrix, in the dtype for sums.
    pub(super) fn matrix(&self, x: &Array) -> Result<Array> {
        let count = self.shape.with(self.axis, 1).iter().product();
        let len = self.shape[self.axis];
        reinterpret(arrange(&cast(x, x.dtype().widened())?, self.order)?, &[count, len], Order::RowMajor)
    }

    /// The reverse, for a matrix with any number of columns.
    pub(super) fn restore(&self, matrix: Array, dtype: DType) -> Result<Array> {
        let shape = self.shape.with(self.axis, matrix.shape()[1]);
        cast(&reinterpret(matrix, &shape, self.order)?, dtype)
    }
}

/// The sum of `term` over lines of one length. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub(super) fn total<S: Simd, const N: usize>(
    simd: S,
    lines: [&[f32]; N],
    term: impl Fn([Vector<S>; N]) -> Vector<S> + Copy,
) -> f32 {
    let len = lines[0].len();
    let mut sum = 0.0;
    for first in (0..len).step_by(CHAIN * lanes(simd)) {
        let chain = lines.map(|line| &line[first..len.min(first + CHAIN * lanes(simd))]);
        sum += f64::from(
            fold(
                simd,
                chain,
                0.0,
                term,
                #[inline(always)]
                |a, b| a + b,
            )
            .reduce_sum(),
        );
    }
    sum as f32
}

/// The largest of `sign * value` that is not NaN, or else minus infinity.
#[inline(always)]
pub(super) fn largest<S: Simd>(simd: S, line: &[f32], sign: f32) -> f32 {
    let peaks = fold(
        simd,
        [line],
        f32::NEG_INFINITY,
        #[inline(always)]
        |[x]| x * sign,
        #[inline(always)]
        |best, x| x.simd_gt(best).select(x, best),
    );
    peaks.reduce_max()
}

/// Joins the terms in each lane, in four chains that do not wait for each other.
#[inline(always)]
fn fold<S: Simd, const N: usize>(
    simd: S,
    lines: [&[f32]; N],
    neutral: f32,
    term: impl Fn([Vector<S>; N]) -> Vector<S>,
    join: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
) -> Vector<S> {
    const LANE_NUMBERS: [f32; MAX_LANES] =
        [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
    let len = lines[0].len();
    let stride = 4 * lanes(simd);
    let neutral = splat(simd, neutral);
    let mut chains = [neutral; 4];
    let mut values = [neutral; N];
    for first in (0..len / stride).map(|step| step * stride) {
        for (nth, chain) in chains.iter_mut().enumerate() {
            for line in 0..N {
                values[line] = load(simd, &lines[line][first..][..stride], nth * lanes(simd));
            }
            *chain = join(*chain, term(values));
        }
    }
    for at in (len / stride * stride..len).step_by(lanes(simd)) {
        for line in 0..N {
            values[line] = load(simd, lines[line], at);
        }
        let inside = load(simd, &LANE_NUMBERS, 0).simd_lt((len - at) as f32);
        chains[0] = join(chains[0], inside.select(term(values), neutral));
    }
    join(join(chains[0], chains[1]), join(chains[2], chains[3]))
}
