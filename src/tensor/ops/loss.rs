//! Losses, each a scalar mean.

use crate::error::Result;
use crate::kernels::loss::{Loss, Target};
use crate::tensor::Tensor;
use crate::tensor::graph::{record, when};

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
        self.loss("lsgan_loss", Loss::Squared, Target::Constant(label), None)
    }

    fn loss_against(&self, op: &'static str, loss: Loss, target: &Self) -> Result<Self> {
        self.expect_floats(op, [target])?;
        target.expect_shape(op, "the target", self.shape())?;
        self.loss(op, loss, Target::Values(target.array.clone()), Some(target))
    }

    fn loss(&self, op: &'static str, loss: Loss, target: Target, source: Option<&Self>) -> Result<Self> {
        let prediction = self.array.clone();
        let result = loss.forward(&prediction, &target)?;
        Ok(record(op, result, [Some(self), source], move |upstream, [_, for_target]| {
            let gradient = Self::constant(loss.backward(&prediction, &target, &upstream.array)?);
            Ok([Some(gradient.clone()), when(for_target, || gradient.neg())?])
        }))
    }
}
