//! Each task scans one block of channels of one sequence through time, with vectors along the channels.
//!
//! The backward kernel first runs forward, and keeps a checkpoint of the state at the start of each chunk of
//! steps. Then, from the last chunk to the first, it recomputes that chunk's states into memory that fits the
//! cache, and propagates the gradients back through them.

use std::mem::swap;

use super::Operands;
use crate::device::simd::*;
use crate::device::threads::{self, DisjointSlice};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

/// The channels in one task.
const CHANNEL_BLOCK: usize = 64;
/// The time steps between two checkpoints.
const CHUNK_STEPS: usize = 16;
/// How many steps ahead to prefetch. A block's steps lie too far apart for the hardware prefetcher.
const PREFETCH_STEPS: usize = 4;

/// One value for each channel of a block, padded with zeros past the last channel.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct ChannelValues([f32; CHANNEL_BLOCK]);

impl ChannelValues {
    const ZERO: Self = Self([0.0; CHANNEL_BLOCK]);

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, at: usize) -> Vector<S> {
        load(simd, &self.0, at)
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, at: usize, vector: Vector<S>) {
        store(simd, &mut self.0, at, vector);
    }
}

/// One task's view of the operands: a block of channels of one sequence.
struct Block<'a> {
    u: &'a [f32],
    delta: &'a [f32],
    b: &'a [f32],
    c: &'a [f32],
    /// One entry for each state.
    a: Vec<ChannelValues>,
    d: ChannelValues,
    sequence: usize,
    first_channel: usize,
    /// The number of channels in this block.
    width: usize,
    time: usize,
    channels: usize,
}

impl<'a> Block<'a> {
    fn new([u, delta, a, b, c, d, _]: &'a [Array; 7], task: usize) -> Self {
        let [batch, time, channels] = u.dims();
        let sequence = task % batch;
        let first_channel = task / batch * CHANNEL_BLOCK;
        let [u, delta, b, c] = [u, delta, b, c].map(Array::floats);
        let width = CHANNEL_BLOCK.min(channels - first_channel);
        let mut block = Self {
            u,
            delta,
            b,
            c,
            a: Vec::new(),
            d: ChannelValues::ZERO,
            sequence,
            first_channel,
            width,
            time,
            channels,
        };
        block.a = block.read_transposed(&a.floats()[first_channel * a.shape()[1]..], a.shape()[1]);
        block.d = block.read_block(d.floats(), first_channel);
        block
    }

    /// The offset of this block at step `t` in a `[batch, time, channels]` array.
    fn offset(&self, t: usize) -> usize {
        (self.sequence * self.time + t) * self.channels + self.first_channel
    }

    /// The offset of this block in a `[batch, channels, states]` array.
    fn state_offset(&self) -> usize {
        (self.sequence * self.channels + self.first_channel) * self.a.len()
    }

    #[inline(always)]
    fn read_block(&self, values: &[f32], start: usize) -> ChannelValues {
        if self.width == CHANNEL_BLOCK {
            return ChannelValues(std::array::from_fn(|channel| {
                values[start..start + CHANNEL_BLOCK][channel]
            }));
        }
        let mut row = ChannelValues::ZERO;
        row.0[..self.width].copy_from_slice(&values[start..][..self.width]);
        row
    }

