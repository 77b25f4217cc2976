//! The exponentials of all a task's lines are taken in one sweep, so short lines fill whole vectors too.

use super::{Kind, Visible};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::lines::{largest, total};
use crate::kernels::{floats, rows_per_task};

/// Below this the exponential is subnormal, which is slow here and in the product that follows. It counts as 0.
const LEAST_EXPONENT: f32 = -87.0;

#[inline(always)]
fn exponentials<S: Simd>(simd: S, out: &mut [f32], values: &[f32]) {
    for at in vector_starts(simd, out.len()) {
        let x = load(simd, values, at);
        let zero = splat(simd, 0.0);
        let negligible = x.simd_lt(LEAST_EXPONENT);
        store(simd, out, at, negligible.select(zero, math::exp(simd, negligible.select(zero, x))));
    }
}

pub(super) fn forward(kind: Kind, x: &Array, visible: Visible) -> Result<Array> {
    let mut y = floats::output(x.shape(), Order::RowMajor)?;
    let len = visible.len;
    let x = x.floats();
    let may_be_empty = matches!(kind, Kind::Attention { .. });
    threads::for_each_chunk(y.floats_mut(), len * rows_per_task(len), |start, y| {
        threads::with_scratch(y.len(), |powers| {
            vectorized!(|simd| {
                for ((y, x), line) in y.chunks_mut(len).zip(x[start..].chunks(len)).zip(start / len..) {
                    let (y, hidden) = y.split_at_mut(visible.of(line));
                    let peak = largest(simd, &x[..y.len()], 1.0);
                    let peak = if may_be_empty && peak == f32::NEG_INFINITY { 0.0 } else { peak };
                    y.iter_mut().zip(x).for_each(|(y, x)| *y = x - peak);
                    hidden.fill(f32::NEG_INFINITY);
                }
                exponentials(simd, &mut powers[..y.len()], y);
                for (y, powers) in y.chunks_mut(len).zip(powers.chunks(len)) {
                    let sum = total(
                        simd,
                        [powers],
                        #[inline(always)]
                        |[power]| power,
                    );
                    if kind == Kind::Log {
                        let log = sum.ln();
                        y.iter_mut().for_each(|y| *y -= log);
                    } else {
                        let scale = if sum == 0.0 { 0.0 } else { 1.0 / sum };
                        y.iter_mut().zip(powers).for_each(|(y, power)| *y = power * scale);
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
                    let sum = total(
                        simd,
                        [upstream],
                        #[inline(always)]
                        |[upstream]| upstream,
                    );
                    dx.iter_mut().zip(upstream).for_each(|(dx, upstream)| *dx = upstream - *dx * sum);
                } else {
                    let sum = total(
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
