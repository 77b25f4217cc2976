//! Mamba's selective scan.

use crate::error::Result;
use crate::kernels::scan;
use crate::tensor::Tensor;
use crate::tensor::graph::SecondDerivative;
use crate::tensor::record::{computed, record_many};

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
        const OP: &str = "selective_scan";
        let ScanParameters { delta, a, b, c, d } = parameters;
        self.expect_floats(OP, [delta, a, b, c, d].into_iter().chain(state))?;
        let ([batch, time, channels], [_, states]) = (self.dims_for(OP, "the input")?, a.dims_for(OP, "a")?);
        let (state_shape, options) = ([batch, channels, states], self.options());
        let initial = state.map_or_else(|| Self::zeros(&state_shape, options), |state| Ok(state.clone()))?;
        delta.expect_shape(OP, "delta", self.shape())?;
        a.expect_shape(OP, "a", &[channels, states])?;
        b.expect_shape(OP, "b", &[batch, time, states])?;
        c.expect_shape(OP, "c", &[batch, time, states])?;
        d.expect_shape(OP, "d", &[channels])?;
        initial.expect_shape(OP, "the state", &state_shape)?;

        let operands = [self, delta, a, b, c, d, &initial];
        let saved = operands.map(|operand| operand.array.clone());
        let results = scan::forward(saved.each_ref())?;
        let mut results = record_many(
            OP,
            results.into(),
            &operands.map(Some),
            SecondDerivative::Missing,
            move |upstream, _, _| {
                let or_zeros = |result: usize, shape| {
                    upstream[result].clone().map_or_else(|| Self::zeros(shape, options), Ok)
                };
                let (dy, d_last) = (or_zeros(0, saved[0].shape())?, or_zeros(1, &state_shape)?);
                Ok(computed(scan::backward(saved.each_ref(), [&dy.array, &d_last.array])?).into())
            },
        )?;
        Ok((results.remove(0), results.remove(0)))
    }
}