    /// Step `t` of a `[batch, time, states]` array, which all channels share.
    #[inline(always)]
    fn state_values(&self, values: &'a [f32], t: usize) -> &'a [f32] {
        &values[(self.sequence * self.time + t) * self.a.len()..][..self.a.len()]
    }

    /// Transposes this block's `[channels, states]` to one entry for each state.
    fn read_transposed(&self, values: &[f32], states: usize) -> Vec<ChannelValues> {
        let value =
            |channel: usize, state| if channel < self.width { values[channel * states + state] } else { 0.0 };
        (0..states).map(|state| ChannelValues(std::array::from_fn(|channel| value(channel, state)))).collect()
    }

    /// Writes `rows` transposed, as `[channels, rows]`, from `start`, which must be this block's offset in
    /// `out`.
    fn write(&self, out: &DisjointSlice<f32>, start: usize, rows: &[ChannelValues]) {
        // SAFETY: each task has its own channels of its own sequence.
        let out = unsafe { out.part(start, self.width * rows.len()) };
        if let [row] = rows {
            return out.copy_from_slice(&row.0[..self.width]);
        }
        for (channel, out) in out.chunks_mut(rows.len()).enumerate() {
            out.iter_mut().zip(rows).for_each(|(slot, row)| *slot = row.0[channel]);
        }
    }

    /// Prefetches this block at step `t` from the `[batch, time, channels]` arrays at these addresses.
    #[inline(always)]
    fn prefetch<const N: usize>(&self, t: usize, arrays: [*const f32; N]) {
        for array in arrays {
            (0..CHANNEL_BLOCK)
                .step_by(MAX_LANES)
                .for_each(|channel| prefetch(array.wrapping_add(self.offset(t) + channel)));
        }
    }

    /// Computes the state `after` step `t` from the one `before` it, and returns `y`. Stores each `exp(δ a)`
    /// in `decays`, for the backward pass.
    fn step_forward(
        &self,
        t: usize,
        before: &[ChannelValues],
        after: &mut [ChannelValues],
        decays: &mut [ChannelValues],
    ) -> ChannelValues {
        self.prefetch(t + PREFETCH_STEPS, [self.u.as_ptr(), self.delta.as_ptr()]);
        let u = self.read_block(self.u, self.offset(t));
        let delta = self.read_block(self.delta, self.offset(t));
        let mut y = ChannelValues::ZERO;
        let b = self.state_values(self.b, t);
        let c = self.state_values(self.c, t);
        vectorized!(|simd| for at in vector_starts(simd, CHANNEL_BLOCK) {
            let u = u.get(simd, at);
            let delta = delta.get(simd, at);
            let delta_log2_e = delta * std::f32::consts::LOG2_E;
            let delta_u = delta * u;
            let mut sum = self.d.get(simd, at) * u;
            for ((((before, after), decay), a), (&b, &c)) in
                before.iter().zip(&mut *after).zip(&mut *decays).zip(&self.a).zip(b.iter().zip(c))
            {
                let factor = math::clamped_exp2(simd, delta_log2_e * a.get(simd, at));
                let next = factor.mul_add(before.get(simd, at), delta_u * b);
                sum = next.mul_add(c, sum);
                after.set(simd, at, next);
                decay.set(simd, at, factor);
            }
            y.set(simd, at, sum);
        });
        y
    }
}

pub(super) fn forward(operands: Operands) -> Result<[Array; 2]> {
    let operands = floats::row_major(operands)?;
    let [u, .., initial] = &operands;
    let [batch, channels, states] = initial.dims();
    let mut y = floats::output(u.shape(), Order::RowMajor)?;
    let mut last = floats::output(initial.shape(), Order::RowMajor)?;
    let [y_out, last_out] = [&mut y, &mut last].map(|x| DisjointSlice::new(x.floats_mut()));
    threads::for_each(0..batch * channels.div_ceil(CHANNEL_BLOCK), |task| {
        let block = Block::new(&operands, task);
        let mut h = block.read_transposed(&initial.floats()[block.state_offset()..], states);
        let mut decays = vec![ChannelValues::ZERO; states];
        let mut next = h.clone();
        for t in 0..block.time {
            block.prefetch(t + PREFETCH_STEPS, [y_out.address(0)]);
            let y = block.step_forward(t, &h, &mut next, &mut decays);
            block.write(&y_out, block.offset(t), &[y]);
            swap(&mut h, &mut next);
        }
        block.write(&last_out, block.state_offset(), &h);
    });
    Ok([y, last])
}

/// The gradients that a task accumulates as it goes back through time.
struct Accumulators {
    dh: Vec<ChannelValues>,
    da: Vec<ChannelValues>,
    dd: ChannelValues,
}

impl Accumulators {
    /// Propagates the gradients back through step `t`, given the states before and after it. Returns the
    /// gradients of `u` and `δ`, and writes this block's partial sums for those of `b` and `c`.
    #[inline(always)]
    fn step_backward<S: Simd>(
        &mut self,
        simd: S,
        (block, t): (&Block, usize),
        [before, after, decays]: [&[ChannelValues]; 3],
        dy: &ChannelValues,
        [db, dc]: [&mut [f32]; 2],
    ) -> [ChannelValues; 2] {
        let u = block.read_block(block.u, block.offset(t));
        let delta = block.read_block(block.delta, block.offset(t));
        let b = block.state_values(block.b, t);
        let c = block.state_values(block.c, t);
        let mut d_delta_u = ChannelValues::ZERO;
        let mut d_delta = ChannelValues::ZERO;
        let mut du = ChannelValues::ZERO;
        for s in 0..block.a.len() {
            let mut db_sum = splat(simd, 0.0);
            let mut dc_sum = splat(simd, 0.0);
            for at in vector_starts(simd, CHANNEL_BLOCK) {
                let dy = dy.get(simd, at);
                let delta = delta.get(simd, at);
                let d_after = dy.mul_add(c[s], self.dh[s].get(simd, at));
                let d_before = d_after * decays[s].get(simd, at);
                let d_exponent = d_before * before[s].get(simd, at);
                dc_sum = dy.mul_add(after[s].get(simd, at), dc_sum);
                db_sum = d_after.mul_add(delta * u.get(simd, at), db_sum);
                d_delta_u.set(simd, at, d_after.mul_add(b[s], d_delta_u.get(simd, at)));
                d_delta.set(simd, at, d_exponent.mul_add(block.a[s].get(simd, at), d_delta.get(simd, at)));
                let da = d_exponent.mul_add(delta, self.da[s].get(simd, at));
                self.da[s].set(simd, at, da);
                self.dh[s].set(simd, at, d_before);
            }
            db[s] = db_sum.reduce_sum();
            dc[s] = dc_sum.reduce_sum();
        }
        for at in vector_starts(simd, CHANNEL_BLOCK) {
            let dy = dy.get(simd, at);
            let u = u.get(simd, at);
            let d_delta_u = d_delta_u.get(simd, at);
            du.set(simd, at, d_delta_u.mul_add(delta.get(simd, at), dy * block.d.get(simd, at)));
            d_delta.set(simd, at, d_delta_u.mul_add(u, d_delta.get(simd, at)));
            self.dd.set(simd, at, dy.mul_add(u, self.dd.get(simd, at)));
        }
        [du, d_delta]
    }
}

pub(super) fn backward(operands: Operands, upstream: [&Array; 2]) -> Result<[Array; 7]> {
    let operands = floats::row_major(operands)?;
    let [dy, d_last] = floats::row_major(upstream)?;
    let [u, _, a, .., initial] = &operands;
    let [batch, time, channels] = u.dims();
    let states = a.shape()[1];
    let blocks = channels.div_ceil(CHANNEL_BLOCK);
    let allocate = |shape: &[usize]| floats::output(shape, Order::RowMajor);
    let mut du = allocate(u.shape())?;
    let mut d_delta = allocate(u.shape())?;
    let mut d_initial = allocate(initial.shape())?;
    // Gradients that sum over tasks are written as partial sums: one for each sequence for `a` and `d`, and
    // one for each channel block for `b` and `c`.
    let mut da = allocate(initial.shape())?;
    let mut dd = allocate(&[batch, channels])?;
    let mut db = allocate(&[blocks, batch, time, states])?;
    let mut dc = allocate(&[blocks, batch, time, states])?;
    let [du_out, d_delta_out, d_initial_out, da_out, dd_out] =
        [&mut du, &mut d_delta, &mut d_initial, &mut da, &mut dd].map(|x| DisjointSlice::new(x.floats_mut()));
    let work = db.floats_mut().chunks_mut(time * states).zip(dc.floats_mut().chunks_mut(time * states));
    threads::for_each(work.enumerate(), |(task, (db, dc))| {
        let block = Block::new(&operands, task);
        let zeroed_states = |steps: usize| vec![ChannelValues::ZERO; steps * states];
        // The states before and after each step of one chunk, and the decay of each step.
        let mut history = zeroed_states(CHUNK_STEPS + 1);
        let mut decays = zeroed_states(CHUNK_STEPS);
        let mut h = block.read_transposed(&initial.floats()[block.state_offset()..], states);
        let mut checkpoints = vec![h.clone()];
        let mut next = h.clone();
        for t in 0..(time - 1) / CHUNK_STEPS * CHUNK_STEPS {
            block.step_forward(t, &h, &mut next, &mut decays);
            swap(&mut h, &mut next);
            if (t + 1) % CHUNK_STEPS == 0 {
                checkpoints.push(h.clone());
            }
        }

        let dh = block.read_transposed(&d_last.floats()[block.state_offset()..], states);
        let mut accumulators = Accumulators { dh, da: zeroed_states(1), dd: ChannelValues::ZERO };
        for (chunk, start) in checkpoints.iter().enumerate().rev() {
            let steps = (chunk * CHUNK_STEPS..time.min((chunk + 1) * CHUNK_STEPS))
                .map(|t| (t, t % CHUNK_STEPS * states));
            history[..states].copy_from_slice(start);
            for (t, at) in steps.clone() {
                block.prefetch(t, [dy.floats().as_ptr(), du_out.address(0), d_delta_out.address(0)]);
                let (before, after) = history[at..].split_at_mut(states);
                block.step_forward(t, before, after, &mut decays[at..]);
            }
            for (t, at) in steps.rev() {
                let saved = [&history[at..], &history[at + states..], &decays[at..]];
                let dy = block.read_block(dy.floats(), block.offset(t));
                let partial_sums = [&mut db[t * states..], &mut dc[t * states..]];
                let [du, d_delta] = vectorized!(|simd| {
                    accumulators.step_backward(simd, (&block, t), saved, &dy, partial_sums)
                });
                block.write(&du_out, block.offset(t), &[du]);
                block.write(&d_delta_out, block.offset(t), &[d_delta]);
            }
        }
        block.write(&d_initial_out, block.state_offset(), &accumulators.dh);
        block.write(&da_out, block.state_offset(), &accumulators.da);
        block.write(&dd_out, block.sequence * channels + block.first_channel, &[accumulators.dd]);
    });
    super::sum_partial_gradients([du, d_delta, da, db, dc, dd, d_initial])
}
