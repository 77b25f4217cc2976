//! Channels-last data repeats its channels with a fixed period. Per-channel numbers are repeated to a period
//! that is whole vectors, so any channel count runs at full width. Tasks sum in `f32` over short chains, and
//! their sums are combined in `f64` in a fixed order.

use std::ops::Range;

use super::{BatchNorm, pooled};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::floats;

/// The periods in one task.
const CHAIN: usize = 64;

/// How the elements are cut into tasks. No task spans two groups.
#[derive(Clone, Copy)]
struct Tiling {
    groups: usize,
    channels: usize,
    group_len: usize,
    period: usize,
}

impl Tiling {
    fn new(x: &Array, groups: usize) -> Self {
        let channels = x.shape()[1];
        let whole_vectors = channels * (MAX_LANES >> channels.trailing_zeros().min(MAX_LANES.ilog2()));
        Self {
            groups,
            channels,
            group_len: x.numel() / groups,
            period: 256usize.next_multiple_of(whole_vectors),
        }
    }

    fn tasks_per_group(&self) -> usize {
        self.group_len.div_ceil(CHAIN * self.period)
    }

    /// The group of a task, and its elements.
    fn task(&self, task: usize) -> (usize, Range<usize>) {
        let group = task / self.tasks_per_group();
        let len = CHAIN * self.period;
        let start = group * self.group_len + task % self.tasks_per_group() * len;
        (group, start..((group + 1) * self.group_len).min(start + len))
    }

    /// For each group, `value(group * channels + channel)` repeated to one period.
    fn repeated(&self, value: impl Fn(usize) -> f32) -> Vec<Vec<f32>> {
        let period = |group: usize| {
            let values: Vec<f32> = (group * self.channels..(group + 1) * self.channels).map(&value).collect();
            values.repeat(self.period / self.channels)
        };
        (0..self.groups).map(period).collect()
    }

    /// For each task and channel, two sums. `add(group, elements, sums)` adds to one period of each, and
    /// gets a third slice of a task's length to use as it likes.
    fn sums(&self, add: impl Fn(usize, Range<usize>, [&mut [f32]; 3]) + Sync) -> Vec<Vec<[f32; 2]>> {
        threads::map(self.groups * self.tasks_per_group(), |task| {
            let (group, elements) = self.task(task);
            threads::with_scratch(2 * self.period + elements.len(), |scratch| {
                let (both, spare) = scratch.split_at_mut(2 * self.period);
                both.fill(0.0);
                let (first, second) = both.split_at_mut(self.period);
                add(group, elements, [first, second, spare]);
                let mut sums = vec![[0.0; 2]; self.channels];
                for (first, second) in first.chunks(self.channels).zip(second.chunks(self.channels)) {
                    for (sum, (first, second)) in sums.iter_mut().zip(first.iter().zip(second)) {
                        *sum = [sum[0] + first, sum[1] + second];
                    }
                }
                sums
            })
        })
    }

    /// A new array like `x`, of which `write(group, elements, part)` fills each task's part.
    fn fill(&self, x: &Array, write: impl Fn(usize, Range<usize>, &mut [f32]) + Sync) -> Result<Array> {
        let mut out = floats::output(x.shape(), Order::ChannelsLast)?;
        let groups = out.floats_mut().chunks_mut(self.group_len);
        let parts: Vec<_> = groups.flat_map(|group| group.chunks_mut(CHAIN * self.period)).collect();
        threads::for_each(parts.into_iter().enumerate(), |(task, part)| {
            let (group, elements) = self.task(task);
            write(group, elements, part);
        });
        Ok(out)
    }
}

/// A value near each channel's mean: the median of three pixels, since one alone might be an outlier.
fn typical_pixel(x: &[f32], channels: usize) -> Vec<f32> {
    let [a, b, c] = [0, 1, 2].map(|third| &x[x.len() / channels * third / 3 * channels..][..channels]);
    a.iter().zip(b).zip(c).map(|((&a, &b), &c)| a.min(b).max(a.max(b).min(c))).collect()
}

