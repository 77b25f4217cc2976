use super::RnnConfig;
use super::recurrent::RnnStack;
use crate::device::Rng;
use crate::error::Result;
use crate::kernels::recurrent::Cell;
use crate::tensor::Tensor;

/// The recurrent state of an [`Lstm`]. Both parts are `[layers * directions, batch, hidden]`.
#[derive(Clone, Debug)]
pub struct LstmState {
    /// The hidden state `h`, which is the latest output.
    pub hidden: Tensor,
    /// The cell state `c`.
    pub cell: Tensor,
}

crate::module! {
    /// A long short-term memory: PyTorch's `LSTM` with `batch_first=True`.
    ///
    /// ```
    /// # use oculograd::{DType, Rng, Tensor, nn::{Lstm, RnnConfig}};
    /// let lstm = Lstm::new(3, 8, RnnConfig::default(), &mut Rng::new(0))?;
    /// let x = Tensor::ones(&[4, 10, 3], DType::F32)?;
    /// let (_, state) = lstm.forward(&x, None)?;
    /// let (outputs, _) = lstm.forward(&x, Some(&state))?;
    /// assert_eq!(outputs.shape(), [4, 10, 8]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Lstm {
        stack as "": RnnStack,
    }
}

impl Lstm {
    /// An LSTM from `inputs` features to `hidden` for each direction.
    pub fn new(inputs: usize, hidden: usize, config: RnnConfig, rng: &mut Rng) -> Result<Self> {
        Ok(Self { stack: RnnStack::new(Cell::Lstm, [inputs, hidden], config, rng)? })
    }

    /// `[batch, time, inputs]` to the last layer's outputs, `[batch, time, directions * hidden]`, and the final
    /// state. A state that is left out is zeros.
    pub fn forward(&self, x: &Tensor, state: Option<&LstmState>) -> Result<(Tensor, LstmState)> {
        // The op takes both states as one tensor, concatenated along the last axis.
        let concatenate = |LstmState { hidden, cell }: &LstmState| {
            [hidden, cell].iter().try_for_each(|part| self.stack.expect_state(Cell::Lstm, x, part))?;
            Tensor::cat(&[hidden, cell], -1)
        };
        let initial = state.map(concatenate).transpose()?;
        let (outputs, last) = self.stack.forward(Cell::Lstm, x, initial.as_ref())?;
        let mut halves = last.split(&[last.size(-1)? / 2; 2], -1)?;
        Ok((outputs, LstmState { hidden: halves.remove(0), cell: halves.remove(0) }))
    }
}
