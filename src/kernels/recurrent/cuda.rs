use super::{Activations, Recurrence};
use crate::device::cuda::{Cost, Grid, Module};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;

static MODULE: Module = Module(include_str!("recurrent.ptx"));

/// A block for each sequence, of `UNITS * SPLITS` threads as in the kernels.
fn grid(sequences: usize) -> Grid {
    Grid { threads: 512, ..Grid::blocks(sequences) }
}

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let [inputs, initial, bias] =
        floats::row_major([recurrence.inputs, recurrence.initial, recurrence.bias])?;
    let weight = floats::dense(recurrence.weight, Order::of(&[0, 2, 1]))?;
    let allocate = floats::allocator_on_device_of(&inputs);
    let [directions, batch, time, _] = inputs.dims();
    let [_, _, hidden] = weight.dims();
    let states = allocate(&[directions, batch, time + 1, initial.shape()[2]])?;
    let gates = allocate(&[directions, batch, time, 4 * hidden])?;
    let grid = grid(directions * batch);
    // SAFETY: all are dense, with the shapes that the kernel indexes.
    unsafe {
        MODULE.launch_with_cost(
            recurrence.cell.name(),
            grid,
            Cost::multiply_adds(batch * time * weight.numel()),
            &[&states, &gates, &inputs, &initial, &weight, &bias, &batch, &time, &hidden],
        )?
    };
    Ok([states, gates])
}

pub(super) fn backward(activations: &Activations, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let [states, gates, weight, upstream] =
        floats::row_major([&activations.states, &activations.gates, weight, upstream])?;
    let [directions, batch, time, _] = gates.dims();
    let [_, projection_len, hidden] = weight.dims();
    let allocate = floats::allocator_on_device_of(&states);
    let d_inputs = allocate(&[directions, batch, time, projection_len])?;
    let d_projected = allocate(d_inputs.shape())?;
    let d_initial = allocate(&[directions, batch, states.shape()[3]])?;
    let grid = grid(directions * batch);
    // SAFETY: all are row-major, with the shapes that the kernel indexes.
    unsafe {
        MODULE.launch_with_cost(
            &format!("{}_backward", activations.cell.name()),
            grid,
            Cost::multiply_adds(batch * time * weight.numel()),
            &[
                &d_inputs,
                &d_projected,
                &d_initial,
                &states,
                &gates,
                &weight,
                &upstream,
                &batch,
                &time,
                &hidden,
            ],
        )?;
    }
    Ok([d_inputs, d_projected, d_initial])
}
