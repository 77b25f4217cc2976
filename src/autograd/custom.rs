//! Ops from outside the crate.

use std::sync::Arc;

use crate::device::{Array, isolated};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{DTypeRule, Op, Primitive, SecondDerivative};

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
    /// What errors and observers call it.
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
        Custom(Arc::new(self)).apply(&inputs)
    }
}

/// A user's op as one of the library's own.
struct Custom<O, const N: usize>(Arc<O>);

struct SavedCall<O, const N: usize> {
    op: Arc<O>,
    inputs: [Tensor; N],
    output: Array,
}

impl<O: CustomOp<N>, const N: usize> Op for Custom<O, N> {
    fn name(&self) -> &'static str {
        O::NAME
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::UNCHECKED
    }
}

impl<O: CustomOp<N>, const N: usize> Primitive for Custom<O, N> {
    type Results = Array;
    type Saved = SavedCall<O, N>;
    const SECOND_DERIVATIVE: SecondDerivative<Self::Saved> =
        if O::HAS_SECOND_DERIVATIVE { SecondDerivative::ByRule } else { SecondDerivative::Missing };

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let inputs: [&Tensor; N] = std::array::from_fn(|position| inputs[position]);
        let output = isolated(|| self.0.forward(inputs))?.array;
        Ok((output.clone(), SavedCall { op: self.0.clone(), inputs: inputs.map(Tensor::clone), output }))
    }

    fn backward(saved: &Self::Saved, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let gradients =
            saved.op.backward(saved.inputs.each_ref(), &context.result(&saved.output), &upstream)?;
        for (number, (input, gradient)) in saved.inputs.iter().zip(&gradients).enumerate() {
            let fits = gradient.iter().all(|x| x.shape() == input.shape() && x.options() == input.options());
            ensure!(fits, O::NAME, "input {number} is {input:?}, but its gradient is {gradient:?}");
        }
        Ok(gradients.into())
    }
}
