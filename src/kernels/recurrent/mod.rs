//! The recurrence of a GRU or an LSTM, for several independent directions at once. The products with the
//! input do not depend on the state, so the op makes them beforehand, in one matmul.
//!
//! Throughout this folder, `x` is the projected input (PyTorch's `W_ih · input + b_ih`) and `p` the projected
//! state (`W_hh · h + b_hh`). Each has `hidden` values for each gate, in PyTorch's order. `d_` marks a
//! gradient.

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
    /// `r = σ(x_r + p_r)`, `z = σ(x_z + p_z)`, `n = tanh(x_n + r p_n)`, `h' = (1 - z) n + z h`.
    Gru,
    /// The gates `i`, `f` and `o` are `σ(x + p)`, and `g` is `tanh(x + p)`. `c' = f c + i g`,
    /// `h' = o tanh(c')`.
    Lstm,
}

impl Cell {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gru => "gru",
            Self::Lstm => "lstm",
        }
    }

    /// The length of a projection, and that of a state: `h`, and after it an LSTM's `c`.
    pub(crate) fn widths(self, hidden: usize) -> [usize; 2] {
        let parts: [usize; 2] = match self {
            Self::Gru => [3, 1],
            Self::Lstm => [4, 2],
        };
        parts.map(|count| count.saturating_mul(hidden))
    }
}

pub(crate) struct Recurrence<'a> {
    pub cell: Cell,
    /// `x`: `[directions, batch, time, projection]`
    pub inputs: &'a Array,
    /// `[directions, batch, state]`
    pub initial: &'a Array,
    /// `[directions, projection, hidden]`
    pub weight: &'a Array,
    /// `[directions, projection]`
    pub bias: &'a Array,
}

/// The result of the forward pass, with what it saves for the backward pass, in the kernel's own precision.
#[derive(Clone)]
pub(crate) struct Activations {
    cell: Cell,
    /// `[directions, batch, time + 1, state]`, starting with the initial state.
    pub states: Array,
    /// `[directions, batch, time, 4 hidden]`: an LSTM's four gates, or a GRU's three and its `p_n`.
    gates: Array,
}

pub(crate) fn forward(recurrence: &Recurrence) -> Result<Activations> {
    let [states, gates] = match Path::of(&[recurrence.inputs]) {
        Path::Reference => reference::forward(recurrence),
        Path::Cpu => cpu::forward(recurrence),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::forward(recurrence),
    }?;
    Ok(Activations { cell: recurrence.cell, states, gates })
}

/// Backpropagation through time. From `upstream`, the gradient of all states, gives those of `x`, of `p` and
/// of the initial state. The op computes the gradients of the weight and the bias from that of `p`.
pub(crate) fn backward(activations: &Activations, weight: &Array, upstream: &Array) -> Result<[Array; 3]> {
    let gradients = match Path::of(&[&activations.gates]) {
        Path::Reference => reference::backward(activations, weight, upstream),
        Path::Cpu => cpu::backward(activations, weight, upstream),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::backward(activations, weight, upstream),
    };
    cast_all(gradients?, weight.dtype())
}
