//! A task takes a few sequences of one direction through all their steps, so threads never meet. The weight
//! is packed once and stays in the cache.

use super::{Recurrence, Trace};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::gemm::{Factor, Panels};

/// The most sequences in a task: the rows of one tile.
const SEQUENCES: usize = 6;

/// How the sequences are dealt out. A sequence's results do not depend on which others share its task.
struct Tasks {
    batch: usize,
    sequences: usize,
}

impl Tasks {
    fn new(directions: usize, batch: usize) -> Self {
        Self { batch, sequences: (directions * batch / threads::count()).clamp(1, SEQUENCES) }
    }

    /// Each task's part of an array that has `len` values for each sequence.
    fn parts<'a>(&self, x: &'a mut Array, len: usize) -> impl Iterator<Item = &'a mut [f32]> {
        let task_len = self.sequences * len;
        x.floats_mut().chunks_mut(self.batch * len).flat_map(move |direction| direction.chunks_mut(task_len))
    }

    /// The direction of a task, and its first sequence, numbered through all directions.
    fn start(&self, task: usize) -> (usize, usize) {
        let per_direction = self.batch.div_ceil(self.sequences);
        (task / per_direction, task / per_direction * self.batch + task % per_direction * self.sequences)
    }
}

fn pack(weight: &Array, factor: Factor) -> Result<Vec<Panels>> {
    weight
        .floats()
        .chunks(weight.numel() / weight.shape()[0])
        .map(|weight| Panels::pack(weight, factor))
        .collect()
}

#[inline(always)]
fn gates_of<const N: usize>(values: &[f32], hidden: usize) -> [&[f32]; N] {
    std::array::from_fn(|gate| &values[gate * hidden..][..hidden])
}

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let Recurrence { inputs, initial, weight, bias } = *recurrence;
    let [inputs, initial, weight, bias] = floats::row_major([inputs, initial, weight, bias])?;
    let ([directions, batch, time, _], [_, _, hidden]) = (inputs.dims(), initial.dims());
    let weights = pack(&weight, Factor::matrix([hidden, 3 * hidden], [1, hidden as isize]))?;
    let mut states = floats::output(&[directions, batch, time + 1, hidden], Order::RowMajor)?;
    let mut gates = floats::output(&[directions, batch, time, 4 * hidden], Order::RowMajor)?;
    let (tasks, states_len) = (Tasks::new(directions, batch), (time + 1) * hidden);
    let work: Vec<_> =
        tasks.parts(&mut states, states_len).zip(tasks.parts(&mut gates, time * 4 * hidden)).collect();
    threads::for_each(work.into_iter().enumerate(), |(task, (states, gates))| {
        let ((direction, first), sequences) = (tasks.start(task), states.len() / states_len);
        let (weight, bias) = (&weights[direction], &bias.floats()[direction * 3 * hidden..][..3 * hidden]);
        for (states, initial) in
            states.chunks_mut(states_len).zip(initial.floats()[first * hidden..].chunks(hidden))
        {
            states[..hidden].copy_from_slice(initial);
        }
        let mut projected = vec![0.0; sequences * weight.width()];
        let project = weight.adder(sequences, states_len);
        for t in 0..time {
            projected.chunks_mut(weight.width()).for_each(|row| row[..3 * hidden].copy_from_slice(bias));
            project(&states[t * hidden..], &mut projected);
            for (sequence, projected) in projected.chunks(weight.width()).enumerate() {
                let input = &inputs.floats()[((first + sequence) * time + t) * 3 * hidden..];
                let (state, next) =
                    states[sequence * states_len + t * hidden..][..2 * hidden].split_at_mut(hidden);
                let gates = &mut gates[(sequence * time + t) * 4 * hidden..];
                vectorized!(|simd| step(simd, [input, projected, state], next, gates));
            }
        }
    });
    Ok([states, gates])
}

