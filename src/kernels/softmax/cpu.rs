//! The exponentials of all of a task's lines are computed in one pass, so that short lines fill whole vectors
//! too.

use super::{Kind, Mask};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::simd::{max_signed, sum_map};
use crate::kernels::{floats, rows_per_task};

/// Below this the exponential is flushed to 0. It would be subnormal, which is slow both here and in the
/// matrix product that follows in attention.
const MIN_EXPONENT: f32 = -87.0;

#[inline(always)]
fn exponentials<S: Simd>(simd: S, out: &mut [f32], values: &[f32]) {
    for at in vector_starts(simd, out.len()) {
        let x = load(simd, values, at);
        let zero = splat(simd, 0.0);
        let underflows = x.simd_lt(MIN_EXPONENT);
        store(simd, out, at, underflows.select(zero, math::exp(simd, underflows.select(zero, x))));
    }
}

pub(super) fn forward(kind: Kind, x: &Array, mask: Mask) -> Result<Array> {
    let mut y = floats::output(x.shape(), Order::RowMajor)?;
    let len = mask.len;
    let x = x.floats();
    let may_be_fully_masked = matches!(kind, Kind::Attention { .. });
    threads::for_each_chunk(y.floats_mut(), len * rows_per_task(len), |start, y| {
        threads::with_scratch(y.len(), |exps| {
            vectorized!(|simd| {
                for ((y, x), line) in y.chunks_mut(len).zip(x[start..].chunks(len)).zip(start / len..) {
                    let (y, masked) = y.split_at_mut(mask.unmasked_len(line));
                    let row_max = max_signed(simd, &x[..y.len()], 1.0);
                    let row_max =
                        if may_be_fully_masked && row_max == f32::NEG_INFINITY { 0.0 } else { row_max };
                    y.iter_mut().zip(x).for_each(|(y, x)| *y = x - row_max);
                    masked.fill(f32::NEG_INFINITY);
                }
                exponentials(simd, &mut exps[..y.len()], y);
                for (y, exps) in y.chunks_mut(len).zip(exps.chunks(len)) {
                    let sum = sum_map(
                        simd,
                        [exps],
                        #[inline(always)]
                        |[exp]| exp,
                    );
                    if kind == Kind::Log {
                        let log = sum.ln();
                        y.iter_mut().for_each(|y| *y -= log);
                    } else {
                        let scale = if sum == 0.0 { 0.0 } else { 1.0 / sum };
                        y.iter_mut().zip(exps).for_each(|(y, exp)| *y = exp * scale);
                    }
                }
            });
        });
    });
    Ok(y)
}

pub(super) fn backward(is_log: bool, y: &Array, upstream: &Array) -> Result<Array> {
    let mut dx = floats::output(y.shape(), Order::RowMajor)?;
    let [_, len] = y.dims();
    threads::for_each_chunk(dx.floats_mut(), len * rows_per_task(len), |start, dx| {
        let y = &y.floats()[start..][..dx.len()];
        let upstream = &upstream.floats()[start..];
        vectorized!(|simd| {
            if is_log {
                exponentials(simd, dx, y);
            }
            for (dx, (y, upstream)) in dx.chunks_mut(len).zip(y.chunks(len).zip(upstream.chunks(len))) {
                if is_log {
                    let sum = sum_map(
                        simd,
                        [upstream],
                        #[inline(always)]
                        |[upstream]| upstream,
                    );
                    dx.iter_mut().zip(upstream).for_each(|(dx, upstream)| *dx = upstream - *dx * sum);
                } else {
                    let sum = sum_map(
                        simd,
                        [upstream, y],
                        #[inline(always)]
                        |[upstream, y]| upstream * y,
                    );
                    dx.iter_mut()
                        .zip(upstream)
                        .zip(y)
                        .for_each(|((dx, upstream), y)| *dx = (upstream - sum) * y);
                }
            }
        });
    });
    Ok(dx)
}
