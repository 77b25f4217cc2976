//! Cutting channels-last data into tasks of whole periods.

use std::ops::Range;

use crate::device::simd::MAX_LANES;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::floats;

/// Also the most terms that one `f32` accumulator adds.
const PERIODS_PER_TASK: usize = 64;

/// How the elements are cut into tasks. No task spans two groups.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub groups: usize,
    pub channels: usize,
    pub group_len: usize,
    /// A multiple of both the channel count and the vector width, and at least 256. In a smaller group it is just the
    /// group, since each group has tables of this length.
    pub period: usize,
}

impl Tiling {
    pub(super) fn new(x: &Array, groups: usize) -> Self {
        let channels = x.shape()[1];
        // The least common multiple of the channel count and the vector width.
        let whole_vectors = channels * (MAX_LANES >> channels.trailing_zeros().min(MAX_LANES.ilog2()));
        let group_len = x.numel() / groups;
        Self { groups, channels, group_len, period: 256usize.next_multiple_of(whole_vectors).min(group_len) }
    }

    fn tasks_per_group(&self) -> usize {
        self.group_len.div_ceil(PERIODS_PER_TASK * self.period)
    }

    /// The group of a task, and its elements.
    pub(super) fn task(&self, task: usize) -> (usize, Range<usize>) {
        let group = task / self.tasks_per_group();
        let len = PERIODS_PER_TASK * self.period;
        let start = group * self.group_len + task % self.tasks_per_group() * len;
        (group, start..((group + 1) * self.group_len).min(start + len))
    }

    /// For each group, `value(group * channels + channel)` tiled to one period.
    pub(super) fn per_period(&self, value: impl Fn(usize) -> f32) -> Vec<Vec<f32>> {
        let period = |group: usize| {
            let values: Vec<f32> = (group * self.channels..(group + 1) * self.channels).map(&value).collect();
            values.repeat(self.period / self.channels)
        };
        (0..self.groups).map(period).collect()
    }

    /// Two sums for each task and channel. `add(group, elements, [first, second, scratch])` accumulates into
    /// `first` and `second`, which are one period long. `scratch` has the task's length.
    pub(super) fn sums(
        &self,
        add: impl Fn(usize, Range<usize>, [&mut [f32]; 3]) + Sync,
    ) -> Vec<Vec<[f32; 2]>> {
        threads::map(self.groups * self.tasks_per_group(), |task| {
            let (group, elements) = self.task(task);
            threads::with_scratch(2 * self.period + elements.len(), |scratch| {
                let (accumulators, scratch) = scratch.split_at_mut(2 * self.period);
                accumulators.fill(0.0);
                let (first, second) = accumulators.split_at_mut(self.period);
                add(group, elements, [first, second, scratch]);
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
    pub(super) fn fill(
        &self,
        x: &Array,
        write: impl Fn(usize, Range<usize>, &mut [f32]) + Sync,
    ) -> Result<Array> {
        let mut out = floats::output(x.shape(), Order::ChannelsLast)?;
        let groups = out.floats_mut().chunks_mut(self.group_len);
        let parts: Vec<_> =
            groups.flat_map(|group| group.chunks_mut(PERIODS_PER_TASK * self.period)).collect();
        threads::for_each(parts.into_iter().enumerate(), |(task, part)| {
            let (group, elements) = self.task(task);
            write(group, elements, part);
        });
        Ok(out)
    }
}
