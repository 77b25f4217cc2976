//! A task takes one slab of channels of one sequence through time, with vectors along the channels.
//!
//! Backward, it runs forward once and keeps the state at the start of each chunk of steps. Then, from the last
//! chunk, it recomputes that chunk's states into memory that fits the cache, and walks back through them.

use std::mem::swap;

use super::Operands;
use crate::device::simd::*;
use crate::device::threads::{self, Scattered};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::sum_parts;

const SLAB: usize = 64;
const CHUNK: usize = 16;
/// How many steps ahead memory is asked for. A slab's steps lie too far apart for the processor to guess.
const AHEAD: usize = 4;

/// One value for each channel of a slab; 0 past the last channel.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f32; SLAB]);

impl Line {
    const ZERO: Self = Self([0.0; SLAB]);

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, at: usize) -> Vector<S> {
        load(simd, &self.0, at)
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, at: usize, vector: Vector<S>) {
        store(simd, &mut self.0, at, vector);
    }
}

/// One task's share of the operands.
struct Slab<'a> {
    u: &'a [f32],
    delta: &'a [f32],
    b: &'a [f32],
    c: &'a [f32],
    /// For each state.
    a: Vec<Line>,
    d: Line,
    sequence: usize,
    first: usize,
    width: usize,
    time: usize,
    channels: usize,
}

impl<'a> Slab<'a> {
    fn new([u, delta, a, b, c, d, _]: &'a [Array; 7], task: usize) -> Self {
        let [batch, time, channels] = u.dims();
        let sequence = task % batch;
        let first = task / batch * SLAB;
        let [u, delta, b, c] = [u, delta, b, c].map(Array::floats);
        let width = SLAB.min(channels - first);
        let mut slab =
            Self { u, delta, b, c, a: Vec::new(), d: Line::ZERO, sequence, first, width, time, channels };
        slab.a = slab.by_state(&a.floats()[first * a.shape()[1]..], a.shape()[1]);
        slab.d = slab.line(d.floats(), first);
        slab
    }

    /// Where this slab starts at step `t` in `[batch, time, channels]`.
    fn at(&self, t: usize) -> usize {
        (self.sequence * self.time + t) * self.channels + self.first
    }

    /// Where this slab starts in `[batch, channels, states]`.
    fn state_start(&self) -> usize {
        (self.sequence * self.channels + self.first) * self.a.len()
    }

    #[inline(always)]
    fn line(&self, values: &[f32], start: usize) -> Line {
        if self.width == SLAB {
            return Line(std::array::from_fn(|channel| values[start..start + SLAB][channel]));
        }
        let mut line = Line::ZERO;
        line.0[..self.width].copy_from_slice(&values[start..][..self.width]);
        line
    }

