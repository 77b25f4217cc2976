//! A task takes a few sequences of one direction through all their steps, so threads never meet. The weight
//! is packed once and stays in the cache.

use super::cells::{step, step_back};
use super::{Recurrence, Trace};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::gemm::{Factor, Panels};

/// The most sequences in a task. They share each reading of a weight that is too large for the cache.
const SEQUENCES: usize = 24;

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

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let Recurrence { cell, inputs, initial, weight, bias } = *recurrence;
    let [inputs, initial, weight, bias] = floats::row_major([inputs, initial, weight, bias])?;
    let ([directions, batch, time, _], [_, _, hidden]) = (inputs.dims(), weight.dims());
    let [rows, width] = cell.widths(hidden);
    let weights = pack(&weight, Factor::matrix([hidden, rows], [1, hidden as isize]))?;
    let mut states = floats::output(&[directions, batch, time + 1, width], Order::RowMajor)?;
    let mut gates = floats::output(&[directions, batch, time, 4 * hidden], Order::RowMajor)?;
    let (tasks, states_len) = (Tasks::new(directions, batch), (time + 1) * width);
    let work: Vec<_> =
        tasks.parts(&mut states, states_len).zip(tasks.parts(&mut gates, time * 4 * hidden)).collect();
    threads::for_each(work.into_iter().enumerate(), |(task, (states, gates))| {
        let ((direction, first), sequences) = (tasks.start(task), states.len() / states_len);
        let (weight, bias) = (&weights[direction], &bias.floats()[direction * rows..][..rows]);
        for (states, initial) in
            states.chunks_mut(states_len).zip(initial.floats()[first * width..].chunks(width))
        {
            states[..width].copy_from_slice(initial);
        }
        let mut projected = vec![0.0; sequences * weight.width()];
        let project = weight.adder(sequences, states_len);
        for t in 0..time {
            projected.chunks_mut(weight.width()).for_each(|row| row[..rows].copy_from_slice(bias));
            project(&states[t * width..], &mut projected);
            for (sequence, projected) in projected.chunks(weight.width()).enumerate() {
                let input = &inputs.floats()[((first + sequence) * time + t) * rows..];
                let (state, next) =
                    states[sequence * states_len + t * width..][..2 * width].split_at_mut(width);
                let gates = &mut gates[(sequence * time + t) * 4 * hidden..];
                vectorized!(|simd| step(simd, cell, hidden, [input, projected, state], [next, gates]));
            }
        }
    });
    Ok([states, gates])
}

pub(super) fn backward(trace: &Trace, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let [states, gates, weight, upstream] =
        floats::row_major([&trace.states, &trace.gates, weight, upstream])?;
    let ([directions, batch, time, _], [_, _, hidden]) = (gates.dims(), weight.dims());
    let [rows, width] = trace.cell.widths(hidden);
    let weights = pack(&weight, Factor::matrix([rows, hidden], [hidden as isize, 1]))?;
    let mut d_inputs = floats::output(&[directions, batch, time, rows], Order::RowMajor)?;
    let mut d_projected = floats::output(d_inputs.shape(), Order::RowMajor)?;
    let mut d_initial = floats::output(&[directions, batch, width], Order::RowMajor)?;
    let (tasks, len) = (Tasks::new(directions, batch), time * rows);
    let work = tasks.parts(&mut d_inputs, len).zip(tasks.parts(&mut d_projected, len));
    let work: Vec<_> = work.zip(tasks.parts(&mut d_initial, width)).collect();
    threads::for_each(work.into_iter().enumerate(), |(task, ((d_inputs, d_projected), d_initial))| {
        let ((direction, first), sequences) = (tasks.start(task), d_initial.len() / width);
        let (weight, state_at) =
            (&weights[direction], |sequence, t| ((first + sequence) * (time + 1) + t) * width);
        // The gradient of `h` is carried where the product adds to it, and that of `c` where it ends.
        let (mut carried, project_back) =
            (vec![0.0; sequences * weight.width()], weight.adder(sequences, len));
        d_initial.fill(0.0);
        for t in (0..time).rev() {
            for (sequence, (d_h, d_state)) in
                carried.chunks_mut(weight.width()).zip(d_initial.chunks_mut(width)).enumerate()
            {
                let gates = &gates.floats()[((first + sequence) * time + t) * 4 * hidden..];
                let given = [
                    gates,
                    &states.floats()[state_at(sequence, t)..],
                    &upstream.floats()[state_at(sequence, t + 1)..],
                ];
                let here = sequence * len + t * rows;
                let results = [
                    &mut d_inputs[here..],
                    &mut d_projected[here..],
                    &mut d_h[..hidden],
                    &mut d_state[hidden..],
                ];
                vectorized!(|simd| step_back(simd, trace.cell, given, results));
            }
            project_back(&d_projected[t * rows..], &mut carried);
        }
        for (sequence, (d_state, d_h)) in
            d_initial.chunks_mut(width).zip(carried.chunks(weight.width())).enumerate()
        {
            d_state[..hidden].copy_from_slice(&d_h[..hidden]);
            d_state
                .iter_mut()
                .zip(&upstream.floats()[state_at(sequence, 0)..])
                .for_each(|(slot, own)| *slot += own);
        }
    });
    Ok([d_inputs, d_projected, d_initial])
}
