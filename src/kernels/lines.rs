//! An array as the lines along one of its axes, for kernels that work on each line alone.

use super::copy::{arrange, cast};
use super::floats::lying_as;
use crate::device::simd::MAX_LANES;
use crate::device::{Array, DType, Dims, Order};
use crate::error::Result;

/// The most values that are added one after the other in `f32`.
const CHAIN: usize = 64;

pub(super) struct Lines {
    shape: Dims,
    axis: usize,
    order: Order,
}

impl Lines {
    /// The other axes keep the `order`, so an array whose `axis` is innermost already is not copied.
    pub(super) fn new(x: &Array, axis: usize, order: Order) -> Self {
        let (shape, axes) = (x.layout().shape, order.axes(x.shape().len()));
        let order = Order::Axes(axes.iter().copied().filter(|&other| other != axis).chain([axis]).collect());
        Self { shape, axis, order }
    }

    /// `x` as a row-major matrix, in the dtype for sums.
    pub(super) fn matrix(&self, x: &Array) -> Result<Array> {
        let (count, len) = (self.shape.with(self.axis, 1).iter().product(), self.shape[self.axis]);
        lying_as(arrange(&cast(x, x.dtype().widened())?, self.order)?, &[count, len], Order::RowMajor)
    }

    /// The reverse, for a matrix with any number of columns.
    pub(super) fn restore(&self, matrix: Array, dtype: DType) -> Result<Array> {
        let shape = self.shape.with(self.axis, matrix.shape()[1]);
        cast(&lying_as(matrix, &shape, self.order)?, dtype)
    }
}

/// The sum of `term` over lines of one length. It is written so that the compiler makes vectors of it.
#[inline(always)]
pub(super) fn total<const N: usize>(lines: [&[f32]; N], term: impl Fn([f32; N]) -> f32) -> f32 {
    let (len, mut sum) = (lines[0].len(), 0.0);
    let vectors = len / MAX_LANES;
    for first in (0..vectors).step_by(CHAIN) {
        let mut lanes = [0f32; MAX_LANES];
        for vector in first..vectors.min(first + CHAIN) {
            let values: [&[f32; MAX_LANES]; N] =
                std::array::from_fn(|line| &lines[line].as_chunks().0[vector]);
            for lane in 0..MAX_LANES {
                lanes[lane] += term(std::array::from_fn(|line| values[line][lane]));
            }
        }
        sum += f64::from(fold_lanes(lanes, |a, b| a + b));
    }
    sum as f32
        + (vectors * MAX_LANES..len).map(|at| term(std::array::from_fn(|line| lines[line][at]))).sum::<f32>()
}

/// The largest of `sign * value` that is not NaN, or else minus infinity.
#[inline(always)]
pub(super) fn largest(line: &[f32], sign: f32) -> f32 {
    let ((vectors, rest), mut lanes) = (line.as_chunks::<MAX_LANES>(), [f32::NEG_INFINITY; MAX_LANES]);
    let larger = |best: f32, value: f32| if value > best { value } else { best };
    for vector in vectors {
        for lane in 0..MAX_LANES {
            lanes[lane] = larger(lanes[lane], sign * vector[lane]);
        }
    }
    rest.iter().fold(fold_lanes(lanes, larger), |best, &value| larger(best, sign * value))
}

#[inline(always)]
fn fold_lanes(mut lanes: [f32; MAX_LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}
