//! Vectorised reductions of one contiguous line, for use inside other CPU kernels.

use crate::device::simd::*;

/// The most vectors that are added in `f32` before their sum moves to an `f64` accumulator.
const BLOCK_VECTORS: usize = 256;

/// The sum of `term` over the elements of lines of equal length. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub(in crate::kernels) fn sum_map<S: Simd, const N: usize>(
    simd: S,
    lines: [&[f32]; N],
    term: impl Fn([Vector<S>; N]) -> Vector<S> + Copy,
) -> f32 {
    let len = lines[0].len();
    let mut sum = 0.0;
    for first in (0..len).step_by(BLOCK_VECTORS * lanes(simd)) {
        let block = lines.map(|line| &line[first..len.min(first + BLOCK_VECTORS * lanes(simd))]);
        let lane_sums = fold(
            simd,
            block,
            0.0,
            term,
            #[inline(always)]
            |a, b| a + b,
        );
        sum += f64::from(lane_sums.reduce_sum());
    }
    sum as f32
}

/// The maximum of `sign * value`, ignoring NaNs. Minus infinity if there is no other value.
#[inline(always)]
pub(in crate::kernels) fn max_signed<S: Simd>(simd: S, line: &[f32], sign: f32) -> f32 {
    let lane_maxima = fold(
        simd,
        [line],
        f32::NEG_INFINITY,
        #[inline(always)]
        |[x]| x * sign,
        #[inline(always)]
        |best, x| x.simd_gt(best).select(x, best),
    );
    lane_maxima.reduce_max()
}

/// Combines the terms lane by lane. Four independent accumulators hide the latency of `combine`.
#[inline(always)]
fn fold<S: Simd, const N: usize>(
    simd: S,
    lines: [&[f32]; N],
    identity: f32,
    term: impl Fn([Vector<S>; N]) -> Vector<S>,
    combine: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
) -> Vector<S> {
    const LANE_INDICES: [f32; MAX_LANES] =
        [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
    let len = lines[0].len();
    let stride = 4 * lanes(simd);
    let identity = splat(simd, identity);
    let mut accumulators = [identity; 4];
    let mut values = [identity; N];
    for first in (0..len / stride).map(|step| step * stride) {
        for (k, accumulator) in accumulators.iter_mut().enumerate() {
            for line in 0..N {
                values[line] = load(simd, &lines[line][first..][..stride], k * lanes(simd));
            }
            *accumulator = combine(*accumulator, term(values));
        }
    }
    for at in (len / stride * stride..len).step_by(lanes(simd)) {
        for line in 0..N {
            values[line] = load(simd, lines[line], at);
        }
        let in_bounds = load(simd, &LANE_INDICES, 0).simd_lt((len - at) as f32);
        accumulators[0] = combine(accumulators[0], in_bounds.select(term(values), identity));
    }
    combine(combine(accumulators[0], accumulators[1]), combine(accumulators[2], accumulators[3]))
}
