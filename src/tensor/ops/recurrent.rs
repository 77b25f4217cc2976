//! One layer of a GRU or an LSTM.

use crate::device::Array;
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::recurrent::{self, Activations, Cell, Recurrence};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, SecondDerivative, attributes};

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
        let weights =
            directions.iter().flat_map(|own| [&own.weight_ih, &own.weight_hh, &own.bias_ih, &own.bias_hh]);
        let inputs = Vec::from_iter([self].into_iter().chain(weights).chain(state));
        RecurrentLayer { cell, directions: directions.len() }.apply(&inputs).map(Into::into)
    }
}

/// Its inputs are the sequence, the four [weights](RnnWeights) of each direction, and perhaps the first state.
struct RecurrentLayer {
    cell: Cell,
    directions: usize,
}

impl Op for RecurrentLayer {
    fn name(&self) -> &'static str {
        self.cell.name()
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("directions", &self.directions)])
    }
}

impl Composite for RecurrentLayer {
    /// The outputs, and the final state.
    type Results = [Tensor; 2];

    fn compose(&self, inputs: &[&Tensor]) -> Result<[Tensor; 2]> {
        let op = self.name();
        ensure!(matches!(self.directions, 1 | 2), op, "needs one or two directions, got {}", self.directions);
        let x = inputs[0];
        let (directions, given_state) = inputs[1..].as_chunks::<4>();
        let [batch, time, width] = x.dims_for(op, "the input")?;
        let [_, hidden] = directions[0][1].dims_for(op, "weight_hh")?;
        let [gate_rows, state_width] = self.cell.widths(hidden);
        for [weight_ih, weight_hh, bias_ih, bias_hh] in directions {
            weight_hh.expect_shape(op, "weight_hh", &[gate_rows, hidden])?;
            weight_ih.expect_shape(op, "for this input, weight_ih", &[gate_rows, width])?;
            bias_ih.expect_shape(op, "bias_ih", &[gate_rows])?;
            bias_hh.expect_shape(op, "bias_hh", &[gate_rows])?;
        }
        let state_shape = [self.directions, batch, state_width];
        let initial = match given_state {
            [state] => (*state).clone(),
            _ => Tensor::zeros(&state_shape, x.options())?,
        };
        initial.expect_shape(op, "the state", &state_shape)?;

        // The input's projection does not depend on the state, so one product serves all steps.
        let mut projections = Vec::new();
        for (direction, &[weight_ih, _, bias_ih, _]) in directions.iter().enumerate() {
            projections.push(in_direction(x.linear(weight_ih, Some(bias_ih))?, direction)?);
        }
        let weights_hh = Vec::from_iter(directions.iter().map(|&[_, weight_hh, _, _]| weight_hh.clone()));
        let biases_hh = Vec::from_iter(directions.iter().map(|&[_, _, _, bias_hh]| bias_hh.clone()));
        let operands = [&stacked(&projections)?, &initial, &stacked(&weights_hh)?, &stacked(&biases_hh)?];
        let states = Recur(self.cell).apply(&operands)?;

        let all_outputs = outputs_in(&states, hidden)?.narrow(2, 1, time)?;
        let outputs_of =
            |direction: usize| in_direction(all_outputs.select(0, direction as isize)?, direction);
        let outputs = (0..self.directions).map(outputs_of).collect::<Result<Vec<_>>>()?;
        // A copy, so that a state that is carried on does not keep all the others alive.
        Ok([Tensor::cat(&outputs, 2)?, states.select(2, -1)?.contiguous()?])
    }
}

/// The second direction is the first on a sequence that is flipped in time.
fn in_direction(sequence: Tensor, direction: usize) -> Result<Tensor> {
    if direction == 1 { sequence.flip(&[1]) } else { Ok(sequence) }
}

/// A view if there is one direction only.
fn stacked(directions: &[Tensor]) -> Result<Tensor> {
    if let [only] = directions { only.unsqueeze(0) } else { Tensor::stack(directions, 0) }
}

