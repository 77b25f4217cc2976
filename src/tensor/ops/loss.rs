//! Losses, each a scalar mean.

use crate::device::Array;
use crate::error::Result;
use crate::kernels::loss::{Loss, Target};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{
    Attribute, Composite, DTypeRule, Op, Primitive, SecondDerivative, attributes, declare_op,
};

/// # Losses
///
/// ```
/// # use oculograd::{DType, Tensor};
/// let (x, zeros) = (Tensor::from_slice(&[3f32, -4.0], &[2])?, Tensor::zeros(&[2], DType::F32)?);
/// assert_eq!((x.mse_loss(&zeros)?.item()?, x.l1_loss(&zeros)?.item()?), (12.5, 3.5));
/// assert_eq!((x.distance_loss(&zeros)?.item()?, zeros.lsgan_loss(1.0)?.item()?), (5.0, 1.0));
/// assert!((zeros.bce_with_logits(&zeros)?.item()? - 2f64.ln()).abs() < 1e-6);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The mean squared difference from `target`, which has the same shape.
    pub fn mse_loss(&self, target: &Self) -> Result<Self> {
        MeanLoss { name: "mse_loss", loss: Loss::Squared, label: None }.apply(&[self, target])
    }

    /// The mean absolute difference from `target`, which has the same shape.
    pub fn l1_loss(&self, target: &Self) -> Result<Self> {
        MeanLoss { name: "l1_loss", loss: Loss::Absolute, label: None }.apply(&[self, target])
    }

    /// The mean Euclidean distance between points along the last axis. A point on its target gets gradient 0.
    pub fn distance_loss(&self, target: &Self) -> Result<Self> {
        MeanLoss { name: "distance_loss", loss: Loss::Distance, label: None }.apply(&[self, target])
    }

    /// The least-squares GAN loss: the mean squared difference of a critic's scores from `label`, which is
    /// 1 for real and 0 for fake.
    pub fn lsgan_loss(&self, label: f64) -> Result<Self> {
        MeanLoss { name: "lsgan_loss", loss: Loss::Squared, label: Some(label) }.apply(&[self])
    }

    /// The mean binary cross-entropy of `sigmoid(self)` against a `target` from 0 to 1 of the same shape.
    pub fn bce_with_logits(&self, target: &Self) -> Result<Self> {
        BceWithLogits {}.apply(&[self, target])
    }
}

/// A loss of the difference between a prediction and its target.
struct MeanLoss {
    name: &'static str,
    loss: Loss,
    /// The target of every element, unless the target is a second input.
    label: Option<f64>,
}

impl Op for MeanLoss {
    fn name(&self) -> &'static str {
        self.name
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("label", &self.label)])
    }
}

struct SavedLoss {
    loss: Loss,
    prediction: Array,
    target: Target,
}

impl Primitive for MeanLoss {
    type Results = Array;
    type Saved = SavedLoss;
    const SECOND_DERIVATIVE: SecondDerivative<SavedLoss> = SecondDerivative::ByDecomposition(decompose);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, SavedLoss)> {
        let prediction = inputs[0].array.clone();
        let target = match self.label {
            Some(label) => Target::Constant(label),
            None => {
                inputs[1].expect_shape(self.name, "the target", prediction.shape())?;
                Target::Values(inputs[1].array.clone())
            }
        };
        Ok((self.loss.forward(&prediction, &target)?, SavedLoss { loss: self.loss, prediction, target }))
    }

    fn backward(saved: &SavedLoss, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let gradient =
            Tensor::constant(saved.loss.backward(&saved.prediction, &saved.target, &upstream.array)?);
        let of_target = context.gradient(1, || gradient.neg())?;
        Ok(vec![Some(gradient), of_target])
    }
}

fn decompose(saved: &SavedLoss, inputs: &[Tensor]) -> Result<Tensor> {
    let differences = match saved.target {
        Target::Constant(label) => inputs[0].sub(label)?,
        Target::Values(_) => inputs[0].sub(&inputs[1])?,
    };
    let terms = match saved.loss {
        Loss::Squared => differences.square()?,
        Loss::Distance if differences.rank() > 0 => {
            let squares = differences.square()?.sum_over(&[-1], false)?;
            // The root's slope at 0 is infinite.
            let on_target = squares.eq(0.0)?;
            squares.masked_fill(&on_target, 1.0)?.sqrt()?.masked_fill(&on_target, 0.0)?
        }
        Loss::Absolute | Loss::Distance => differences.abs()?,
    };
    terms.mean()
}

declare_op! {
    struct BceWithLogits("bce_with_logits", DTypeRule::FLOATS.widening()) {}
}

impl Composite for BceWithLogits {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let [logits, target] = [inputs[0], inputs[1]];
        target.expect_shape(self.name(), "the target", logits.shape())?;
        logits.softplus()?.sub(logits.mul(target)?)?.mean()
    }
}
