use super::{Activations, Cell, Recurrence};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::elementwise::reference::sigmoid;
use crate::kernels::ndarray::{NdArray, indices};

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let inputs = NdArray::read(recurrence.inputs)?;
    let initial = NdArray::read(recurrence.initial)?;
    let weight = NdArray::read(recurrence.weight)?;
    let bias = NdArray::read(recurrence.bias)?;
    let [directions, batch, time, rows] = inputs.shape;
    let [_, _, hidden] = weight.shape;
    let mut states =
        NdArray::from_fn([directions, batch, time + 1, initial.shape[2]], |[d, b, _, j]| initial[[d, b, j]])?;
    let mut gates = NdArray::zeros([directions, batch, time, 4 * hidden])?;
    for [d, b, t, j] in indices([directions, batch, time, hidden]) {
        let project =
            |row| (0..hidden).fold(bias[[d, row]], |sum, k| sum + weight[[d, row, k]] * states[[d, b, t, k]]);
        let (x, p): (Vec<_>, Vec<_>) =
            (j..rows).step_by(hidden).map(|row| (inputs[[d, b, t, row]], project(row))).unzip();
        let saved = match recurrence.cell {
            Cell::Gru => {
                let r = sigmoid(x[0] + p[0]);
                let z = sigmoid(x[1] + p[1]);
                let n = (x[2] + r * p[2]).tanh();
                states[[d, b, t + 1, j]] = (1.0 - z) * n + z * states[[d, b, t, j]];
                [r, z, n, p[2]]
            }
            Cell::Lstm => {
                let [i, f, o] = [0, 1, 3].map(|gate| sigmoid(x[gate] + p[gate]));
                let g = (x[2] + p[2]).tanh();
                let c = f * states[[d, b, t, hidden + j]] + i * g;
                states[[d, b, t + 1, j]] = o * c.tanh();
                states[[d, b, t + 1, hidden + j]] = c;
                [i, f, g, o]
            }
        };
        for (gate, value) in saved.into_iter().enumerate() {
            gates[[d, b, t, gate * hidden + j]] = value;
        }
    }
    Ok([states.to_array()?, gates.to_array()?])
}

pub(super) fn backward(activations: &Activations, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let states = NdArray::read(&activations.states)?;
    let gates = NdArray::read(&activations.gates)?;
    let weight = NdArray::read(weight)?;
    let [directions, batch, time, _] = gates.shape;
    let [_, rows, hidden] = weight.shape;
    let mut d_states = NdArray::read(upstream)?;
    let mut d_inputs = NdArray::zeros([directions, batch, time, rows])?;
    let mut d_projected = NdArray::zeros(d_inputs.shape)?;
    for [d, b, steps_back, j] in indices([directions, batch, time, hidden]) {
        let t = time - 1 - steps_back;
        let saved = [0, 1, 2, 3].map(|gate| gates[[d, b, t, gate * hidden + j]]);
        let d_h = d_states[[d, b, t + 1, j]];
        // For each gate, the gradients of `x` and of `p`.
        let gradients = match (activations.cell, saved) {
            (Cell::Gru, [r, z, n, p_n]) => {
                let d_n = d_h * (1.0 - z) * (1.0 - n * n);
                let d_z = d_h * (states[[d, b, t, j]] - n) * z * (1.0 - z);
                let d_r = d_n * p_n * r * (1.0 - r);
                d_states[[d, b, t, j]] += d_h * z;
                vec![(d_r, d_r), (d_z, d_z), (d_n, d_n * r)]
            }
            (Cell::Lstm, [i, f, g, o]) => {
                let previous_c = states[[d, b, t, hidden + j]];
                let tanh_c = states[[d, b, t + 1, hidden + j]].tanh();
                let d_c = d_states[[d, b, t + 1, hidden + j]] + d_h * o * (1.0 - tanh_c * tanh_c);
                d_states[[d, b, t, hidden + j]] += d_c * f;
                let d_gates = [
                    d_c * g * i * (1.0 - i),
                    d_c * previous_c * f * (1.0 - f),
                    d_c * i * (1.0 - g * g),
                    d_h * tanh_c * o * (1.0 - o),
                ];
                d_gates.map(|gradient| (gradient, gradient)).into()
            }
        };
        for (gate, (d_x, d_p)) in gradients.into_iter().enumerate() {
            let row = gate * hidden + j;
            d_inputs[[d, b, t, row]] = d_x;
            d_projected[[d, b, t, row]] = d_p;
            (0..hidden).for_each(|k| d_states[[d, b, t, k]] += d_p * weight[[d, row, k]]);
        }
    }
    let d_initial =
        NdArray::from_fn([directions, batch, states.shape[3]], |[d, b, j]| d_states[[d, b, 0, j]])?;
    Ok([d_inputs.to_array()?, d_projected.to_array()?, d_initial.to_array()?])
}