/// The `h` of states.
fn outputs_in(states: &Tensor, hidden: usize) -> Result<Tensor> {
    if states.size(-1)? == hidden { Ok(states.clone()) } else { states.narrow(-1, 0, hidden) }
}

/// The fused loop over time. From the projected inputs, the first state, and the recurrent weight and bias, it gives
/// all states: `[directions, batch, time + 1, state]`.
struct Recur(Cell);

impl Op for Recur {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }
}

struct SavedRecurrence {
    cell: Cell,
    activations: Activations,
    weight: Array,
    /// The `h` that each step started from.
    previous_outputs: Tensor,
}

impl Primitive for Recur {
    type Results = Array;
    type Saved = SavedRecurrence;
    const SECOND_DERIVATIVE: SecondDerivative<SavedRecurrence> = SecondDerivative::ByDecomposition(decompose);

    fn forward(&self, operands: &[&Tensor]) -> Result<(Array, SavedRecurrence)> {
        let cell = self.0;
        let [inputs, initial, weight, bias] = [0, 1, 2, 3].map(|position| &operands[position].array);
        let activations = recurrent::forward(&Recurrence { cell, inputs, initial, weight, bias })?;
        let states = copy::cast(&activations.states, inputs.dtype())?;
        let [time, hidden] = [inputs.shape()[2], weight.shape()[2]];
        let previous_outputs = outputs_in(&Tensor::constant(states.clone()), hidden)?.narrow(2, 0, time)?;
        Ok((states, SavedRecurrence { cell, activations, weight: weight.clone(), previous_outputs }))
    }

    /// The kernel goes back through time. The weight's gradient is then one product over all steps.
    fn backward(saved: &SavedRecurrence, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let [of_inputs, of_projections, of_initial] =
            recurrent::backward(&saved.activations, &saved.weight, &upstream.array)?.map(Tensor::constant);
        let of_weight = || of_projections.flatten(1, 2)?.t()?.matmul(&saved.previous_outputs.flatten(1, 2)?);
        Ok(vec![
            Some(of_inputs),
            Some(of_initial),
            context.gradient(2, of_weight)?,
            context.gradient(3, || of_projections.sum_over(&[1, 2], false))?,
        ])
    }
}

fn decompose(saved: &SavedRecurrence, operands: &[Tensor]) -> Result<Tensor> {
    let [inputs, initial, weight, bias] = [0, 1, 2, 3].map(|position| &operands[position]);
    let hidden = weight.size(2)?;
    let parts = |x: &Tensor, count: usize| x.split(&vec![hidden; count], -1);
    let project = |h: &Tensor| h.matmul(&weight.t()?)?.add(bias.unsqueeze(1)?);
    let mut states = vec![initial.clone()];
    for input in inputs.unbind(2)? {
        let state = &states[states.len() - 1];
        states.push(match saved.cell {
            Cell::Gru => {
                let from_input = parts(&input, 3)?;
                let from_state = parts(&project(state)?, 3)?;
                let reset = from_input[0].add(&from_state[0])?.sigmoid()?;
                let update = from_input[1].add(&from_state[1])?.sigmoid()?;
                let new = reset.mul(&from_state[2])?.add(&from_input[2])?.tanh()?;
                state.sub(&new)?.mul(update)?.add(new)?
            }
            Cell::Lstm => {
                let h_and_c = parts(state, 2)?;
                let gates = parts(&project(&h_and_c[0])?.add(input)?, 4)?;
                let kept = gates[1].sigmoid()?.mul(&h_and_c[1])?;
                let c = kept.add(gates[0].sigmoid()?.mul(gates[2].tanh()?)?)?;
                Tensor::cat(&[gates[3].sigmoid()?.mul(c.tanh()?)?, c], -1)?
            }
        });
    }
    // A sum over nothing is 0, yet depends on its operand. So with no step, the others still get a gradient of zeros.
    let zero_from = |x: &Tensor| x.narrow(2, 0, 0)?.sum();
    let zero = zero_from(inputs)?.add(zero_from(&project(&outputs_in(initial, hidden)?)?)?)?;
    Tensor::stack(&states, 2)?.add(zero)
}
