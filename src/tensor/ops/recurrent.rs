//! One layer of a gated recurrent unit.

use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::gru::{self, Recurrence};
use crate::tensor::Tensor;
use crate::tensor::graph::SecondDerivative;
use crate::tensor::record::{record_one, when};

const OP: &str = "gru";

/// The weights of one direction of one GRU layer. As in PyTorch, the gates are stacked as reset, update, new.
#[derive(Clone, Debug)]
pub struct GruWeights {
    /// `[3 hidden, input]`
    pub weight_ih: Tensor,
    /// `[3 hidden, hidden]`
    pub weight_hh: Tensor,
    /// `[3 hidden]`
    pub bias_ih: Tensor,
    /// `[3 hidden]`
    pub bias_hh: Tensor,
}

impl Tensor {
    /// Runs a GRU over `[batch, time, input]`: forward in time with the first weights, and backward with the
    /// second if there are two. `state` is `[directions, batch, hidden]`, and zeros if left out.
    ///
    /// Gives the outputs, `[batch, time, directions * hidden]`, and the final state.
    ///
    /// ```
    /// # use oculograd::{DType, GruWeights, Tensor};
    /// let ones = |shape: &[usize]| Tensor::ones(shape, DType::F32);
    /// let (weight_ih, weight_hh, bias_ih, bias_hh) = (ones(&[6, 4])?, ones(&[6, 2])?, ones(&[6])?, ones(&[6])?);
    /// let (outputs, state) = ones(&[8, 5, 4])?.gru(&[GruWeights { weight_ih, weight_hh, bias_ih, bias_hh }], None)?;
    /// assert_eq!((outputs.dims()?, state.dims()?), ([8, 5, 2], [1, 8, 2]));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn gru(&self, directions: &[GruWeights], state: Option<&Self>) -> Result<(Self, Self)> {
        ensure!(
            matches!(directions.len(), 1 | 2),
            OP,
            "needs one or two directions, got {}",
            directions.len()
        );
        let [batch, time, width] = self.dims_for(OP, "the input")?;
        let [_, hidden] = directions[0].weight_hh.dims_for(OP, "weight_hh")?;
        for GruWeights { weight_ih, weight_hh, bias_ih, bias_hh } in directions {
            self.expect_floats(OP, [weight_ih, weight_hh, bias_ih, bias_hh].into_iter().chain(state))?;
            weight_hh.expect_shape(OP, "weight_hh", &[3 * hidden, hidden])?;
            weight_ih.expect_shape(OP, "for this input, weight_ih", &[3 * hidden, width])?;
            bias_ih.expect_shape(OP, "bias_ih", &[3 * hidden])?;
            bias_hh.expect_shape(OP, "bias_hh", &[3 * hidden])?;
        }
        let state_shape = [directions.len(), batch, hidden];
        let initial =
            state.map_or_else(|| Self::zeros(&state_shape, self.options()), |state| Ok(state.clone()))?;
        initial.expect_shape(OP, "the state", &state_shape)?;

        // The second direction is the first on a flipped view.
        let oriented = |x: Self, direction: usize| if direction == 1 { x.flip(&[1]) } else { Ok(x) };
        let each = |part: &dyn Fn(usize, &GruWeights) -> Result<Self>| {
            directions
                .iter()
                .enumerate()
                .map(|(direction, weights)| part(direction, weights))
                .collect::<Result<Vec<_>>>()
        };
        let inputs =
            each(&|direction, own| oriented(self.linear(&own.weight_ih, Some(&own.bias_ih))?, direction))?;
        let (weights, biases) =
            (each(&|_, own| Ok(own.weight_hh.clone()))?, each(&|_, own| Ok(own.bias_hh.clone()))?);
        let states = recur(
            &Self::stack(&inputs, 0)?,
            &initial,
            &Self::stack(&weights, 0)?,
            &Self::stack(&biases, 0)?,
        )?;
        let later = states.narrow(2, 1, time)?;
        let outputs = each(&|direction, _| oriented(later.select(0, direction as isize)?, direction))?;
        // A copy, so that a state that is carried on does not keep all the others alive.
        Ok((Self::cat(&outputs, 2)?, states.select(2, -1)?.contiguous()?))
    }
}

/// All states, `[directions, batch, time + 1, hidden]`, from the projected inputs.
fn recur(inputs: &Tensor, initial: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    let recurrence = Recurrence {
        inputs: &inputs.array,
        initial: &initial.array,
        weight: &weight.array,
        bias: &bias.array,
    };
    let (trace, time, saved_weight) = (gru::forward(&recurrence)?, inputs.shape()[2], weight.array.clone());
    let result = copy::cast(&trace.states, inputs.dtype())?;
    let earlier = Tensor::constant(result.clone()).narrow(2, 0, time)?;
    record_one(
        OP,
        result,
        [inputs, initial, weight, bias].map(Some),
        || SecondDerivative::Missing,
        move |upstream, wanted, _| {
            let [d_inputs, d_projected, d_initial] =
                gru::backward(&trace, &saved_weight, &upstream.array)?.map(Tensor::constant);
            let d_weight =
                when(wanted[2], || d_projected.flatten(1, 2)?.t()?.matmul(&earlier.flatten(1, 2)?))?;
            Ok([
                Some(d_inputs),
                Some(d_initial),
                d_weight,
                when(wanted[3], || d_projected.sum_over(&[1, 2], false))?,
            ])
        },
    )
}
