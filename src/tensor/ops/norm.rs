//! The norms that treat each sample alone.

use crate::error::{Result, ensure};
use crate::kernels::row_norm::RowNorm;
use crate::tensor::record::{computed, record_fused};
use crate::tensor::{BatchNormOptions, Statistics, Tensor};

/// # Norms
///
/// ```
/// # use oculograd::{DType, Tensor};
/// let x = Tensor::from_slice(&[1f32, 7.0, 10.0, 70.0], &[1, 2, 2])?;
/// let (ones, zeros) = (Tensor::ones(&[2], DType::F32)?, Tensor::zeros(&[2], DType::F32)?);
/// let standard = Tensor::from_slice(&[-1f32, 1.0, -1.0, 1.0], &[1, 2, 2])?;
/// for y in [x.layer_norm(&ones, &zeros, 0.0)?, x.group_norm(2, &ones, &zeros, 0.0)?, x.instance_norm(None, 0.0)?] {
///     assert!(y.l1_loss(&standard)?.item()? < 1e-6);
/// }
/// assert!((x.rms_norm(&ones, 0.0)?.max()?.item()? - 1.4).abs() < 1e-6);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// `x / sqrt(mean(x²) + eps) * weight` over the last axis.
    pub fn rms_norm(&self, weight: &Self, eps: f64) -> Result<Self> {
        const OP: &str = "rms_norm";
        self.expect_floats(OP, [weight])?;
        weight.expect_shape(OP, "the weight", &[self.shape()[self.axis(OP, -1)?]])?;
        let norm = RowNorm { weight: weight.array.clone(), bias: None, eps };
        let (result, x) = (norm.forward(&self.array)?, self.array.clone());
        let rule = move |upstream: Self, _| Ok(computed(norm.backward(&x, &upstream.array, false)?.0));
        record_fused(OP, result, [self, weight], rule, move |[x, weight]| {
            scaled_rows(&x.widened()?, weight, eps)?.to_dtype(x.dtype())
        })
    }

    /// Brings the last axes, those that `weight` and `bias` have, to mean 0 and variance 1. Then scales and shifts.
    pub fn layer_norm(&self, weight: &Self, bias: &Self, eps: f64) -> Result<Self> {
        const OP: &str = "layer_norm";
        self.expect_floats(OP, [weight, bias])?;
        let fits = weight.rank() > 0 && self.shape().ends_with(weight.shape());
        ensure!(fits, OP, "shape {:?} does not end in the weight's, {:?}", self.shape(), weight.shape());
        bias.expect_shape(OP, "the bias", weight.shape())?;
        if weight.rank() == 1 {
            return self.standardized(weight, bias, eps);
        }
        let rows = self.flatten(-(weight.rank() as isize), -1)?;
        rows.standardized(&weight.flatten(0, -1)?, &bias.flatten(0, -1)?, eps)?.reshape(self.shape())
    }

    /// Brings each of `groups` runs of channels in each sample of `[batch, channels, ..]` to mean 0 and variance 1.
    /// Then scales by `weight` and shifts by `bias`, both `[channels]`.
    pub fn group_norm(&self, groups: usize, weight: &Self, bias: &Self, eps: f64) -> Result<Self> {
        const OP: &str = "group_norm";
        self.expect_floats(OP, [weight, bias])?;
        let fits = self.rank() >= 2 && groups > 0 && self.shape()[1].is_multiple_of(groups);
        ensure!(fits, OP, "{groups} groups do not divide axis 1 of shape {:?}", self.shape());
        let (x, channels) = (self.widened()?, self.shape()[1]);
        weight.expect_shape(OP, "the weight", &[channels])?;
        bias.expect_shape(OP, "the bias", &[channels])?;
        let len = self.shape()[1..].iter().product::<usize>() / groups;
        let standard =
            x.reshape(&[self.shape()[0].saturating_mul(groups), 1, len])?.instance_norm(None, eps)?;
        let by_channel = |values: &Self| values.along_channels_of(self);
        standard
            .reshape(self.shape())?
            .mul(by_channel(weight)?)?
            .add(by_channel(bias)?)?
            .to_dtype(self.dtype())
    }

    /// Brings each channel of each sample of `[batch, channels, ..]` to mean 0 and variance 1. Then scales and
    /// shifts, if there are a weight and a bias of `[channels]`.
    pub fn instance_norm(&self, affine: Option<[&Self; 2]>, eps: f64) -> Result<Self> {
        self.expect_floats("instance_norm", [])?;
        ensure!(self.rank() >= 3, "instance_norm", "shape {:?} has no axis after the channels", self.shape());
        let [weight, bias] = match affine {
            Some(given) => given.map(Self::clone),
            None => [
                Self::ones(&self.shape()[1..2], self.options())?,
                Self::zeros(&self.shape()[1..2], self.options())?,
            ],
        };
        let options = BatchNormOptions { statistics: Statistics::PerSample, eps, ..Default::default() };
        Ok(self.batch_norm(&weight, &bias, options)?.output)
    }

    /// One value for each channel, widened, in the shape that broadcasts against `x`.
    pub(super) fn along_channels_of(&self, x: &Self) -> Result<Self> {
        self.widened()?.reshape(&[vec![x.shape()[1]], vec![1; x.rank() - 2]].concat())
    }

    /// A layer norm over the last axis.
    fn standardized(&self, weight: &Self, bias: &Self, eps: f64) -> Result<Self> {
        let norm = RowNorm { weight: weight.array.clone(), bias: Some(bias.array.clone()), eps };
        let (result, x) = (norm.forward(&self.array)?, self.array.clone());
        let rule = move |upstream: Self, [.., for_bias]: [bool; 3]| {
            let ([dx, dw], db) = norm.backward(&x, &upstream.array, for_bias)?;
            Ok([Some(dx), Some(dw), db].map(|gradient| gradient.map(Self::constant)))
        };
        record_fused("layer_norm", result, [self, weight, bias], rule, move |[input, weight, bias]| {
            let x = input.widened()?;
            scaled_rows(&x.sub(x.mean_over(&[-1], true)?)?, weight, eps)?
                .add(bias.widened()?)?
                .to_dtype(input.dtype())
        })
    }
}

fn scaled_rows(x: &Tensor, weight: &Tensor, eps: f64) -> Result<Tensor> {
    x.div(x.square()?.mean_over(&[-1], true)?.add(eps)?.sqrt()?)?.mul(weight.widened()?)
}
