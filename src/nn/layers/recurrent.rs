//! What the GRU and the LSTM share: their settings, weights and keys.

use crate::device::Rng;
use crate::error::{Result, ensure};
use crate::kernels::recurrent::Cell;
use crate::nn::{Init, Module, Param, Visitor};
use crate::tensor::{RnnWeights, Tensor};

const KEYS: [&str; 4] = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"];

/// The settings of a [`Gru`](super::Gru) or an [`Lstm`](super::Lstm).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RnnConfig {
    /// The layers, each fed by the one before; 1 by default.
    pub layers: usize,
    /// Whether each layer also runs backward in time; off by default.
    pub bidirectional: bool,
}

impl Default for RnnConfig {
    fn default() -> Self {
        Self { layers: 1, bidirectional: false }
    }
}

/// For each layer and direction, the weights in the order of [`KEYS`].
#[derive(Debug)]
pub(super) struct RnnStack(Vec<Vec<[Param; 4]>>);

impl Module for RnnStack {
    fn visit(&self, visitor: &mut Visitor) {
        for (layer, directions) in self.0.iter().enumerate() {
            for (params, suffix) in directions.iter().zip(["", "_reverse"]) {
                for (key, param) in KEYS.iter().zip(params) {
                    visitor.part(format_args!("{key}_l{layer}{suffix}"), param);
                }
            }
        }
    }
}

impl RnnStack {
    pub fn new(cell: Cell, [inputs, hidden]: [usize; 2], config: RnnConfig, rng: &mut Rng) -> Result<Self> {
        ensure!(config.layers > 0, cell.name(), "needs at least one layer");
        let directions = 1 + usize::from(config.bidirectional);
        let init = Init::for_fan_in(hidden);
        let gate_rows = cell.widths(hidden)[0];
        let mut new_direction = |inputs: usize| {
            let weight_ih = init.param(&[gate_rows, inputs], rng)?;
            let weight_hh = init.param(&[gate_rows, hidden], rng)?;
            let bias_ih = init.param(&[gate_rows], rng)?;
            let bias_hh = init.param(&[gate_rows], rng)?;
            Ok([weight_ih, weight_hh, bias_ih, bias_hh])
        };
        let new_layer = |layer| {
            let layer_inputs = if layer == 0 { inputs } else { directions * hidden };
            (0..directions).map(|_| new_direction(layer_inputs)).collect()
        };
        (0..config.layers).map(new_layer).collect::<Result<_>>().map(Self)
    }

    /// `state` has a row for each layer and direction, and is zeros if left out.
    pub fn forward(&self, cell: Cell, x: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        let mut x = x.clone();
        let mut last_states = Vec::new();
        for (layer, directions) in self.0.iter().enumerate() {
            let weights = directions.iter().map(|params| {
                let [weight_ih, weight_hh, bias_ih, bias_hh] = params.each_ref().map(Param::tensor);
                RnnWeights { weight_ih, weight_hh, bias_ih, bias_hh }
            });
            let initial =
                state.map(|state| state.narrow(0, layer * directions.len(), directions.len())).transpose()?;
            let (outputs, last) = x.recurrent(cell, &weights.collect::<Vec<_>>(), initial.as_ref())?;
            x = outputs;
            last_states.push(last);
        }
        Ok((x, Tensor::cat(&last_states, 0)?))
    }

    /// Refuses a state for `x` that is not `[layers * directions, batch, hidden]`.
    pub fn expect_state(&self, cell: Cell, x: &Tensor, state: &Tensor) -> Result<()> {
        let [batch, _, _] = x.dims_for(cell.name(), "the input")?;
        let first_layer = &self.0[0];
        let [_, weight_hh, ..] = &first_layer[0];
        let hidden = weight_hh.tensor().size(1)?;
        state.expect_shape(cell.name(), "the state", &[self.0.len() * first_layer.len(), batch, hidden])
    }
}
