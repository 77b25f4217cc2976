//! In channels-last data the channels repeat with a fixed period. Per-channel values are tiled to a period
//! that is a whole number of vectors, so any channel count runs at full vector width. Each task accumulates a
//! short sum in `f32`, and the tasks' sums are combined in `f64` in a fixed order.

mod affine;
mod pooled;
mod tiling;

use std::ops::Range;

use self::affine::{Affine, normalise};
use self::tiling::Tiling;
use super::BatchNorm;
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::floats;

/// A value near each channel's mean: the median of three pixels, since a single one might be an outlier.
fn pivot(x: &[f32], channels: usize) -> Vec<f32> {
    let pixels = x.len() / channels;
    let [a, b, c] = [0, 1, 2].map(|third| &x[pixels * third / 3 * channels..][..channels]);
    a.iter().zip(b).zip(c).map(|((&a, &b), &c)| a.min(b).max(a.max(b).min(c))).collect()
}

pub(super) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let tiling @ Tiling { channels, period, .. } = Tiling::new(x, groups);
    let x = floats::dense(x, Order::ChannelsLast)?;
    let x = x.floats();
    // The shifted-data algorithm: each task sums offsets from a pivot of its own, so that a large mean does
    // not cancel a small variance.
    let sums = tiling.sums(|_, elements, [sums, squares, _]| {
        let origin = pivot(&x[elements.clone()], channels).repeat(period / channels);
        vectorized!(|simd| for x in x[elements].chunks(period) {
            let origin = &origin[..x.len()];
            for at in vector_starts(simd, x.len()) {
                let offset = load(simd, x, at) - load(simd, origin, at);
                store(simd, sums, at, load(simd, sums, at) + offset);
                store(simd, squares, at, offset.mul_add(offset, load(simd, squares, at)));
            }
        });
    });
    // Shift each task's sums from its own pivot to the group's first pixel, and add them up.
    let mut totals = vec![[0.0; 2]; groups * channels];
    for (task, sums) in sums.iter().enumerate() {
        let (group, elements) = tiling.task(task);
        let count = (elements.len() / channels) as f64;
        let origins = pivot(&x[elements], channels).into_iter().zip(&x[group * tiling.group_len..]);
        for ((total, sums), (task_pivot, &group_pivot)) in
            totals[group * channels..].iter_mut().zip(sums).zip(origins)
        {
            let [sum, squares] = sums.map(f64::from);
            let shift = f64::from(task_pivot) - f64::from(group_pivot);
            total[0] = total[0] + sum + count * shift;
            total[1] = total[1] + squares + shift * (2.0 * sum + count * shift);
        }
    }
    let count = (tiling.group_len / channels) as f64;
    let origins = x.chunks(tiling.group_len).flat_map(|group| &group[..channels]);
    let mean = totals.iter().zip(origins).map(|([sum, _], &origin)| f64::from(origin) + sum / count);
    let variance =
        totals.iter().map(|[sum, squares]| ((squares - sum * sum / count) / count).clamp(0.0, f64::INFINITY));
    Ok([floats::from_f64(&[groups, channels], mean)?, floats::from_f64(&[groups, channels], variance)?])
}

pub(super) fn forward(norm: &BatchNorm, x: &Array) -> Result<Array> {
    let tiling @ Tiling { period, .. } = Tiling::new(x, norm.groups());
    let x = floats::dense(x, Order::ChannelsLast)?;
    let affine = Affine::new(norm, tiling)?;
    let slope = norm.slope as f32;
    if norm.pool > 1 {
        return pooled::forward(norm, &x, &affine);
    }
    tiling.fill(&x, |group, elements, y| {
        let affine = affine.for_group(group);
        vectorized!(|simd| for (y, x) in y.chunks_mut(period).zip(x.floats()[elements].chunks(period)) {
            for at in vector_starts(simd, y.len()) {
                let [_, pre_activation] = normalise(simd, affine, x, at);
                store(simd, y, at, math::leaky_relu(simd, pre_activation, slope));
            }
        });
    })
}

