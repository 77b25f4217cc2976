//! The recurrence of a GRU, for several independent directions at once. The products with the input do not
//! depend on the state, so the op makes them beforehand, in one matmul.
//!
//! With `i` the projected input and `p = weight · h + bias`, each in the order reset, update, new:
//! `r = σ(i_r + p_r)`, `z = σ(i_z + p_z)`, `n = tanh(i_n + r p_n)`, `h' = (1 - z) n + z h`.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::cast_all;
use crate::device::Array;
use crate::error::Result;

pub(crate) struct Recurrence<'a> {
    /// `[directions, batch, time, 3 hidden]`
    pub inputs: &'a Array,
    /// `[directions, batch, hidden]`
    pub initial: &'a Array,
    /// `[directions, 3 hidden, hidden]`
    pub weight: &'a Array,
    /// `[directions, 3 hidden]`
    pub bias: &'a Array,
}

/// What the backward pass needs, in the kernel's own precision.
#[derive(Clone)]
pub(crate) struct Trace {
    /// `[directions, batch, time + 1, hidden]`, starting with the initial state.
    pub states: Array,
    /// `[directions, batch, time, 4 hidden]`: `r`, `z`, `n` and `p_n`.
    gates: Array,
}

pub(crate) fn forward(recurrence: &Recurrence) -> Result<Trace> {
    let [states, gates] = match Path::of(&[recurrence.inputs]) {
        Path::Reference => reference::forward(recurrence),
        Path::Cpu => cpu::forward(recurrence),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::forward(recurrence),
    }?;
    Ok(Trace { states, gates })
}

/// From the gradient of the states, those of the inputs, of `p` at each step, and of the initial state.
pub(crate) fn backward(trace: &Trace, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let gradients = match Path::of(&[&trace.gates]) {
        Path::Reference => reference::backward(trace, weight, upstream),
        Path::Cpu => cpu::backward(trace, weight, upstream),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::backward(trace, weight, upstream),
    };
    cast_all(gradients?, weight.dtype())
}
