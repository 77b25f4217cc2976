//! The recurrence of a GRU or an LSTM, for several independent directions at once. The products with the input do
//! not depend on the state, so the op makes them beforehand, in one matmul.
//!
//! Below, `i` is the projected input and `p = weight · h + bias`, each with one part for each gate.

mod cells;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::cast_all;
use crate::device::Array;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    /// `r = σ(i_r + p_r)`, `z = σ(i_z + p_z)`, `n = tanh(i_n + r p_n)`, `h' = (1 - z) n + z h`.
    Gru,
    /// The gates `e`, `f`, `n` and `o` are `σ(i + p)`, but `n` has tanh. `c' = f c + e n`, `h' = o tanh(c')`.
    Lstm,
}

impl Cell {
    pub(crate) fn name(self) -> &'static str {
        ["gru", "lstm"][self as usize]
    }

    /// The length of a projection, and that of a state: `h`, and after it an LSTM's `c`.
    pub(crate) fn widths(self, hidden: usize) -> [usize; 2] {
        [[3, 1], [4, 2]][self as usize].map(|parts: usize| parts.saturating_mul(hidden))
    }
}

pub(crate) struct Recurrence<'a> {
    pub cell: Cell,
    /// `[directions, batch, time, projection]`
    pub inputs: &'a Array,
    /// `[directions, batch, state]`
    pub initial: &'a Array,
    /// `[directions, projection, hidden]`
    pub weight: &'a Array,
    /// `[directions, projection]`
    pub bias: &'a Array,
}

/// What the backward pass needs, in the kernel's own precision.
#[derive(Clone)]
pub(crate) struct Trace {
    cell: Cell,
    /// `[directions, batch, time + 1, state]`, starting with the initial state.
    pub states: Array,
    /// `[directions, batch, time, 4 hidden]`: the gates, and after a GRU's three its `p_n`.
    gates: Array,
}

pub(crate) fn forward(recurrence: &Recurrence) -> Result<Trace> {
    let [states, gates] = match Path::of(&[recurrence.inputs]) {
        Path::Reference => reference::forward(recurrence),
        Path::Cpu => cpu::forward(recurrence),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::forward(recurrence),
    }?;
    Ok(Trace { cell: recurrence.cell, states, gates })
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
