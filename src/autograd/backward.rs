//! Asking a tensor for its gradients.

use super::Gradients;
use super::pass::{gradients_at, walk};
use crate::error::{Error, Result, ensure};
use crate::tensor::graph::Edge;
use crate::tensor::modes::with_recording;
use crate::tensor::{Tensor, no_grad};

/// # Gradients
impl Tensor {
    /// The gradients of this tensor, which has one element. What the graph saved is freed on the way, so each
    /// graph serves once.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let x = Tensor::from_slice(&[1f32, 2.0], &[2])?.with_grad()?;
    /// let gradients = x.square()?.sum()?.backward()?;
    /// assert_eq!(gradients.get(&x).unwrap().to_vec::<f32>()?, [2.0, 4.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn backward(&self) -> Result<Gradients> {
        self.backward_with(&self.unit_gradient("backward", "see backward_with")?)
    }

    /// The gradients of `(self * upstream).sum()`, for an `upstream` of this tensor's shape.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let x = Tensor::from_slice(&[1f32, 2.0], &[2])?.with_grad()?;
    /// let gradients = x.square()?.backward_with(&Tensor::from_slice(&[0f32, 10.0], &[2])?)?;
    /// assert_eq!(gradients.get(&x).unwrap().to_vec::<f32>()?, [0.0, 40.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn backward_with(&self, upstream: &Self) -> Result<Gradients> {
        let fits = upstream.shape() == self.shape() && upstream.options() == self.options();
        ensure!(fits, "backward", "the upstream gradient {upstream:?} does not fit {self:?}");
        let root = self.expect_edge("backward", "the tensor")?;
        let mut found = Gradients::default();
        no_grad(|| {
            walk(root, upstream.detach(), &|_, _| true, &mut |node, gradients| {
                if let Some(gradient) = gradients[0].as_ref().filter(|_| node.retains_gradient()) {
                    found.by_variable.insert(node.id, gradient.detach());
                }
            })
        })?;
        Ok(found)
    }

    /// The gradients of this tensor, which has one element, with respect to `inputs`: variables, or anything
    /// computed from them on the way here. The results are part of the graph, and the graph is not used up, so
    /// they can be differentiated again. This is PyTorch's `autograd.grad(.., create_graph=True)`.
    ///
    /// Every op has second derivatives but [`selective_scan`](Self::selective_scan), which gives an error here. So does
    /// an input that this tensor does not depend on.
    ///
    /// ```
    /// use oculograd::nn::{Linear, Module};
    /// use oculograd::{DType, Rng, Tensor};
    ///
    /// // A gradient penalty, which pulls the length of a critic's slope towards 1.
    /// let rng = &mut Rng::new(0);
    /// let (critic, x) = (Linear::new(4, 1, rng)?, Tensor::randn(&[8, 4], DType::F32, rng)?.with_grad()?);
    /// let [slope] = critic.forward(&x)?.tanh()?.sum()?.grad([&x])?;
    /// let penalty = slope.square()?.sum_over(&[1], false)?.sqrt()?.sub(1.0)?.square()?.mean()?;
    /// assert!(penalty.backward()?.get(&critic.weight.tensor()).is_some());
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn grad<const N: usize>(&self, inputs: [&Self; N]) -> Result<[Self; N]> {
        let root = self.expect_edge("grad", "the tensor")?;
        let upstream = self.unit_gradient("grad", "sum it first")?;
        let targets =
            inputs.iter().map(|input| input.expect_edge("grad", "an input")).collect::<Result<Vec<_>>>()?;
        // Nothing that is older than all the inputs depends on one.
        let first = targets.iter().map(|target| target.node.id).min().unwrap_or(u64::MAX);
        let mut found = with_recording(true, || gradients_at(&targets, root, upstream, first))?;
        if let Some(number) = found.iter().position(Option::is_none) {
            return Err(Error::invalid(
                "grad",
                format_args!("the tensor does not depend on input {number}, {:?}", inputs[number]),
            ));
        }
        Ok(std::array::from_fn(|input| found[input].take().expect("checked above")))
    }

    /// The gradient of a scalar with respect to itself.
    fn unit_gradient(&self, op: &'static str, advice: &str) -> Result<Self> {
        ensure!(self.numel() == 1, op, "shape {:?} is not one element; {advice}", self.shape());
        Self::ones(self.shape(), self.options())
    }

    fn expect_edge(&self, op: &'static str, name: &str) -> Result<&Edge> {
        let constant = || {
            Error::invalid(
                op,
                format_args!("{name} depends on no variable: it lacks with_grad, or was made under no_grad"),
            )
        };
        self.edge.as_ref().ok_or_else(constant)
    }
}
