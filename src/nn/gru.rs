use super::{Init, Module, Param, Visitor};
use crate::device::Rng;
use crate::error::{Result, ensure};
use crate::tensor::{GruWeights, Tensor};

const KEYS: [&str; 4] = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"];

/// The settings of a [`Gru`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GruConfig {
    /// The layers, each fed by the one before; 1 by default.
    pub layers: usize,
    /// Whether each layer also runs backward in time; off by default.
    pub bidirectional: bool,
}

impl Default for GruConfig {
    fn default() -> Self {
        Self { layers: 1, bidirectional: false }
    }
}

/// A gated recurrent unit: PyTorch's `GRU` with `batch_first=True`.
#[derive(Debug)]
pub struct Gru {
    /// For each layer and direction, in the order of [`KEYS`].
    layers: Vec<Vec<[Param; 4]>>,
}

impl Module for Gru {
    fn visit(&self, visitor: &mut Visitor) {
        for (layer, directions) in self.layers.iter().enumerate() {
            for (params, suffix) in directions.iter().zip(["", "_reverse"]) {
                KEYS.iter()
                    .zip(params)
                    .for_each(|(key, param)| visitor.part(format_args!("{key}_l{layer}{suffix}"), param));
            }
        }
    }
}

impl Gru {
    /// A GRU from `inputs` features to `hidden` for each direction.
    pub fn new(inputs: usize, hidden: usize, config: GruConfig, rng: &mut Rng) -> Result<Self> {
        ensure!(config.layers > 0, "gru", "needs at least one layer");
        let (directions, init, gates) =
            (1 + usize::from(config.bidirectional), Init::for_fan_in(hidden), hidden.saturating_mul(3));
        let mut direction = |inputs: usize| {
            let (weight_ih, weight_hh) =
                (init.param(&[gates, inputs], rng)?, init.param(&[gates, hidden], rng)?);
            Ok([weight_ih, weight_hh, init.param(&[gates], rng)?, init.param(&[gates], rng)?])
        };
        let layer = |layer| {
            (0..directions)
                .map(|_| direction(if layer == 0 { inputs } else { directions * hidden }))
                .collect()
        };
        Ok(Self { layers: (0..config.layers).map(layer).collect::<Result<_>>()? })
    }

    /// `[batch, time, inputs]` to the last layer's outputs, `[batch, time, directions * hidden]`, and the final
    /// state. A state is `[layers * directions, batch, hidden]`, and zeros if left out.
    pub fn forward(&self, x: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        let (directions, rows) = (self.layers[0].len(), self.layers.len() * self.layers[0].len());
        let fits = state.is_none_or(|state| state.shape().first() == Some(&rows));
        ensure!(fits, "gru", "the state needs shape [{rows}, batch, hidden], got {state:?}");
        let (mut x, mut last_states) = (x.clone(), Vec::new());
        for (layer, params) in self.layers.iter().enumerate() {
            let weights = params.iter().map(|params| {
                let [weight_ih, weight_hh, bias_ih, bias_hh] = params.each_ref().map(Param::tensor);
                GruWeights { weight_ih, weight_hh, bias_ih, bias_hh }
            });
            let initial = state.map(|state| state.narrow(0, layer * directions, directions)).transpose()?;
            let (outputs, last) = x.gru(&weights.collect::<Vec<_>>(), initial.as_ref())?;
            x = outputs;
            last_states.push(last);
        }
        Ok((x, Tensor::cat(&last_states, 0)?))
    }
}
