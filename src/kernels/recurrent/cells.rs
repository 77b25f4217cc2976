//! One step of one sequence on the CPU, once the state is projected. All slices start at that step.

use super::Cell;
use crate::device::simd::*;

#[inline(always)]
fn parts<const N: usize>(values: &[f32], hidden: usize) -> [&[f32]; N] {
    std::array::from_fn(|part| &values[part * hidden..][..hidden])
}

#[inline(always)]
fn store_parts<S: Simd, const N: usize>(
    simd: S,
    values: &mut [f32],
    hidden: usize,
    at: usize,
    vectors: [Vector<S>; N],
) {
    for (part, vector) in vectors.into_iter().enumerate() {
        store(simd, &mut values[part * hidden..][..hidden], at, vector);
    }
}

#[inline(always)]
pub(super) fn step<S: Simd>(
    simd: S,
    cell: Cell,
    hidden: usize,
    [input, projected, state]: [&[f32]; 3],
    [next, gates]: [&mut [f32]; 2],
) {
    match cell {
        Cell::Gru => {
            let (i, p) = (parts::<3>(input, hidden), parts::<3>(projected, hidden));
            for at in vector_starts(simd, hidden) {
                let r = math::sigmoid(simd, load(simd, i[0], at) + load(simd, p[0], at));
                let z = math::sigmoid(simd, load(simd, i[1], at) + load(simd, p[1], at));
                let p_n = load(simd, p[2], at);
                let n = math::tanh(simd, r.mul_add(p_n, load(simd, i[2], at)));
                store(simd, next, at, z.mul_add(load(simd, state, at) - n, n));
                store_parts(simd, gates, hidden, at, [r, z, n, p_n]);
            }
        }
        Cell::Lstm => {
            let (i, p) = (parts::<4>(input, hidden), parts::<4>(projected, hidden));
            for at in vector_starts(simd, hidden) {
                let e = math::sigmoid(simd, load(simd, i[0], at) + load(simd, p[0], at));
                let f = math::sigmoid(simd, load(simd, i[1], at) + load(simd, p[1], at));
                let n = math::tanh(simd, load(simd, i[2], at) + load(simd, p[2], at));
                let o = math::sigmoid(simd, load(simd, i[3], at) + load(simd, p[3], at));
                let c = f.mul_add(load(simd, &state[hidden..], at), e * n);
                store_parts(simd, next, hidden, at, [o * math::tanh(simd, c), c]);
                store_parts(simd, gates, hidden, at, [e, f, n, o]);
            }
        }
    }
}

/// `carried`, in its two parts, comes with what later steps send to the next state, and leaves with this state's
/// direct share. `states` holds this state and the next.
#[inline(always)]
pub(super) fn step_back<S: Simd>(
    simd: S,
    cell: Cell,
    [gates, states, upstream]: [&[f32]; 3],
    [d_input, d_projected, carried_h, carried_c]: [&mut [f32]; 4],
) {
    let (hidden, one) = (carried_h.len(), splat(simd, 1.0));
    let gates = parts::<4>(gates, hidden);
    for at in vector_starts(simd, hidden) {
        let d_h = load(simd, carried_h, at) + load(simd, upstream, at);
        let (first, second) = (load(simd, gates[0], at), load(simd, gates[1], at));
        let (n, fourth) = (load(simd, gates[2], at), load(simd, gates[3], at));
        match cell {
            Cell::Gru => {
                let (r, z, p_n) = (first, second, fourth);
                let d_n = d_h * (one - z) * (one - n * n);
                let d_z = d_h * (load(simd, states, at) - n) * z * (one - z);
                let d_r = d_n * p_n * r * (one - r);
                store(simd, carried_h, at, d_h * z);
                store_parts(simd, d_input, hidden, at, [d_r, d_z, d_n]);
                store_parts(simd, d_projected, hidden, at, [d_r, d_z, d_n * r]);
            }
            Cell::Lstm => {
                let (e, f, o) = (first, second, fourth);
                let shown = math::tanh(simd, load(simd, &states[3 * hidden..], at));
                let d_c = load(simd, carried_c, at)
                    + load(simd, &upstream[hidden..], at)
                    + d_h * o * (one - shown * shown);
                let d_f = d_c * load(simd, &states[hidden..], at) * f * (one - f);
                let d_gates =
                    [d_c * n * e * (one - e), d_f, d_c * e * (one - n * n), d_h * shown * o * (one - o)];
                store(simd, carried_h, at, splat(simd, 0.0));
                store(simd, carried_c, at, d_c * f);
                store_parts(simd, d_input, hidden, at, d_gates);
                store_parts(simd, d_projected, hidden, at, d_gates);
            }
        }
    }
}