/// With `dy` the gradient of the pre-activation and `x_hat` the normalised input,
/// `dx = (dy - mean(dy) - x_hat * mean(dy * x_hat)) * scale`. The first pass over the data computes the two
/// means, and the second writes `dx`.
pub(super) fn backward(norm: &BatchNorm, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let tiling @ Tiling { groups, channels, period, .. } = Tiling::new(x, norm.groups());
    let x = floats::dense(x, Order::ChannelsLast)?;
    let upstream = floats::dense(upstream, Order::ChannelsLast)?;
    let affine = Affine::new(norm, tiling)?;
    let slope = norm.slope as f32;
    // Calls `work(x, upstream)` on a task's elements. After a fused pool, the gradient is first unpooled into
    // scratch memory, which stays in the cache.
    let with_operands =
        |elements: Range<usize>, scratch: &mut [f32], work: &mut dyn FnMut(&[f32], &[f32])| {
            let upstream = match norm.pool {
                1 => &upstream.floats()[elements.clone()],
                _ => pooled::unpool(
                    norm,
                    x.dims(),
                    upstream.floats(),
                    elements.start,
                    &mut scratch[..elements.len()],
                ),
            };
            work(&x.floats()[elements], upstream);
        };

    let sums = tiling.sums(|group, elements, [sum_dy, sum_dy_centred, scratch]| {
        let affine = affine.for_group(group);
        with_operands(elements, scratch, &mut |x, upstream| {
            vectorized!(|simd| for (x, upstream) in x.chunks(period).zip(upstream.chunks(period)) {
                for at in vector_starts(simd, x.len()) {
                    let [centred, pre_activation] = normalise(simd, affine, x, at);
                    let dy = math::leaky_relu_backward(simd, load(simd, upstream, at), pre_activation, slope);
                    store(simd, sum_dy, at, load(simd, sum_dy, at) + dy);
                    store(simd, sum_dy_centred, at, dy.mul_add(centred, load(simd, sum_dy_centred, at)));
                }
            });
        });
    });
    // The sums of `dy` and of `dy * x_hat`, for each group and channel.
    let mut totals = vec![[0.0; 2]; groups * channels];
    for (task, sums) in sums.iter().enumerate() {
        let (group, _) = tiling.task(task);
        let first = group * channels;
        for ((total, sums), &rstd) in totals[first..].iter_mut().zip(sums).zip(&affine.rstd[first..]) {
            *total = [total[0] + f64::from(sums[0]), total[1] + f64::from(sums[1]) * f64::from(rstd)];
        }
    }

    let inverse_count =
        if norm.uses_batch_statistics { channels as f64 / tiling.group_len as f64 } else { 0.0 };
    let mean_dy = tiling.per_period(|at| (totals[at][0] * inverse_count) as f32);
    let centred_factor = tiling.per_period(|at| (totals[at][1] * inverse_count) as f32 * affine.rstd[at]);
    let dx = tiling.fill(&x, |group, elements, dx| {
        let affine = affine.for_group(group);
        let mean_dy = &*mean_dy[group];
        let centred_factor = &*centred_factor[group];
        threads::with_scratch(elements.len(), |scratch| {
            with_operands(elements, scratch, &mut |x, upstream| {
                let periods = dx.chunks_mut(period).zip(x.chunks(period).zip(upstream.chunks(period)));
                vectorized!(|simd| for (dx, (x, upstream)) in periods {
                    for at in vector_starts(simd, x.len()) {
                        let [centred, pre_activation] = normalise(simd, affine, x, at);
                        let dy =
                            math::leaky_relu_backward(simd, load(simd, upstream, at), pre_activation, slope);
                        let through_statistics =
                            centred.mul_add(load(simd, centred_factor, at), load(simd, mean_dy, at));
                        store(simd, dx, at, (dy - through_statistics) * load(simd, affine[1], at));
                    }
                });
            });
        });
    })?;
    let over_groups = |which: usize| {
        let total =
            |channel: usize| totals[channel..].iter().step_by(channels).map(|total| total[which]).sum();
        floats::from_f64(&[channels], (0..channels).map(total))
    };
    let d_weight = over_groups(1)?;
    let d_bias = over_groups(0)?;
    Ok([dx, d_weight, d_bias])
}
