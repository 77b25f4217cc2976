use super::RnnConfig;
use super::recurrent::Stack;
use crate::device::Rng;
use crate::error::Result;
use crate::tensor::{GruWeights, Tensor};

crate::module! {
    /// A gated recurrent unit: PyTorch's `GRU` with `batch_first=True`.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor, nn::{Gru, RnnConfig}};
    /// let gru = Gru::new(3, 8, RnnConfig { bidirectional: true, ..Default::default() }, &mut Rng::new(0))?;
    /// let (outputs, state) = gru.forward(&Tensor::ones(&[4, 10, 3], DType::F32)?, None)?;
    /// assert_eq!((outputs.dims()?, state.dims()?), ([4, 10, 16], [2, 4, 8]));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Gru {
        stack as "": Stack,
    }
}

impl Gru {
    /// A GRU from `inputs` features to `hidden` for each direction.
    pub fn new(inputs: usize, hidden: usize, config: RnnConfig, rng: &mut Rng) -> Result<Self> {
        Ok(Self { stack: Stack::new("gru", [inputs, hidden, 3], config, rng)? })
    }

    /// `[batch, time, inputs]` to the last layer's outputs, `[batch, time, directions * hidden]`, and the final
    /// state. A state is `[layers * directions, batch, hidden]`, and zeros if left out.
    pub fn forward(&self, x: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        let (first, mut x, mut last_states) =
            (self.stack.first_state("gru", x, state)?, x.clone(), Vec::new());
        for (layer, directions) in self.stack.layers().enumerate() {
            let initial = first.narrow(0, layer * directions.len(), directions.len())?;
            let weights = directions.into_iter().map(|[weight_ih, weight_hh, bias_ih, bias_hh]| GruWeights {
                weight_ih,
                weight_hh,
                bias_ih,
                bias_hh,
            });
            let (outputs, last) = x.gru(&weights.collect::<Vec<_>>(), Some(&initial))?;
            x = outputs;
            last_states.push(last);
        }
        Ok((x, Tensor::cat(&last_states, 0)?))
    }
}
