//! One layer of a GRU or an LSTM.

use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::recurrent::{self, Cell, Recurrence};
use crate::tensor::Tensor;
use crate::tensor::record::{record_fused, when};

/// The weights of one direction of one recurrent layer. As in PyTorch, a GRU's gates are stacked as reset, update,
/// new, and an LSTM's as input, forget, new, output.
#[derive(Clone, Debug)]
pub struct RnnWeights {
    /// `[gates * hidden, input]`
    pub weight_ih: Tensor,
    /// `[gates * hidden, hidden]`
    pub weight_hh: Tensor,
    /// `[gates * hidden]`
    pub bias_ih: Tensor,
    /// `[gates * hidden]`
    pub bias_hh: Tensor,
}

impl Tensor {
    /// Runs a GRU over `[batch, time, input]`: forward in time with the first weights, and backward with the
    /// second if there are two. `state` is `[directions, batch, hidden]`, and zeros if left out.
    ///
    /// Gives the outputs, `[batch, time, directions * hidden]`, and the final state.
    ///
    /// ```
    /// # use oculograd::{DType, RnnWeights, Tensor};
    /// let ones = |shape: &[usize]| Tensor::ones(shape, DType::F32);
    /// let (weight_ih, weight_hh, bias_ih, bias_hh) = (ones(&[6, 4])?, ones(&[6, 2])?, ones(&[6])?, ones(&[6])?);
    /// let (outputs, state) = ones(&[8, 5, 4])?.gru(&[RnnWeights { weight_ih, weight_hh, bias_ih, bias_hh }], None)?;
    /// assert_eq!((outputs.dims()?, state.dims()?), ([8, 5, 2], [1, 8, 2]));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn gru(&self, directions: &[RnnWeights], state: Option<&Self>) -> Result<(Self, Self)> {
        self.recurrent(Cell::Gru, directions, state)
    }

    /// Runs an LSTM as [`gru`](Self::gru) runs a GRU. Its state is `[directions, batch, 2 * hidden]`: the latest
    /// output, and then the cell.
    ///
    /// ```
    /// # use oculograd::{DType, RnnWeights, Tensor};
    /// let ones = |shape: &[usize]| Tensor::ones(shape, DType::F32);
    /// let (weight_ih, weight_hh, bias_ih, bias_hh) = (ones(&[8, 4])?, ones(&[8, 2])?, ones(&[8])?, ones(&[8])?);
    /// let (outputs, state) = ones(&[3, 5, 4])?.lstm(&[RnnWeights { weight_ih, weight_hh, bias_ih, bias_hh }], None)?;
    /// assert_eq!((outputs.dims()?, state.dims()?), ([3, 5, 2], [1, 3, 4]));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn lstm(&self, directions: &[RnnWeights], state: Option<&Self>) -> Result<(Self, Self)> {
        self.recurrent(Cell::Lstm, directions, state)
    }

    pub(crate) fn recurrent(
        &self,
        cell: Cell,
        directions: &[RnnWeights],
        state: Option<&Self>,
    ) -> Result<(Self, Self)> {
        let op = cell.name();
        ensure!(
            matches!(directions.len(), 1 | 2),
            op,
            "needs one or two directions, got {}",
            directions.len()
        );
        let [batch, time, width] = self.dims_for(op, "the input")?;
        let [_, hidden] = directions[0].weight_hh.dims_for(op, "weight_hh")?;
        let [rows, state_width] = cell.widths(hidden);
        for RnnWeights { weight_ih, weight_hh, bias_ih, bias_hh } in directions {
            self.expect_floats(op, [weight_ih, weight_hh, bias_ih, bias_hh].into_iter().chain(state))?;
            weight_hh.expect_shape(op, "weight_hh", &[rows, hidden])?;
            weight_ih.expect_shape(op, "for this input, weight_ih", &[rows, width])?;
            bias_ih.expect_shape(op, "bias_ih", &[rows])?;
            bias_hh.expect_shape(op, "bias_hh", &[rows])?;
        }
        let state_shape = [directions.len(), batch, state_width];
        let initial =
            state.map_or_else(|| Self::zeros(&state_shape, self.options()), |state| Ok(state.clone()))?;
        initial.expect_shape(op, "the state", &state_shape)?;

        // The second direction is the first on a flipped view.
        let oriented = |x: Self, direction: usize| if direction == 1 { x.flip(&[1]) } else { Ok(x) };
        let each = |part: &dyn Fn(usize, &RnnWeights) -> Result<Self>| {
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
        let states = recur(cell, [&stacked(&inputs)?, &initial, &stacked(&weights)?, &stacked(&biases)?])?;
        let later = outputs_in(&states, hidden)?.narrow(2, 1, time)?;
        let outputs = each(&|direction, _| oriented(later.select(0, direction as isize)?, direction))?;
        // A copy, so that a state that is carried on does not keep all the others alive.
        Ok((Self::cat(&outputs, 2)?, states.select(2, -1)?.contiguous()?))
    }
}

