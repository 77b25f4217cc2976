use super::{Recurrence, Trace};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::elementwise::reference::sigmoid;
use crate::kernels::grid::{Grid, indices};

pub(super) fn forward(recurrence: &Recurrence) -> Result<[Array; 2]> {
    let (inputs, initial) = (Grid::read(recurrence.inputs)?, Grid::read(recurrence.initial)?);
    let (weight, bias) = (Grid::read(recurrence.weight)?, Grid::read(recurrence.bias)?);
    let ([directions, batch, time, _], [_, _, hidden]) = (inputs.shape, initial.shape);
    let mut states = Grid::from_fn([directions, batch, time + 1, hidden], |[d, b, _, j]| initial[[d, b, j]])?;
    let mut gates = Grid::zeros([directions, batch, time, 4 * hidden])?;
    for [d, b, t, j] in indices([directions, batch, time, hidden]) {
        let rows = [j, hidden + j, 2 * hidden + j];
        let i = rows.map(|row| inputs[[d, b, t, row]]);
        let p = rows.map(|row| {
            (0..hidden).fold(bias[[d, row]], |sum, k| sum + weight[[d, row, k]] * states[[d, b, t, k]])
        });
        let (r, z) = (sigmoid(i[0] + p[0]), sigmoid(i[1] + p[1]));
        let n = (i[2] + r * p[2]).tanh();
        states[[d, b, t + 1, j]] = (1.0 - z) * n + z * states[[d, b, t, j]];
        for (gate, value) in [r, z, n, p[2]].into_iter().enumerate() {
            gates[[d, b, t, gate * hidden + j]] = value;
        }
    }
    Ok([states.finish()?, gates.finish()?])
}

pub(super) fn backward(trace: &Trace, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let (states, gates, weight) =
        (Grid::read(&trace.states)?, Grid::read(&trace.gates)?, Grid::read(weight)?);
    let ([directions, batch, time, _], [_, _, hidden]) = (gates.shape, weight.shape);
    let mut d_states = Grid::read(upstream)?;
    let mut d_inputs = Grid::zeros([directions, batch, time, 3 * hidden])?;
    let mut d_projected = Grid::zeros(d_inputs.shape)?;
    for [d, b, steps_back, j] in indices([directions, batch, time, hidden]) {
        let t = time - 1 - steps_back;
        let [r, z, n, p_n] = [0, 1, 2, 3].map(|gate| gates[[d, b, t, gate * hidden + j]]);
        let d_next = d_states[[d, b, t + 1, j]];
        let d_n = d_next * (1.0 - z) * (1.0 - n * n);
        let d_z = d_next * (states[[d, b, t, j]] - n) * z * (1.0 - z);
        let d_r = d_n * p_n * r * (1.0 - r);
        d_states[[d, b, t, j]] += d_next * z;
        for (gate, (d_i, d_p)) in [(d_r, d_r), (d_z, d_z), (d_n, d_n * r)].into_iter().enumerate() {
            let row = gate * hidden + j;
            (d_inputs[[d, b, t, row]], d_projected[[d, b, t, row]]) = (d_i, d_p);
            (0..hidden).for_each(|k| d_states[[d, b, t, k]] += d_p * weight[[d, row, k]]);
        }
    }
    let d_initial = Grid::from_fn([directions, batch, hidden], |[d, b, j]| d_states[[d, b, 0, j]])?;
    Ok([d_inputs.finish()?, d_projected.finish()?, d_initial.finish()?])
}
