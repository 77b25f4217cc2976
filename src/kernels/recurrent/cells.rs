//! The pointwise part of a cell on the CPU: one time step of one sequence, after the GEMM that projects the
//! state. All slices start at that step, and may go on past it.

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
            let x = parts::<3>(input, hidden);
            let p = parts::<3>(projected, hidden);
            for at in vector_starts(simd, hidden) {
                let r = math::sigmoid(simd, load(simd, x[0], at) + load(simd, p[0], at));
                let z = math::sigmoid(simd, load(simd, x[1], at) + load(simd, p[1], at));
                let p_n = load(simd, p[2], at);
                let n = math::tanh(simd, r.mul_add(p_n, load(simd, x[2], at)));
                store(simd, next, at, z.mul_add(load(simd, state, at) - n, n));
                store_parts(simd, gates, hidden, at, [r, z, n, p_n]);
            }
        }
        Cell::Lstm => {
            let x = parts::<4>(input, hidden);
            let p = parts::<4>(projected, hidden);
            for at in vector_starts(simd, hidden) {
                let i = math::sigmoid(simd, load(simd, x[0], at) + load(simd, p[0], at));
                let f = math::sigmoid(simd, load(simd, x[1], at) + load(simd, p[1], at));
                let g = math::tanh(simd, load(simd, x[2], at) + load(simd, p[2], at));
                let o = math::sigmoid(simd, load(simd, x[3], at) + load(simd, p[3], at));
                let c = f.mul_add(load(simd, &state[hidden..], at), i * g);
                store_parts(simd, next, hidden, at, [o * math::tanh(simd, c), c]);
                store_parts(simd, gates, hidden, at, [i, f, g, o]);
            }
        }
    }
}

/// The gradient of [`step`]. `states` holds the state before the step and the one after it.
///
/// On entry, `carried_h` and `carried_c` hold the gradient that later steps send to the state after. On
/// return they hold that of the state before, except for what reaches `h` through `p`, which the caller's
/// GEMM adds.
#[inline(always)]
pub(super) fn step_backward<S: Simd>(
    simd: S,
    cell: Cell,
    [gates, states, upstream]: [&[f32]; 3],
    [d_input, d_projected, carried_h, carried_c]: [&mut [f32]; 4],
) {
    let hidden = carried_h.len();
    let one = splat(simd, 1.0);
    let gates = parts::<4>(gates, hidden);
    for at in vector_starts(simd, hidden) {
        let d_h = load(simd, carried_h, at) + load(simd, upstream, at);
        let saved = [
            load(simd, gates[0], at),
            load(simd, gates[1], at),
            load(simd, gates[2], at),
            load(simd, gates[3], at),
        ];
        match cell {
            Cell::Gru => {
                let [r, z, n, p_n] = saved;
                let d_n = d_h * (one - z) * (one - n * n);
                let d_z = d_h * (load(simd, states, at) - n) * z * (one - z);
                let d_r = d_n * p_n * r * (one - r);
                store(simd, carried_h, at, d_h * z);
                store_parts(simd, d_input, hidden, at, [d_r, d_z, d_n]);
                store_parts(simd, d_projected, hidden, at, [d_r, d_z, d_n * r]);
            }
            Cell::Lstm => {
                let [i, f, g, o] = saved;
                let tanh_c = math::tanh(simd, load(simd, &states[3 * hidden..], at));
                let d_c = load(simd, carried_c, at)
                    + load(simd, &upstream[hidden..], at)
                    + d_h * o * (one - tanh_c * tanh_c);
                let d_f = d_c * load(simd, &states[hidden..], at) * f * (one - f);
                let d_i = d_c * g * i * (one - i);
                let d_g = d_c * i * (one - g * g);
                let d_o = d_h * tanh_c * o * (one - o);
                let d_gates = [d_i, d_f, d_g, d_o];
                store(simd, carried_h, at, splat(simd, 0.0));
                store(simd, carried_c, at, d_c * f);
                store_parts(simd, d_input, hidden, at, d_gates);
                store_parts(simd, d_projected, hidden, at, d_gates);
            }
        }
    }
}
