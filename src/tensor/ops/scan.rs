//! Mamba's selective scan.

use crate::device::Array;
use crate::error::Result;
use crate::kernels::scan;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{DTypeRule, Op, Primitive, SecondDerivative, declare_op};

/// The state-space model that [`Tensor::selective_scan`] runs.
#[derive(Clone, Copy, Debug)]
pub struct ScanParameters<'a> {
    /// The size of each step: `[batch, time, channels]`.
    pub delta: &'a Tensor,
    /// Each state's rate of change, negative for a decay: `[channels, states]`.
    pub a: &'a Tensor,
    /// How the input enters the states: `[batch, time, states]`.
    pub b: &'a Tensor,
    /// How the states make the output: `[batch, time, states]`.
    pub c: &'a Tensor,
    /// How the input passes straight to the output: `[channels]`.
    pub d: &'a Tensor,
}

impl Tensor {
    /// Scans `u`, `[batch, time, channels]`, forward in time: `h ← exp(δ a) h + δ u b` and `y = Σ h c + d u`.
    /// `state` is `[batch, channels, states]`, and zeros if left out. Gives `y` and the final state.
    ///
    /// The states in between are never stored: the backward pass recomputes them.
    ///
    /// ```
    /// # use oculograd::{DType, ScanParameters, Tensor};
    /// // With no decay, the state is a running sum.
    /// let (ones, zeros) = (&Tensor::ones(&[1, 3, 1], DType::F32)?, &Tensor::zeros(&[1, 1], DType::F32)?);
    /// let parameters = ScanParameters { delta: ones, a: zeros, b: ones, c: ones, d: &zeros.squeeze(0)? };
    /// assert_eq!(ones.selective_scan(parameters, None)?.0.to_vec::<f32>()?, [1.0, 2.0, 3.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn selective_scan(&self, parameters: ScanParameters, state: Option<&Self>) -> Result<(Self, Self)> {
        let ScanParameters { delta, a, b, c, d } = parameters;
        let inputs = Vec::from_iter([self, delta, a, b, c, d].into_iter().chain(state));
        SelectiveScan {}.apply(&inputs).map(Into::into)
    }
}

declare_op! {
    /// Its inputs are `u`, the five [parameters](ScanParameters), and perhaps the first state.
    struct SelectiveScan("selective_scan", DTypeRule::FLOATS) {}
}

impl Primitive for SelectiveScan {
    /// The output, and the final state.
    type Results = [Array; 2];
    /// The inputs, with the first state.
    type Saved = [Array; 7];
    const SECOND_DERIVATIVE: SecondDerivative<Self::Saved> = SecondDerivative::Missing;

    fn forward(&self, inputs: &[&Tensor]) -> Result<([Array; 2], Self::Saved)> {
        let op = self.name();
        let [u, delta, a, b, c, d] = std::array::from_fn(|position| inputs[position]);
        let [batch, time, channels] = u.dims_for(op, "the input")?;
        let [_, states] = a.dims_for(op, "a")?;
        let initial = match inputs.get(6) {
            Some(&state) => state.clone(),
            None => Tensor::zeros(&[batch, channels, states], u.options())?,
        };
        delta.expect_shape(op, "delta", u.shape())?;
        a.expect_shape(op, "a", &[channels, states])?;
        b.expect_shape(op, "b", &[batch, time, states])?;
        c.expect_shape(op, "c", &[batch, time, states])?;
        d.expect_shape(op, "d", &[channels])?;
        initial.expect_shape(op, "the state", &[batch, channels, states])?;
        let arrays = [u, delta, a, b, c, d, &initial].map(|input| input.array.clone());
        Ok((scan::forward(arrays.each_ref())?, arrays))
    }

    fn backward(inputs: &Self::Saved, upstream: GradientList, _: &Backward) -> Result<GradientList> {
        let [u, .., initial] = inputs;
        // A result that nothing has used gets zeros.
        let gradient_of_result = |position: usize, like: &Array| {
            upstream[position].clone().map_or_else(|| Tensor::zeros(like.shape(), like.options()), Ok)
        };
        let of_output = gradient_of_result(0, u)?;
        let of_state = gradient_of_result(1, initial)?;
        let gradients = scan::backward(inputs.each_ref(), [&of_output.array, &of_state.array])?;
        Ok(gradients.into_iter().map(Tensor::constant).map(Some).collect())
    }
}