pub(super) fn moments(x: &Array, groups: usize) -> Result<[Array; 2]> {
    let tiling @ Tiling { channels, period, .. } = Tiling::new(x, groups);
    let x = floats::dense(x, Order::ChannelsLast)?;
    let x = x.floats();
    // Each task measures from a pixel of its own, so a large mean does not drown a small variance.
    let sums = tiling.sums(|_, elements, [sums, squares, _]| {
        let origin = typical_pixel(&x[elements.clone()], channels).repeat(period / channels);
        vectorized!(|simd| for x in x[elements].chunks(period) {
            let origin = &origin[..x.len()];
            for at in vector_starts(simd, x.len()) {
                let offset = load(simd, x, at) - load(simd, origin, at);
                store(simd, sums, at, load(simd, sums, at) + offset);
                store(simd, squares, at, offset.mul_add(offset, load(simd, squares, at)));
            }
        });
    });
    // The same again across tasks, from the group's first pixel.
    let mut totals = vec![[0.0; 2]; groups * channels];
    for (task, sums) in sums.iter().enumerate() {
        let (group, elements) = tiling.task(task);
        let count = (elements.len() / channels) as f64;
        let origins = typical_pixel(&x[elements], channels).into_iter().zip(&x[group * tiling.group_len..]);
        for ((total, sums), (own, &shared)) in totals[group * channels..].iter_mut().zip(sums).zip(origins) {
            let [sum, squares] = sums.map(f64::from);
            let shift = f64::from(own) - f64::from(shared);
            *total =
                [total[0] + sum + count * shift, total[1] + squares + shift * (2.0 * sum + count * shift)];
        }
    }
    let count = (tiling.group_len / channels) as f64;
    let origins = x.chunks(tiling.group_len).flat_map(|group| &group[..channels]);
    let mean = totals.iter().zip(origins).map(|([sum, _], &origin)| f64::from(origin) + sum / count);
    let variance =
        totals.iter().map(|[sum, squares]| ((squares - sum * sum / count) / count).clamp(0.0, f64::INFINITY));
    Ok([floats::rounded(&[groups, channels], mean)?, floats::rounded(&[groups, channels], variance)?])
}

/// The norm as `(x - mean) * scale + bias`, in periods. Folding the mean into the bias would round it away.
struct Affine {
    mean: Vec<Vec<f32>>,
    scale: Vec<Vec<f32>>,
    bias: Vec<Vec<f32>>,
    /// For each group and channel.
    inverse_deviation: Vec<f32>,
}

impl Affine {
    fn new(norm: &BatchNorm, tiling: Tiling) -> Result<Self> {
        let read = |x| Ok(floats::dense(x, Order::RowMajor)?.floats().to_vec());
        let mean = read(&norm.mean)?;
        let variance = read(&norm.variance)?;
        let weight = read(&norm.weight)?;
        let bias = read(&norm.bias)?;
        let inverse_deviation: Vec<f32> =
            variance.iter().map(|v| 1.0 / (v + norm.eps as f32).sqrt()).collect();
        let weight = weight.repeat(tiling.groups);
        let bias = bias.repeat(tiling.groups);
        Ok(Self {
            mean: tiling.repeated(|at| mean[at]),
            scale: tiling.repeated(|at| weight[at] * inverse_deviation[at]),
            bias: tiling.repeated(|at| bias[at]),
            inverse_deviation,
        })
    }

    fn of(&self, group: usize) -> [&[f32]; 3] {
        [&self.mean[group], &self.scale[group], &self.bias[group]]
    }
}

/// `x - mean`, and the result before the activation.
#[inline(always)]
pub(super) fn normalise<S: Simd>(
    simd: S,
    [mean, scale, bias]: [&[f32]; 3],
    x: &[f32],
    at: usize,
) -> [Vector<S>; 2] {
    let centred = load(simd, x, at) - load(simd, mean, at);
    [centred, centred.mul_add(load(simd, scale, at), load(simd, bias, at))]
}

