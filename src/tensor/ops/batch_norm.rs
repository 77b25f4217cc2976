//! Batch normalisation.

use crate::device::Array;
use crate::error::{Result, ensure};
use crate::kernels::batch_norm::{self, BatchNorm};
use crate::tensor::Tensor;
use crate::tensor::record::{computed, record_fused};

/// An activation that a norm applies in the same pass over memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activation {
    /// None.
    #[default]
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// `x`, times this slope where it is negative.
    LeakyRelu(f64),
}

/// Where a batch norm gets each channel's mean and variance.
#[derive(Clone, Copy, Debug, Default)]
pub enum Statistics<'a> {
    /// From the whole batch.
    #[default]
    Batch,
    /// From each sample alone, so that its result does not depend on the rest of the batch.
    PerSample,
    /// Constants of shape `[channels]`, such as running statistics.
    Given {
        /// The mean.
        mean: &'a Tensor,
        /// The variance.
        variance: &'a Tensor,
    },
}

/// The settings of [`Tensor::batch_norm`].
#[derive(Clone, Copy, Debug)]
pub struct BatchNormOptions<'a> {
    /// Where the mean and variance come from.
    pub statistics: Statistics<'a>,
    /// Added to the variance; 1e-5 by default.
    pub eps: f64,
    /// Applied to the result.
    pub activation: Activation,
    /// Above 1, images are then averaged over windows of this side, as by [`Tensor::avg_pool2d`] but without the
    /// full-size result in between; 1 by default.
    pub avg_pool: usize,
}

impl Default for BatchNormOptions<'_> {
    fn default() -> Self {
        Self { statistics: Statistics::Batch, eps: 1e-5, activation: Activation::Identity, avg_pool: 1 }
    }
}

/// The result of [`Tensor::batch_norm`], with the statistics that it used. Those are constants of
/// `[batch, channels]` for [`Statistics::PerSample`], else of `[1, channels]`, and at least `f32`.
#[derive(Clone, Debug)]
pub struct Normalized {
    /// Of the input's shape, unless pooled.
    pub output: Tensor,
    /// The mean.
    pub mean: Tensor,
    /// The biased variance.
    pub variance: Tensor,
}

impl Tensor {
    /// Brings each channel of `[batch, channels, ..]` to mean 0 and variance 1, then scales it by `weight` and
    /// shifts it by `bias`, both `[channels]`.
    ///
    /// ```
    /// # use oculograd::{Activation, BatchNormOptions, DType, Statistics, Tensor};
    /// let x = Tensor::from_slice(&[1f32, 5.0], &[2, 1])?;
    /// let (ones, zeros) = (Tensor::ones(&[1], DType::F32)?, Tensor::zeros(&[1], DType::F32)?);
    /// let options = BatchNormOptions { eps: 0.0, activation: Activation::Relu, ..Default::default() };
    /// let normalized = x.batch_norm(&ones, &zeros, options)?;
    /// assert_eq!((normalized.output.to_vec::<f32>()?, normalized.mean.item()?), (vec![0.0, 1.0], 3.0));
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn batch_norm(&self, weight: &Self, bias: &Self, options: BatchNormOptions) -> Result<Normalized> {
        const OP: &str = "batch_norm";
        self.expect_floats(OP, [weight, bias])?;
        ensure!(
            self.rank() >= 2,
            OP,
            "the input needs a batch and a channel axis, got shape {:?}",
            self.shape()
        );
        let (batch, channels) = (self.shape()[0], self.shape()[1]);
        weight.expect_shape(OP, "the weight", &[channels])?;
        bias.expect_shape(OP, "the bias", &[channels])?;
        let pool = options.avg_pool;
        let poolable =
            pool == 1 || (pool > 1 && self.rank() == 4 && self.shape()[2..].iter().all(|&len| len >= pool));
        ensure!(poolable, OP, "shape {:?} is not images that hold a window of {pool}", self.shape());
        // Arranged once here, not once by each kernel.
        let x = self.channels_last()?;
        let own_moments = |groups: usize| {
            let single = self.numel() > 0 && self.numel() == groups * channels;
            ensure!(
                !single,
                OP,
                "statistics need more than one value per channel, got shape {:?}",
                self.shape()
            );
            batch_norm::moments(&x.array, groups)
        };
        let [mean, variance] = match options.statistics {
            Statistics::Batch => own_moments(1)?,
            Statistics::PerSample => own_moments(batch)?,
            Statistics::Given { mean, variance } => {
                self.expect_alike(OP, [mean, variance])?;
                mean.expect_shape(OP, "the mean", &[channels])?;
                variance.expect_shape(OP, "the variance", &[channels])?;
                let constant = !mean.requires_grad() && !variance.requires_grad();
                ensure!(constant, OP, "given statistics get no gradient; detach them");
                let row = |x: &Self| x.to_dtype(x.dtype().widened())?.unsqueeze(0);
                [row(mean)?.array, row(variance)?.array]
            }
        };
        let norm = BatchNorm {
            mean: mean.clone(),
            variance: variance.clone(),
            weight: weight.array.clone(),
            bias: bias.array.clone(),
            eps: options.eps,
            slope: match options.activation {
                Activation::Identity => 1.0,
                Activation::Relu => 0.0,
                Activation::LeakyRelu(slope) => slope,
            },
            pool,
            own_statistics: !matches!(options.statistics, Statistics::Given { .. }),
        };
        let (result, saved) = (norm.forward(&x.array)?, x.array.clone());
        let twin = norm.clone();
        let rule = move |upstream: Self, _| norm.backward(&saved, &upstream.array).map(computed);
        let output =
            record_fused(OP, result, [&x, weight, bias], rule, move |operands| composed(&twin, operands))?;
        Ok(Normalized { output, mean: Self::constant(mean), variance: Self::constant(variance) })
    }
}

fn composed(norm: &BatchNorm, [input, weight, bias]: &[Tensor; 3]) -> Result<Tensor> {
    let x = input.widened()?;
    let by_channel = |values: &Tensor| values.along_channels_of(&x);
    let (centred, variance) = if norm.own_statistics {
        let whole_batch = (norm.mean.shape()[0] == 1).then_some(0);
        let axes = Vec::from_iter(whole_batch.into_iter().chain(2..x.rank() as isize));
        // An empty batch gets a mean of 0, since NaN would reach the weight's gradient.
        let count = (x.numel() / norm.mean.numel().max(1)).max(1) as f64;
        let centred = x.sub(x.sum_over(&axes, true)?.div(count)?)?;
        let variance = centred.square()?.sum_over(&axes, true)?.div(count)?;
        (centred, variance)
    } else {
        let given = |values: &Array| by_channel(&Tensor::constant(values.clone()));
        (x.sub(given(&norm.mean)?)?, given(&norm.variance)?)
    };
    let scale = by_channel(weight)?.div(variance.add(norm.eps)?.sqrt()?)?;
    let y = centred.mul(scale)?.add(by_channel(bias)?)?.leaky_relu(norm.slope)?;
    if norm.pool > 1 { y.avg_pool2d(norm.pool)? } else { y }.to_dtype(input.dtype())
}
