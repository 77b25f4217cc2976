//! What the GRU and the LSTM share: their settings, weights and keys.

use super::{Init, Module, Param, Visitor};
use crate::device::Rng;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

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
pub(super) struct Stack(Vec<Vec<[Param; 4]>>);

impl Module for Stack {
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

impl Stack {
    pub fn new(
        op: &'static str,
        [inputs, hidden, gates]: [usize; 3],
        config: RnnConfig,
        rng: &mut Rng,
    ) -> Result<Self> {
        ensure!(config.layers > 0, op, "needs at least one layer");
        let (directions, init, rows) =
            (1 + usize::from(config.bidirectional), Init::for_fan_in(hidden), hidden.saturating_mul(gates));
        let mut direction = |inputs: usize| {
            let (weight_ih, weight_hh) =
                (init.param(&[rows, inputs], rng)?, init.param(&[rows, hidden], rng)?);
            Ok([weight_ih, weight_hh, init.param(&[rows], rng)?, init.param(&[rows], rng)?])
        };
        let layer = |layer| {
            (0..directions)
                .map(|_| direction(if layer == 0 { inputs } else { directions * hidden }))
                .collect()
        };
        (0..config.layers).map(layer).collect::<Result<_>>().map(Self)
    }

    /// The weights of each layer.
    pub fn layers(&self) -> impl Iterator<Item = Vec<[Tensor; 4]>> {
        self.0
            .iter()
            .map(|directions| directions.iter().map(|params| params.each_ref().map(Param::tensor)).collect())
    }

    /// A given state, or else zeros, as `[layers * directions, batch, hidden]`.
    pub fn first_state(&self, op: &'static str, x: &Tensor, state: Option<&Tensor>) -> Result<Tensor> {
        let ([batch, _, _], hidden) = (x.dims_for(op, "the input")?, self.0[0][0][1].tensor().size(1)?);
        let shape = [self.0.len() * self.0[0].len(), batch, hidden];
        let state = state.map_or_else(|| Tensor::zeros(&shape, x.options()), |state| Ok(state.clone()))?;
        state.expect_shape(op, "the state", &shape).map(|()| state)
    }
}
