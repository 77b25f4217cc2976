//! A task takes a few sequences of one direction through all their time steps, so threads need no barrier
//! between steps. Each step is one small GEMM and the pointwise cell. The weight is packed once and stays in
//! the cache.

use super::cells::{step, step_backward};
use super::{Activations, Recurrence};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::gemm::{LayoutB, PackedB};

/// The most sequences in a task. They share each reading of a weight that is too large for the cache.
const MAX_TASK_SEQUENCES: usize = 24;

/// How the sequences are divided among tasks. A sequence's results do not depend on which others share its
/// task.
struct Partition {
    batch: usize,
    sequences: usize,
}

impl Partition {
    fn new(directions: usize, batch: usize) -> Self {
        Self { batch, sequences: (directions * batch / threads::count()).clamp(1, MAX_TASK_SEQUENCES) }
    }

    /// Each task's part of an array that has `len` values for each sequence.
    fn parts<'a>(&self, x: &'a mut Array, len: usize) -> impl Iterator<Item = &'a mut [f32]> {
        let task_len = self.sequences * len;
        x.floats_mut().chunks_mut(self.batch * len).flat_map(move |direction| direction.chunks_mut(task_len))
    }

    /// The direction of a task, and its first sequence, numbered through all directions.
    fn start(&self, task: usize) -> (usize, usize) {
        let per_direction = self.batch.div_ceil(self.sequences);
        let direction = task / per_direction;
        (direction, direction * self.batch + task % per_direction * self.sequences)
    }
}

/// Packs the weight of each direction.
fn pack(weight: &Array, layout: LayoutB) -> Result<Vec<PackedB>> {
    weight
        .floats()
        .chunks(weight.numel() / weight.shape()[0])
        .map(|weight| PackedB::new(weight, layout))
        .collect()
}

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let Recurrence { cell, inputs, initial, weight, bias } = *recurrence;
    let [inputs, initial, weight, bias] = floats::row_major([inputs, initial, weight, bias])?;
    let [directions, batch, time, _] = inputs.dims();
    let [_, _, hidden] = weight.dims();
    let [projection_len, state_len] = cell.widths(hidden);
    let weights = pack(&weight, LayoutB::matrix([hidden, projection_len], [1, hidden as isize]))?;
    let mut states = floats::output(&[directions, batch, time + 1, state_len], Order::RowMajor)?;
    let mut gates = floats::output(&[directions, batch, time, 4 * hidden], Order::RowMajor)?;
    let partition = Partition::new(directions, batch);
    let states_len = (time + 1) * state_len;
    let work: Vec<_> = partition
        .parts(&mut states, states_len)
        .zip(partition.parts(&mut gates, time * 4 * hidden))
        .collect();
    threads::for_each(work.into_iter().enumerate(), |(task, (states, gates))| {
        let (direction, first) = partition.start(task);
        let sequences = states.len() / states_len;
        let weight = &weights[direction];
        let bias = &bias.floats()[direction * projection_len..][..projection_len];
        for (states, initial) in
            states.chunks_mut(states_len).zip(initial.floats()[first * state_len..].chunks(state_len))
        {
            states[..state_len].copy_from_slice(initial);
        }
        let mut projected = vec![0.0; sequences * weight.padded_n()];
        let project = weight.accumulating_gemm(sequences, states_len);
        for t in 0..time {
            projected
                .chunks_mut(weight.padded_n())
                .for_each(|row| row[..projection_len].copy_from_slice(bias));
            project(&states[t * state_len..], &mut projected);
            for (sequence, projected) in projected.chunks(weight.padded_n()).enumerate() {
                let input = &inputs.floats()[((first + sequence) * time + t) * projection_len..];
                let (state, next) =
                    states[sequence * states_len + t * state_len..][..2 * state_len].split_at_mut(state_len);
                let gates = &mut gates[(sequence * time + t) * 4 * hidden..];
                vectorized!(|simd| step(simd, cell, hidden, [input, projected, state], [next, gates]));
            }
        }
    });
    Ok([states, gates])
}

pub(super) fn backward(activations: &Activations, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let [states, gates, weight, upstream] =
        floats::row_major([&activations.states, &activations.gates, weight, upstream])?;
    let [directions, batch, time, _] = gates.dims();
    let [_, _, hidden] = weight.dims();
    let [projection_len, state_len] = activations.cell.widths(hidden);
    let weights = pack(&weight, LayoutB::matrix([projection_len, hidden], [hidden as isize, 1]))?;
    let mut d_inputs = floats::output(&[directions, batch, time, projection_len], Order::RowMajor)?;
    let mut d_projected = floats::output(d_inputs.shape(), Order::RowMajor)?;
    let mut d_initial = floats::output(&[directions, batch, state_len], Order::RowMajor)?;
    let partition = Partition::new(directions, batch);
    let len = time * projection_len;
    let work = partition.parts(&mut d_inputs, len).zip(partition.parts(&mut d_projected, len));
    let work: Vec<_> = work.zip(partition.parts(&mut d_initial, state_len)).collect();
    threads::for_each(work.into_iter().enumerate(), |(task, ((d_inputs, d_projected), d_initial))| {
        let (direction, first) = partition.start(task);
        let sequences = d_initial.len() / state_len;
        let weight = &weights[direction];
        let state_at = |sequence, t| ((first + sequence) * (time + 1) + t) * state_len;
        // From step to step, the gradient of `h` is kept in `carried`, whose padded rows the GEMM adds to.
        // That of an LSTM's `c` is kept in `d_initial`, where it has to end up.
        let mut carried = vec![0.0; sequences * weight.padded_n()];
        let project_back = weight.accumulating_gemm(sequences, len);
        d_initial.fill(0.0);
        for t in (0..time).rev() {
            for (sequence, (d_h, d_state)) in
                carried.chunks_mut(weight.padded_n()).zip(d_initial.chunks_mut(state_len)).enumerate()
            {
                let gates = &gates.floats()[((first + sequence) * time + t) * 4 * hidden..];
                let given = [
                    gates,
                    &states.floats()[state_at(sequence, t)..],
                    &upstream.floats()[state_at(sequence, t + 1)..],
                ];
                let here = sequence * len + t * projection_len;
                let results = [
                    &mut d_inputs[here..],
                    &mut d_projected[here..],
                    &mut d_h[..hidden],
                    &mut d_state[hidden..],
                ];
                vectorized!(|simd| step_backward(simd, activations.cell, given, results));
            }
            project_back(&d_projected[t * projection_len..], &mut carried);
        }
        for (sequence, (d_state, d_h)) in
            d_initial.chunks_mut(state_len).zip(carried.chunks(weight.padded_n())).enumerate()
        {
            d_state[..hidden].copy_from_slice(&d_h[..hidden]);
            let d_first_state = &upstream.floats()[state_at(sequence, 0)..];
            d_state.iter_mut().zip(d_first_state).for_each(|(slot, direct)| *slot += direct);
        }
    });
    Ok([d_inputs, d_projected, d_initial])
}
