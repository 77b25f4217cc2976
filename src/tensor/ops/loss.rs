//! Losses, each a scalar mean.

use crate::error::Result;
use crate::kernels::loss::{Loss, Target};
use crate::tensor::Tensor;
use crate::tensor::record::{computed, record_fused, when};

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
        self.loss_against("mse_loss", Loss::Squared, target)
    }

    /// The mean absolute difference from `target`, which has the same shape.
    pub fn l1_loss(&self, target: &Self) -> Result<Self> {
        self.loss_against("l1_loss", Loss::Absolute, target)
    }

    /// The mean Euclidean distance between points along the last axis. A point on its target gets gradient 0.
    pub fn distance_loss(&self, target: &Self) -> Result<Self> {
        self.loss_against("distance_loss", Loss::Distance, target)
    }

    /// The least-squares GAN loss: the mean squared difference of a critic's scores from `label`, which is
    /// 1 for real and 0 for fake.
    pub fn lsgan_loss(&self, label: f64) -> Result<Self> {
        self.expect_floats("lsgan_loss", [])?;
        let (loss, scores, target) = (Loss::Squared, self.array.clone(), Target::Constant(label));
        let result = loss.forward(&scores, &target)?;
        let rule =
            move |upstream: Self, _| Ok(computed([loss.backward(&scores, &target, &upstream.array)?]));
        record_fused("lsgan_loss", result, [self], rule, move |[x]| composed(loss, &x.sub(label)?))
    }

    /// The mean binary cross-entropy of `sigmoid(self)` against a `target` from 0 to 1 of the same shape.
    pub fn bce_with_logits(&self, target: &Self) -> Result<Self> {
        self.expect_target("bce_with_logits", target)?;
        let (x, target) = (self.widened()?, target.widened()?);
        x.softplus()?.sub(x.mul(target)?)?.mean()?.to_dtype(self.dtype())
    }

    fn expect_target(&self, op: &'static str, target: &Self) -> Result<()> {
        self.expect_floats(op, [target])?;
        target.expect_shape(op, "the target", self.shape())
    }

    fn loss_against(&self, op: &'static str, loss: Loss, target: &Self) -> Result<Self> {
        self.expect_target(op, target)?;
        let (prediction, values) = (self.array.clone(), Target::Values(target.array.clone()));
        let result = loss.forward(&prediction, &values)?;
        let rule = move |upstream: Self, [_, for_target]: [bool; 2]| {
            let gradient = Self::constant(loss.backward(&prediction, &values, &upstream.array)?);
            Ok([Some(gradient.clone()), when(for_target, || gradient.neg())?])
        };
        record_fused(op, result, [self, target], rule, move |[x, target]| composed(loss, &x.sub(target)?))
    }
}

fn composed(loss: Loss, differences: &Tensor) -> Result<Tensor> {
    let terms = match loss {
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
