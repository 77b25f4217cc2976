use super::RnnConfig;
use super::recurrent::Stack;
use crate::device::Rng;
use crate::error::Result;
use crate::kernels::recurrent::Cell;
use crate::tensor::Tensor;

/// All that an [`Lstm`] remembers. Both parts are `[layers * directions, batch, hidden]`.
#[derive(Clone, Debug)]
pub struct LstmState {
    /// The latest output.
    pub hidden: Tensor,
    /// The memory.
    pub cell: Tensor,
}

crate::module! {
    /// A long short-term memory: PyTorch's `LSTM` with `batch_first=True`.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor, nn::{Lstm, RnnConfig}};
    /// let (lstm, x) = (Lstm::new(3, 8, RnnConfig::default(), &mut Rng::new(0))?, Tensor::ones(&[4, 10, 3], DType::F32)?);
    /// let (_, state) = lstm.forward(&x, None)?;
    /// let (outputs, _) = lstm.forward(&x, Some(&state))?;
    /// assert_eq!(outputs.shape(), [4, 10, 8]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Lstm {
        stack as "": Stack,
    }
}

impl Lstm {
    /// An LSTM from `inputs` features to `hidden` for each direction.
    pub fn new(inputs: usize, hidden: usize, config: RnnConfig, rng: &mut Rng) -> Result<Self> {
        Ok(Self { stack: Stack::new(Cell::Lstm, [inputs, hidden], config, rng)? })
    }

    /// `[batch, time, inputs]` to the last layer's outputs, `[batch, time, directions * hidden]`, and the final
    /// state. A state that is left out is zeros.
    pub fn forward(&self, x: &Tensor, state: Option<&LstmState>) -> Result<(Tensor, LstmState)> {
        let join = |LstmState { hidden, cell }: &LstmState| {
            [hidden, cell].iter().try_for_each(|part| self.stack.expect_state(Cell::Lstm, x, part))?;
            Tensor::cat(&[hidden, cell], -1)
        };
        let (outputs, last) = self.stack.forward(Cell::Lstm, x, state.map(join).transpose()?.as_ref())?;
        let mut halves = last.split(&[last.size(-1)? / 2; 2], -1)?;
        Ok((outputs, LstmState { hidden: halves.remove(0), cell: halves.remove(0) }))
    }
}
