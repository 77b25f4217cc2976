//! Batch normalisation.

use crate::device::Array;
use crate::error::{Result, ensure};
use crate::kernels::batch_norm::{self, BatchNorm};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, SecondDerivative, attributes};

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
    /// Constants of shape `[channels]`, such as running statistics. For a half-precision input they may be `f32`.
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
        let results = match options.statistics {
            Statistics::Given { mean, variance } => {
                BatchNormOp(options).apply(&[self, weight, bias, mean, variance])
            }
            Statistics::Batch | Statistics::PerSample => BatchNormOp(options).apply(&[self, weight, bias]),
        };
        results.map(|[output, mean, variance]| Normalized { output, mean, variance })
    }
}

impl Activation {
    /// What it multiplies negative values by.
    fn slope(self) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Relu => 0.0,
            Self::LeakyRelu(slope) => slope,
        }
    }
}

/// Its inputs are `x`, the weight, the bias, and the mean and the variance if they are given.
struct BatchNormOp<'a>(BatchNormOptions<'a>);

impl Op for BatchNormOp<'_> {
    fn name(&self) -> &'static str {
        "batch_norm"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS.with_statistics_from(3)
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        let BatchNormOptions { statistics, eps, activation, avg_pool } = &self.0;
        let statistics = match statistics {
            Statistics::Batch => "Batch",
            Statistics::PerSample => "PerSample",
            Statistics::Given { .. } => "Given",
        };
        attributes(&[
            ("statistics", &statistics),
            ("eps", eps),
            ("slope", &activation.slope()),
            ("avg_pool", avg_pool),
        ])
    }
}

impl Composite for BatchNormOp<'_> {
    /// The output, the mean and the variance.
    type Results = [Tensor; 3];

    fn compose(&self, inputs: &[&Tensor]) -> Result<[Tensor; 3]> {
        let op = self.name();
        let [x, weight, bias] = [inputs[0], inputs[1], inputs[2]];
        let shape = x.shape();
        ensure!(shape.len() >= 2, op, "the input needs a batch and a channel axis, got shape {shape:?}");
        weight.expect_shape(op, "the weight", &shape[1..2])?;
        bias.expect_shape(op, "the bias", &shape[1..2])?;
        let pool = self.0.avg_pool;
        let holds_a_window = pool > 1 && shape.len() == 4 && shape[2..].iter().all(|&len| len >= pool);
        ensure!(
            pool == 1 || holds_a_window,
            op,
            "shape {shape:?} is not images that hold a window of {pool}"
        );

        // Arranged once here, not once by each kernel.
        let x = x.channels_last()?;
        let [mean, variance] = self.statistics(&x)?;
        let norm = BatchNorm {
            mean: mean.clone(),
            variance: variance.clone(),
            weight: weight.array.clone(),
            bias: bias.array.clone(),
            eps: self.0.eps,
            slope: self.0.activation.slope(),
            pool,
            uses_batch_statistics: !matches!(self.0.statistics, Statistics::Given { .. }),
        };
        let output = Normalize(norm).apply(&[&x, weight, bias])?;
        Ok([output, Tensor::constant(mean), Tensor::constant(variance)])
    }
}

impl BatchNormOp<'_> {
    /// The mean and the variance, as in [`Normalized`].
    fn statistics(&self, x: &Tensor) -> Result<[Array; 2]> {
        let op = self.name();
        let [batch, channels] = [x.shape()[0], x.shape()[1]];
        let groups = match self.0.statistics {
            Statistics::Batch => 1,
            Statistics::PerSample => batch,
            Statistics::Given { mean, variance } => {
                mean.expect_shape(op, "the mean", &[channels])?;
                variance.expect_shape(op, "the variance", &[channels])?;
                let are_constant = !mean.requires_grad() && !variance.requires_grad();
                ensure!(are_constant, op, "given statistics get no gradient; detach them");
                return Ok([mean.widened()?.unsqueeze(0)?.array, variance.widened()?.unsqueeze(0)?.array]);
            }
        };
        let has_single_values = x.numel() > 0 && x.numel() == groups * channels;
        ensure!(
            !has_single_values,
            op,
            "statistics need more than one value per channel, got shape {:?}",
            x.shape()
        );
        batch_norm::moments(&x.array, groups)
    }
}

/// The fused kernel, once the statistics are known. Its inputs are `x`, the weight and the bias.
struct Normalize(BatchNorm);

impl Op for Normalize {
    fn name(&self) -> &'static str {
        "batch_norm"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }
}

impl Primitive for Normalize {
    type Results = Array;
    /// With `x`.
    type Saved = (BatchNorm, Array);
    const SECOND_DERIVATIVE: SecondDerivative<Self::Saved> = SecondDerivative::ByDecomposition(decompose);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = &inputs[0].array;
        Ok((self.0.forward(x)?, (self.0.clone(), x.clone())))
    }

    fn backward((norm, x): &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(norm.backward(x, &upstream.array)?.into_iter().map(Tensor::constant).map(Some).collect())
    }
}

fn decompose((norm, _): &(BatchNorm, Array), inputs: &[Tensor]) -> Result<Tensor> {
    let [input, weight, bias] = [&inputs[0], &inputs[1], &inputs[2]];
    let x = input.widened()?;
    let by_channel = |values: &Tensor| values.widened()?.along_channels_of(&x);
    let (centred, variance) = if norm.uses_batch_statistics {
        let batch_axis = (norm.mean.shape()[0] == 1).then_some(0);
        let axes = Vec::from_iter(batch_axis.into_iter().chain(2..x.rank() as isize));
        // An empty batch gets a mean of 0, since NaN would reach the weight's gradient.
        let count = (x.numel() / norm.mean.numel().max(1)).max(1);
        let centred = x.sub(x.sum_over(&axes, true)?.div(count)?)?;
        let variance = centred.square()?.sum_over(&axes, true)?.div(count)?;
        (centred, variance)
    } else {
        let given = |values: &Array| by_channel(&Tensor::constant(values.clone()));
        (x.sub(given(&norm.mean)?)?, given(&norm.variance)?)
    };
    let scale = by_channel(weight)?.div(variance.add(norm.eps)?.sqrt()?)?;
    let activated = centred.mul(scale)?.add(by_channel(bias)?)?.leaky_relu(norm.slope)?;
    let pooled = if norm.pool > 1 { activated.avg_pool2d(norm.pool)? } else { activated };
    pooled.converted(input.dtype())
}