#[inline(always)]
fn step<S: Simd>(simd: S, [input, projected, state]: [&[f32]; 3], next: &mut [f32], gates: &mut [f32]) {
    let hidden = state.len();
    let (i, p) = (gates_of::<3>(input, hidden), gates_of::<3>(projected, hidden));
    for at in vector_starts(simd, hidden) {
        let r = math::sigmoid(simd, load(simd, i[0], at) + load(simd, p[0], at));
        let z = math::sigmoid(simd, load(simd, i[1], at) + load(simd, p[1], at));
        let p_n = load(simd, p[2], at);
        let n = math::tanh(simd, r.mul_add(p_n, load(simd, i[2], at)));
        store(simd, next, at, z.mul_add(load(simd, state, at) - n, n));
        for (gate, value) in [r, z, n, p_n].into_iter().enumerate() {
            store(simd, &mut gates[gate * hidden..][..hidden], at, value);
        }
    }
}

pub(super) fn backward(trace: &Trace, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let [states, gates, weight, upstream] =
        floats::row_major([&trace.states, &trace.gates, weight, upstream])?;
    let ([directions, batch, time, _], [_, _, hidden]) = (gates.dims(), weight.dims());
    let weights = pack(&weight, Factor::matrix([3 * hidden, hidden], [hidden as isize, 1]))?;
    let mut d_inputs = floats::output(&[directions, batch, time, 3 * hidden], Order::RowMajor)?;
    let mut d_projected = floats::output(d_inputs.shape(), Order::RowMajor)?;
    let mut d_initial = floats::output(&[directions, batch, hidden], Order::RowMajor)?;
    let (tasks, len) = (Tasks::new(directions, batch), time * 3 * hidden);
    let work = tasks.parts(&mut d_inputs, len).zip(tasks.parts(&mut d_projected, len));
    let work: Vec<_> = work.zip(tasks.parts(&mut d_initial, hidden)).collect();
    threads::for_each(work.into_iter().enumerate(), |(task, ((d_inputs, d_projected), d_initial))| {
        let (direction, first) = tasks.start(task);
        let (weight, state_at) =
            (&weights[direction], |sequence, t| ((first + sequence) * (time + 1) + t) * hidden);
        let mut carried = vec![0.0; d_initial.len() / hidden * weight.width()];
        let project_back = weight.adder(d_initial.len() / hidden, len);
        for t in (0..time).rev() {
            for (sequence, carried) in carried.chunks_mut(weight.width()).enumerate() {
                let gates = &gates.floats()[((first + sequence) * time + t) * 4 * hidden..];
                let state = &states.floats()[state_at(sequence, t)..][..hidden];
                let upstream = &upstream.floats()[state_at(sequence, t + 1)..][..hidden];
                let here = sequence * len + t * 3 * hidden;
                let results = [&mut d_inputs[here..], &mut d_projected[here..], &mut carried[..hidden]];
                vectorized!(|simd| step_back(simd, [gates, state, upstream], results));
            }
            project_back(&d_projected[t * 3 * hidden..], &mut carried);
        }
        for (sequence, (d_initial, carried)) in
            d_initial.chunks_mut(hidden).zip(carried.chunks(weight.width())).enumerate()
        {
            let sums = carried.iter().zip(&upstream.floats()[state_at(sequence, 0)..]);
            d_initial.iter_mut().zip(sums).for_each(|(slot, (carried, own))| *slot = carried + own);
        }
    });
    Ok([d_inputs, d_projected, d_initial])
}

/// `carried` comes with what later steps send to the next state, and leaves with this state's direct share.
#[inline(always)]
fn step_back<S: Simd>(
    simd: S,
    [gates, state, upstream]: [&[f32]; 3],
    [d_input, d_projected, carried]: [&mut [f32]; 3],
) {
    let (hidden, one) = (state.len(), splat(simd, 1.0));
    let [r, z, n, p_n] = gates_of(gates, hidden);
    for at in vector_starts(simd, hidden) {
        let (r, z, n) = (load(simd, r, at), load(simd, z, at), load(simd, n, at));
        let d_next = load(simd, carried, at) + load(simd, upstream, at);
        let d_n = d_next * (one - z) * (one - n * n);
        let d_z = d_next * (load(simd, state, at) - n) * z * (one - z);
        let d_r = d_n * load(simd, p_n, at) * r * (one - r);
        store(simd, carried, at, d_next * z);
        for (gate, (d_i, d_p)) in [(d_r, d_r), (d_z, d_z), (d_n, d_n * r)].into_iter().enumerate() {
            store(simd, &mut d_input[gate * hidden..][..hidden], at, d_i);
            store(simd, &mut d_projected[gate * hidden..][..hidden], at, d_p);
        }
    }
}