    /// Step `t` of `[batch, time, states]`.
    #[inline(always)]
    fn shared(&self, values: &'a [f32], t: usize) -> &'a [f32] {
        &values[(self.sequence * self.time + t) * self.a.len()..][..self.a.len()]
    }

    /// `[channels, states]` as one line for each state.
    fn by_state(&self, values: &[f32], states: usize) -> Vec<Line> {
        let value =
            |channel: usize, state| if channel < self.width { values[channel * states + state] } else { 0.0 };
        (0..states).map(|state| Line(std::array::from_fn(|channel| value(channel, state)))).collect()
    }

    /// Writes `lines` as `[channels, lines]` from `start`, which must be this slab's place in `out`.
    fn write(&self, out: &Scattered<f32>, start: usize, lines: &[Line]) {
        // SAFETY: each task has its own channels of its own sequence.
        let out = unsafe { out.part(start, self.width * lines.len()) };
        if let [line] = lines {
            return out.copy_from_slice(&line.0[..self.width]);
        }
        for (channel, out) in out.chunks_mut(lines.len()).enumerate() {
            out.iter_mut().zip(lines).for_each(|(slot, line)| *slot = line.0[channel]);
        }
    }

    /// Asks for this slab's part of step `t` in the `[batch, time, channels]` that start at these addresses.
    #[inline(always)]
    fn announce<const N: usize>(&self, t: usize, arrays: [*const f32; N]) {
        for array in arrays {
            (0..SLAB)
                .step_by(MAX_LANES)
                .for_each(|channel| prefetch(array.wrapping_add(self.at(t) + channel)));
        }
    }

    /// Takes the state through step `t`, leaves each state's decay in `decays`, and gives `y`.
    fn advance(&self, t: usize, before: &[Line], after: &mut [Line], decays: &mut [Line]) -> Line {
        self.announce(t + AHEAD, [self.u.as_ptr(), self.delta.as_ptr()]);
        let u = self.line(self.u, self.at(t));
        let delta = self.line(self.delta, self.at(t));
        let mut y = Line::ZERO;
        let b = self.shared(self.b, t);
        let c = self.shared(self.c, t);
        vectorized!(|simd| for at in vector_starts(simd, SLAB) {
            let u = u.get(simd, at);
            let delta = delta.get(simd, at);
            let doublings = delta * std::f32::consts::LOG2_E;
            let inflow = delta * u;
            let mut sum = self.d.get(simd, at) * u;
            for ((((before, after), decay), a), (&b, &c)) in
                before.iter().zip(&mut *after).zip(&mut *decays).zip(&self.a).zip(b.iter().zip(c))
            {
                let kept = math::bounded_exp2(simd, doublings * a.get(simd, at));
                let next = kept.mul_add(before.get(simd, at), inflow * b);
                sum = next.mul_add(c, sum);
                after.set(simd, at, next);
                decay.set(simd, at, kept);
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
    let [y_out, last_out] = [&mut y, &mut last].map(|x| Scattered::new(x.floats_mut()));
    threads::for_each(0..batch * channels.div_ceil(SLAB), |task| {
        let slab = Slab::new(&operands, task);
        let mut h = slab.by_state(&initial.floats()[slab.state_start()..], states);
        let mut decays = vec![Line::ZERO; states];
        let mut next = h.clone();
        for t in 0..slab.time {
            slab.announce(t + AHEAD, [y_out.address(0)]);
            slab.write(&y_out, slab.at(t), &[slab.advance(t, &h, &mut next, &mut decays)]);
            swap(&mut h, &mut next);
        }
        slab.write(&last_out, slab.state_start(), &h);
    });
    Ok([y, last])
}

/// The gradients that a slab carries back through time.
struct Carried {
    dh: Vec<Line>,
    da: Vec<Line>,
    dd: Line,
}

impl Carried {
    /// Undoes step `t`, given the states before and after it. Gives the gradients of `u` and `δ`.
    #[inline(always)]
    fn retreat<S: Simd>(
        &mut self,
        simd: S,
        (slab, t): (&Slab, usize),
        [before, after, decays]: [&[Line]; 3],
        dy: &Line,
        [db, dc]: [&mut [f32]; 2],
    ) -> [Line; 2] {
        let u = slab.line(slab.u, slab.at(t));
        let delta = slab.line(slab.delta, slab.at(t));
        let b = slab.shared(slab.b, t);
        let c = slab.shared(slab.c, t);
        let mut d_inflow = Line::ZERO;
        let mut d_delta = Line::ZERO;
        let mut du = Line::ZERO;
        for s in 0..slab.a.len() {
            let mut db_sum = splat(simd, 0.0);
            let mut dc_sum = splat(simd, 0.0);
            for at in vector_starts(simd, SLAB) {
                let dy = dy.get(simd, at);
                let delta = delta.get(simd, at);
                let d_after = dy.mul_add(c[s], self.dh[s].get(simd, at));
                let d_before = d_after * decays[s].get(simd, at);
                let d_exponent = d_before * before[s].get(simd, at);
                dc_sum = dy.mul_add(after[s].get(simd, at), dc_sum);
                db_sum = d_after.mul_add(delta * u.get(simd, at), db_sum);
                d_inflow.set(simd, at, d_after.mul_add(b[s], d_inflow.get(simd, at)));
                d_delta.set(simd, at, d_exponent.mul_add(slab.a[s].get(simd, at), d_delta.get(simd, at)));
                let da = d_exponent.mul_add(delta, self.da[s].get(simd, at));
                self.da[s].set(simd, at, da);
                self.dh[s].set(simd, at, d_before);
            }
            (db[s], dc[s]) = (db_sum.reduce_sum(), dc_sum.reduce_sum());
        }
        for at in vector_starts(simd, SLAB) {
            let dy = dy.get(simd, at);
            let u = u.get(simd, at);
            let d_inflow = d_inflow.get(simd, at);
            du.set(simd, at, d_inflow.mul_add(delta.get(simd, at), dy * slab.d.get(simd, at)));
            d_delta.set(simd, at, d_inflow.mul_add(u, d_delta.get(simd, at)));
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
    let slabs = channels.div_ceil(SLAB);
    let new = |shape: &[usize]| floats::output(shape, Order::RowMajor);
    let mut du = new(u.shape())?;
    let mut d_delta = new(u.shape())?;
    let mut d_initial = new(initial.shape())?;
    // Sums that cross tasks are left in parts: by sequence for `a` and `d`, by slab for `b` and `c`.
    let mut da = new(initial.shape())?;
    let mut dd = new(&[batch, channels])?;
    let mut db = new(&[slabs, batch, time, states])?;
    let mut dc = new(&[slabs, batch, time, states])?;
    let [du_out, d_delta_out, d_initial_out, da_out, dd_out] =
        [&mut du, &mut d_delta, &mut d_initial, &mut da, &mut dd].map(|x| Scattered::new(x.floats_mut()));
    let work = db.floats_mut().chunks_mut(time * states).zip(dc.floats_mut().chunks_mut(time * states));
    threads::for_each(work.enumerate(), |(task, (db, dc))| {
        let slab = Slab::new(&operands, task);
        let lines = |steps: usize| vec![Line::ZERO; steps * states];
        let mut history = lines(CHUNK + 1);
        let mut decays = lines(CHUNK);
        let mut h = slab.by_state(&initial.floats()[slab.state_start()..], states);
        let mut chunk_starts = vec![h.clone()];
        let mut next = h.clone();
        for t in 0..(time - 1) / CHUNK * CHUNK {
            slab.advance(t, &h, &mut next, &mut decays);
            swap(&mut h, &mut next);
            if (t + 1) % CHUNK == 0 {
                chunk_starts.push(h.clone());
            }
        }

        let dh = slab.by_state(&d_last.floats()[slab.state_start()..], states);
        let mut carried = Carried { dh, da: lines(1), dd: Line::ZERO };
        for (chunk, start) in chunk_starts.iter().enumerate().rev() {
            let steps = (chunk * CHUNK..time.min((chunk + 1) * CHUNK)).map(|t| (t, t % CHUNK * states));
            history[..states].copy_from_slice(start);
            for (t, at) in steps.clone() {
                slab.announce(t, [dy.floats().as_ptr(), du_out.address(0), d_delta_out.address(0)]);
                let (before, after) = history[at..].split_at_mut(states);
                slab.advance(t, before, after, &mut decays[at..]);
            }
            for (t, at) in steps.rev() {
                let saved = [&history[at..], &history[at + states..], &decays[at..]];
                let dy = slab.line(dy.floats(), slab.at(t));
                let shared = [&mut db[t * states..], &mut dc[t * states..]];
                let [du, d_delta] = vectorized!(|simd| carried.retreat(simd, (&slab, t), saved, &dy, shared));
                slab.write(&du_out, slab.at(t), &[du]);
                slab.write(&d_delta_out, slab.at(t), &[d_delta]);
            }
        }
        slab.write(&d_initial_out, slab.state_start(), &carried.dh);
        slab.write(&da_out, slab.state_start(), &carried.da);
        slab.write(&dd_out, slab.sequence * channels + slab.first, &[carried.dd]);
    });
    Ok([du, d_delta, sum_parts(&da)?, sum_parts(&db)?, sum_parts(&dc)?, sum_parts(&dd)?, d_initial])
}
