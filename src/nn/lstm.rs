use super::RnnConfig;
use super::recurrent::Stack;
use crate::device::Rng;
use crate::error::Result;
use crate::tensor::Tensor;

const OP: &str = "lstm";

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
        Ok(Self { stack: Stack::new(OP, [inputs, hidden, 4], config, rng)? })
    }

    /// `[batch, time, inputs]` to the last layer's outputs, `[batch, time, directions * hidden]`, and the final
    /// state. A state that is left out is zeros.
    pub fn forward(&self, x: &Tensor, state: Option<&LstmState>) -> Result<(Tensor, LstmState)> {
        let first = |part: Option<&Tensor>| self.stack.first_state(OP, x, part)?.unbind(0);
        let (mut hidden, mut cell) =
            (first(state.map(|state| &state.hidden))?, first(state.map(|state| &state.cell))?);
        let (mut x, mut states) = (x.clone(), hidden.iter_mut().zip(&mut cell));
        for directions in self.stack.layers() {
            let runs = directions.iter().zip(&mut states).enumerate();
            let outputs = runs.map(|(direction, (weights, state))| run(&x, weights, state, direction == 1));
            x = Tensor::cat(&outputs.collect::<Result<Vec<_>>>()?, 2)?;
        }
        Ok((x, LstmState { hidden: Tensor::stack(&hidden, 0)?, cell: Tensor::stack(&cell, 0)? }))
    }
}

/// One direction of one layer. The gates are stacked as input, forget, new, output.
fn run(
    x: &Tensor,
    [weight_ih, weight_hh, bias_ih, bias_hh]: &[Tensor; 4],
    (hidden, cell): (&mut Tensor, &mut Tensor),
    backward: bool,
) -> Result<Tensor> {
    let ([batch, time, _], [_, width]) = (x.dims()?, hidden.dims()?);
    x.expect_shape(OP, "the input", &[batch, time, weight_ih.size(1)?])?;
    if time == 0 {
        return Tensor::zeros(&[batch, 0, width], x.options());
    }
    // Each step's slot holds its projected input, and then its output.
    let mut steps = x.transpose(0, 1)?.linear(weight_ih, Some(&bias_ih.add(bias_hh)?))?.unbind(0)?;
    let recurrent = weight_hh.t()?;
    for step in (0..time).map(|step| if backward { time - 1 - step } else { step }) {
        let gates = hidden.matmul(&recurrent)?.add(&steps[step])?.split(&[width; 4], 1)?;
        *cell = gates[1].sigmoid()?.mul(&*cell)?.add(gates[0].sigmoid()?.mul(gates[2].tanh()?)?)?;
        *hidden = gates[3].sigmoid()?.mul(cell.tanh()?)?;
        steps[step] = hidden.clone();
    }
    Tensor::stack(&steps, 1)
}