pub(super) fn forward(norm: &BatchNorm, x: &Array) -> Result<Array> {
    let tiling @ Tiling { period, .. } = Tiling::new(x, norm.groups());
    let x = floats::dense(x, Order::ChannelsLast)?;
    let affine = Affine::new(norm, tiling)?;
    let slope = norm.slope as f32;
    if norm.pool > 1 {
        return pooled::forward(norm, &x, &|image| affine.of(image % tiling.groups));
    }
    tiling.fill(&x, |group, elements, y| {
        let affine = affine.of(group);
        vectorized!(|simd| for (y, x) in y.chunks_mut(period).zip(x.floats()[elements].chunks(period)) {
            for at in vector_starts(simd, y.len()) {
                store(simd, y, at, math::rectify(simd, normalise(simd, affine, x, at)[1], slope));
            }
        });
    })
}

pub(super) fn backward(norm: &BatchNorm, x: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let tiling @ Tiling { groups, channels, period, .. } = Tiling::new(x, norm.groups());
    let x = floats::dense(x, Order::ChannelsLast)?;
    let upstream = floats::dense(upstream, Order::ChannelsLast)?;
    let affine = Affine::new(norm, tiling)?;
    let slope = norm.slope as f32;
    // Calls `work(x, upstream)` on a task's elements. A pooled gradient is spread out first, within the cache.
    let task = |elements: Range<usize>, spare: &mut [f32], work: &mut dyn FnMut(&[f32], &[f32])| {
        let upstream = match norm.pool {
            1 => &upstream.floats()[elements.clone()],
            _ => pooled::spread(
                norm,
                x.dims(),
                upstream.floats(),
                elements.start,
                &mut spare[..elements.len()],
            ),
        };
        work(&x.floats()[elements], upstream);
    };

    let sums = tiling.sums(|group, elements, [plain, weighted, spare]| {
        let affine = affine.of(group);
        task(elements, spare, &mut |x, upstream| {
            vectorized!(|simd| for (x, upstream) in x.chunks(period).zip(upstream.chunks(period)) {
                for at in vector_starts(simd, x.len()) {
                    let [centred, scaled] = normalise(simd, affine, x, at);
                    let gated = math::gate(simd, load(simd, upstream, at), scaled, slope);
                    store(simd, plain, at, load(simd, plain, at) + gated);
                    store(simd, weighted, at, gated.mul_add(centred, load(simd, weighted, at)));
                }
            });
        });
    });
    let mut totals = vec![[0.0; 2]; groups * channels];
    for (task, sums) in sums.iter().enumerate() {
        let first = tiling.task(task).0 * channels;
        for ((total, sums), &inverse) in
            totals[first..].iter_mut().zip(sums).zip(&affine.inverse_deviation[first..])
        {
            *total = [total[0] + f64::from(sums[0]), total[1] + f64::from(sums[1]) * f64::from(inverse)];
        }
    }

    let share = if norm.own_statistics { channels as f64 / tiling.group_len as f64 } else { 0.0 };
    let offset = tiling.repeated(|at| (totals[at][0] * share) as f32);
    let tilt = tiling.repeated(|at| (totals[at][1] * share) as f32 * affine.inverse_deviation[at]);
    let dx = tiling.fill(&x, |group, elements, dx| {
        let affine = affine.of(group);
        let offset = &*offset[group];
        let tilt = &*tilt[group];
        threads::with_scratch(elements.len(), |spare| {
            task(elements, spare, &mut |x, upstream| {
                let periods = dx.chunks_mut(period).zip(x.chunks(period).zip(upstream.chunks(period)));
                vectorized!(|simd| for (dx, (x, upstream)) in periods {
                    for at in vector_starts(simd, x.len()) {
                        let [centred, scaled] = normalise(simd, affine, x, at);
                        let gated = math::gate(simd, load(simd, upstream, at), scaled, slope);
                        let through_statistics =
                            centred.mul_add(load(simd, tilt, at), load(simd, offset, at));
                        store(simd, dx, at, (gated - through_statistics) * load(simd, affine[1], at));
                    }
                });
            });
        });
    })?;
    let over_groups = |which: usize| {
        let total =
            |channel: usize| totals[channel..].iter().step_by(channels).map(|total| total[which]).sum();
        floats::rounded(&[channels], (0..channels).map(total))
    };
    Ok([dx, over_groups(1)?, over_groups(0)?])
}
