use super::RnnConfig;
use super::recurrent::RnnStack;
use crate::device::Rng;
use crate::error::Result;
use crate::kernels::recurrent::Cell;
use crate::tensor::Tensor;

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
        stack as "": RnnStack,
    }
}

impl Gru {
    /// A GRU from `inputs` features to `hidden` for each direction.
    pub fn new(inputs: usize, hidden: usize, config: RnnConfig, rng: &mut Rng) -> Result<Self> {
        Ok(Self { stack: RnnStack::new(Cell::Gru, [inputs, hidden], config, rng)? })
    }

    /// `[batch, time, inputs]` to the last layer's outputs, `[batch, time, directions * hidden]`, and the final
    /// state. A state is `[layers * directions, batch, hidden]`, and zeros if left out.
    pub fn forward(&self, x: &Tensor, state: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        state.iter().try_for_each(|state| self.stack.expect_state(Cell::Gru, x, state))?;
        self.stack.forward(Cell::Gru, x, state)
    }
}
