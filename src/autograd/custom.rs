//! Ops from outside the crate.

use crate::error::{Result, ensure};
use crate::tensor::graph::SecondDerivative;
use crate::tensor::record::{record_one, result_of};
use crate::tensor::{Tensor, nan, no_grad};

/// An op of `N` inputs with a gradient of your own. Both halves may use tensor ops, plain Rust through
/// [`Tensor::to_vec`], or a `CudaKernel`; `examples/custom_op` has the last two.
/// [`check_gradients`](crate::check_gradients) tells whether they agree.
///
/// ```
/// use oculograd::{CustomOp, DType, Result, Tensor};
///
/// /// The sign, with the gradient of the identity: a straight-through estimator.
/// struct Binarize;
///
/// impl CustomOp<1> for Binarize {
///     const NAME: &str = "binarize";
///
///     fn forward(&self, [x]: [&Tensor; 1]) -> Result<Tensor> {
///         x.sign()
///     }
///
///     fn backward(&self, _: [&Tensor; 1], _: &Tensor, upstream: &Tensor) -> Result<[Option<Tensor>; 1]> {
///         Ok([Some(upstream.clone())])
///     }
/// }
///
/// let x = Tensor::full(&[], -0.3, DType::F32)?.with_grad()?;
/// let y = Binarize.apply([&x])?;
/// assert_eq!((y.item()?, y.backward()?.get(&x).unwrap().item()?), (-1.0, 1.0));
/// # Ok::<(), oculograd::Error>(())
/// ```
pub trait CustomOp<const N: usize>: Sized + Send + Sync + 'static {
    /// What errors call it.
    const NAME: &'static str;

    /// Set it if [`backward`](Self::backward) computes everything from its arguments by ops that have gradients.
    /// Otherwise [`Tensor::grad`] refuses the op.
    const HAS_SECOND_DERIVATIVE: bool = false;

    /// The result. No graph is recorded in here.
    fn forward(&self, inputs: [&Tensor; N]) -> Result<Tensor>;

    /// The gradient of each input, from that of the `output`. An input that does not
    /// [require](Tensor::requires_grad) one may get `None`.
    fn backward(
        &self,
        inputs: [&Tensor; N],
        output: &Tensor,
        upstream: &Tensor,
    ) -> Result<[Option<Tensor>; N]>;

    /// Runs the op, and records it in the graph.
    fn apply(self, inputs: [&Tensor; N]) -> Result<Tensor> {
        let result = no_grad(|| nan::with_detection(false, || self.forward(inputs)))?.array;
        if !result.dtype().is_float() {
            return Ok(Tensor::constant(result));
        }
        let (saved, output) = (inputs.map(Tensor::clone), result.clone());
        let second =
            || if Self::HAS_SECOND_DERIVATIVE { SecondDerivative::ByRule } else { SecondDerivative::Missing };
        record_one(Self::NAME, result, inputs.map(Some), second, move |upstream, _, node| {
            let gradients = self.backward(saved.each_ref(), &result_of(node, &output), &upstream)?;
            for (number, (input, gradient)) in saved.iter().zip(&gradients).enumerate() {
                let fits =
                    gradient.iter().all(|x| (x.shape(), x.options()) == (input.shape(), input.options()));
                ensure!(fits, Self::NAME, "input {number} is {input:?}, but its gradient is {gradient:?}");
            }
            Ok(gradients)
        })
    }
}
