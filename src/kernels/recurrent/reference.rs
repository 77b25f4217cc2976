use super::{Cell, Recurrence, Trace};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::elementwise::reference::sigmoid;
use crate::kernels::grid::{Grid, indices};

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let (inputs, initial) = (Grid::read(recurrence.inputs)?, Grid::read(recurrence.initial)?);
    let (weight, bias) = (Grid::read(recurrence.weight)?, Grid::read(recurrence.bias)?);
    let ([directions, batch, time, rows], [_, _, hidden]) = (inputs.shape, weight.shape);
    let mut states =
        Grid::from_fn([directions, batch, time + 1, initial.shape[2]], |[d, b, _, j]| initial[[d, b, j]])?;
    let mut gates = Grid::zeros([directions, batch, time, 4 * hidden])?;
    for [d, b, t, j] in indices([directions, batch, time, hidden]) {
        let project =
            |row| (0..hidden).fold(bias[[d, row]], |sum, k| sum + weight[[d, row, k]] * states[[d, b, t, k]]);
        let (i, p): (Vec<_>, Vec<_>) =
            (j..rows).step_by(hidden).map(|row| (inputs[[d, b, t, row]], project(row))).unzip();
        let saved = match recurrence.cell {
            Cell::Gru => {
                let (r, z) = (sigmoid(i[0] + p[0]), sigmoid(i[1] + p[1]));
                let n = (i[2] + r * p[2]).tanh();
                states[[d, b, t + 1, j]] = (1.0 - z) * n + z * states[[d, b, t, j]];
                [r, z, n, p[2]]
            }
            Cell::Lstm => {
                let ([e, f, o], n) = ([0, 1, 3].map(|gate| sigmoid(i[gate] + p[gate])), (i[2] + p[2]).tanh());
                let c = f * states[[d, b, t, hidden + j]] + e * n;
                (states[[d, b, t + 1, j]], states[[d, b, t + 1, hidden + j]]) = (o * c.tanh(), c);
                [e, f, n, o]
            }
        };
        for (gate, value) in saved.into_iter().enumerate() {
            gates[[d, b, t, gate * hidden + j]] = value;
        }
    }
    Ok([states.finish()?, gates.finish()?])
}

pub(super) fn backward(trace: &Trace, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let (states, gates, weight) =
        (Grid::read(&trace.states)?, Grid::read(&trace.gates)?, Grid::read(weight)?);
    let ([directions, batch, time, _], [_, rows, hidden]) = (gates.shape, weight.shape);
    let mut d_states = Grid::read(upstream)?;
    let mut d_inputs = Grid::zeros([directions, batch, time, rows])?;
    let mut d_projected = Grid::zeros(d_inputs.shape)?;
    for [d, b, steps_back, j] in indices([directions, batch, time, hidden]) {
        let t = time - 1 - steps_back;
        let (saved, d_h) =
            ([0, 1, 2, 3].map(|gate| gates[[d, b, t, gate * hidden + j]]), d_states[[d, b, t + 1, j]]);
        // Of `i` and of `p`, for each gate.
        let gradients = match (trace.cell, saved) {
            (Cell::Gru, [r, z, n, p_n]) => {
                let d_n = d_h * (1.0 - z) * (1.0 - n * n);
                let d_z = d_h * (states[[d, b, t, j]] - n) * z * (1.0 - z);
                let d_r = d_n * p_n * r * (1.0 - r);
                d_states[[d, b, t, j]] += d_h * z;
                vec![(d_r, d_r), (d_z, d_z), (d_n, d_n * r)]
            }
            (Cell::Lstm, [e, f, n, o]) => {
                let (c, shown) = (states[[d, b, t, hidden + j]], states[[d, b, t + 1, hidden + j]].tanh());
                let d_c = d_states[[d, b, t + 1, hidden + j]] + d_h * o * (1.0 - shown * shown);
                d_states[[d, b, t, hidden + j]] += d_c * f;
                let each = [
                    d_c * n * e * (1.0 - e),
                    d_c * c * f * (1.0 - f),
                    d_c * e * (1.0 - n * n),
                    d_h * shown * o * (1.0 - o),
                ];
                each.map(|gradient| (gradient, gradient)).into()
            }
        };
        for (gate, (d_i, d_p)) in gradients.into_iter().enumerate() {
            let row = gate * hidden + j;
            (d_inputs[[d, b, t, row]], d_projected[[d, b, t, row]]) = (d_i, d_p);
            (0..hidden).for_each(|k| d_states[[d, b, t, k]] += d_p * weight[[d, row, k]]);
        }
    }
    let d_initial = Grid::from_fn([directions, batch, states.shape[3]], |[d, b, j]| d_states[[d, b, 0, j]])?;
    Ok([d_inputs.finish()?, d_projected.finish()?, d_initial.finish()?])
}