fn stacked(directions: &[Tensor]) -> Result<Tensor> {
    if let [only] = directions { only.unsqueeze(0) } else { Tensor::stack(directions, 0) }
}

/// The `h` of states.
fn outputs_in(states: &Tensor, hidden: usize) -> Result<Tensor> {
    if states.size(-1)? == hidden { Ok(states.clone()) } else { states.narrow(-1, 0, hidden) }
}

/// All states, `[directions, batch, time + 1, state]`, from the projected inputs, the first state, and the
/// recurrent weight and bias.
fn recur(cell: Cell, operands: [&Tensor; 4]) -> Result<Tensor> {
    let [inputs, initial, weight, bias] = operands.map(|operand| &operand.array);
    let trace = recurrent::forward(&Recurrence { cell, inputs, initial, weight, bias })?;
    let (result, weight) = (copy::cast(&trace.states, inputs.dtype())?, weight.clone());
    let earlier =
        outputs_in(&Tensor::constant(result.clone()), weight.shape()[2])?.narrow(2, 0, inputs.shape()[2])?;
    let rule = move |upstream: Tensor, wanted: [bool; 4]| {
        let [d_inputs, d_projected, d_initial] =
            recurrent::backward(&trace, &weight, &upstream.array)?.map(Tensor::constant);
        let d_weight = when(wanted[2], || d_projected.flatten(1, 2)?.t()?.matmul(&earlier.flatten(1, 2)?))?;
        Ok([
            Some(d_inputs),
            Some(d_initial),
            d_weight,
            when(wanted[3], || d_projected.sum_over(&[1, 2], false))?,
        ])
    };
    record_fused(cell.name(), result, operands, rule, move |operands| composed(cell, operands))
}

fn composed(cell: Cell, [inputs, initial, weight, bias]: &[Tensor; 4]) -> Result<Tensor> {
    let hidden = weight.size(2)?;
    let parts = |x: &Tensor, count: usize| x.split(&vec![hidden; count], -1);
    let project = |h: &Tensor| h.matmul(&weight.t()?)?.add(bias.unsqueeze(1)?);
    let mut states = vec![initial.clone()];
    for input in inputs.unbind(2)? {
        let state = &states[states.len() - 1];
        states.push(match cell {
            Cell::Gru => {
                let (i, p) = (parts(&input, 3)?, parts(&project(state)?, 3)?);
                let (r, z) = (i[0].add(&p[0])?.sigmoid()?, i[1].add(&p[1])?.sigmoid()?);
                let n = r.mul(&p[2])?.add(&i[2])?.tanh()?;
                state.sub(&n)?.mul(z)?.add(n)?
            }
            Cell::Lstm => {
                let state = parts(state, 2)?;
                let gates = parts(&project(&state[0])?.add(input)?, 4)?;
                let c =
                    gates[1].sigmoid()?.mul(&state[1])?.add(gates[0].sigmoid()?.mul(gates[2].tanh()?)?)?;
                Tensor::cat(&[gates[3].sigmoid()?.mul(c.tanh()?)?, c], -1)?
            }
        });
    }
    // With no step, the other operands still get a gradient, of zeros.
    let unused = inputs
        .narrow(2, 0, 0)?
        .sum()?
        .add(project(&outputs_in(initial, hidden)?)?.narrow(2, 0, 0)?.sum()?)?;
    Tensor::stack(&states, 2)?.add(unused)
}
