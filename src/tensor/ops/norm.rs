//! The norms that treat each sample alone.

use crate::device::Array;
use crate::error::{Result, ensure};
use crate::kernels::row_norm::RowNorm;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, SecondDerivative, declare_op};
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
        RmsNorm { eps }.apply(&[self, weight])
    }

    /// Brings the last axes, those that `weight` and `bias` have, to mean 0 and variance 1. Then scales and shifts.
    pub fn layer_norm(&self, weight: &Self, bias: &Self, eps: f64) -> Result<Self> {
        LayerNorm { eps }.apply(&[self, weight, bias])
    }

    /// Brings each of `groups` runs of channels in each sample of `[batch, channels, ..]` to mean 0 and variance 1.
    /// Then scales by `weight` and shifts by `bias`, both `[channels]`.
    pub fn group_norm(&self, groups: usize, weight: &Self, bias: &Self, eps: f64) -> Result<Self> {
        GroupNorm { groups, eps }.apply(&[self, weight, bias])
    }

    /// Brings each channel of each sample of `[batch, channels, ..]` to mean 0 and variance 1. Then scales and
    /// shifts, if there are a weight and a bias of `[channels]`.
    pub fn instance_norm(&self, affine: Option<[&Self; 2]>, eps: f64) -> Result<Self> {
        match affine {
            Some([weight, bias]) => InstanceNorm { eps }.apply(&[self, weight, bias]),
            None => InstanceNorm { eps }.apply(&[self]),
        }
    }

    /// One value for each channel, in the shape that broadcasts against `x`.
    pub(super) fn along_channels_of(&self, x: &Self) -> Result<Self> {
        self.reshape(&[vec![x.shape()[1]], vec![1; x.rank() - 2]].concat())
    }
}

declare_op! {
    struct RmsNorm("rms_norm", DTypeRule::FLOATS) { eps: f64 }
    struct LayerNorm("layer_norm", DTypeRule::FLOATS) { eps: f64 }
    struct GroupNorm("group_norm", DTypeRule::FLOATS.widening()) { groups: usize, eps: f64 }
    struct InstanceNorm("instance_norm", DTypeRule::FLOATS) { eps: f64 }
    /// The fused kernel over the last axis. With `x` and a weight it is an RMS norm, and with a bias too a layer norm.
    struct NormalizeRows("row_norm", DTypeRule::FLOATS) { eps: f64 }
}

impl Composite for RmsNorm {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let [x, weight] = [inputs[0], inputs[1]];
        weight.expect_shape(self.name(), "the weight", &[x.shape()[x.axis(self.name(), -1)?]])?;
        NormalizeRows { eps: self.eps }.apply(inputs)
    }
}

impl Composite for LayerNorm {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let [x, weight, bias] = [inputs[0], inputs[1], inputs[2]];
        let fits = weight.rank() > 0 && x.shape().ends_with(weight.shape());
        ensure!(
            fits,
            self.name(),
            "shape {:?} does not end in the weight's, {:?}",
            x.shape(),
            weight.shape()
        );
        bias.expect_shape(self.name(), "the bias", weight.shape())?;
        let normalize = NormalizeRows { eps: self.eps };
        if weight.rank() == 1 {
            return normalize.apply(inputs);
        }
        let rows = x.flatten(-(weight.rank() as isize), -1)?;
        normalize.apply(&[&rows, &weight.flatten(0, -1)?, &bias.flatten(0, -1)?])?.reshape(x.shape())
    }
}

impl Composite for GroupNorm {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let op = self.name();
        let [x, weight, bias] = [inputs[0], inputs[1], inputs[2]];
        let Self { groups, eps } = *self;
        let shape = x.shape();
        let fits = shape.len() >= 2 && groups > 0 && shape[1].is_multiple_of(groups);
        ensure!(fits, op, "{groups} groups do not divide axis 1 of shape {shape:?}");
        weight.expect_shape(op, "the weight", &shape[1..2])?;
        bias.expect_shape(op, "the bias", &shape[1..2])?;
        let group_len = shape[1..].iter().product::<usize>() / groups;
        let standardized = if group_len == 1 {
            // A single value is its own mean. Instance norm would refuse it, as PyTorch's does.
            x.sub(x)?
        } else {
            let by_group = x.reshape(&[shape[0].saturating_mul(groups), 1, group_len])?;
            by_group.instance_norm(None, eps)?.reshape(shape)?
        };
        standardized.mul(weight.along_channels_of(x)?)?.add(bias.along_channels_of(x)?)
    }
}

impl Composite for InstanceNorm {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        ensure!(x.rank() >= 3, self.name(), "shape {:?} has no axis after the channels", x.shape());
        let channels = &x.shape()[1..2];
        let [weight, bias] = match *inputs {
            [_, weight, bias] => [weight.clone(), bias.clone()],
            _ => [Tensor::ones(channels, x.options())?, Tensor::zeros(channels, x.options())?],
        };
        let options =
            BatchNormOptions { statistics: Statistics::PerSample, eps: self.eps, ..Default::default() };
        Ok(x.batch_norm(&weight, &bias, options)?.output)
    }
}

impl Primitive for NormalizeRows {
    type Results = Array;
    /// With `x`.
    type Saved = (RowNorm, Array);
    const SECOND_DERIVATIVE: SecondDerivative<Self::Saved> = SecondDerivative::ByDecomposition(decompose);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0].array.clone();
        let bias = inputs.get(2).map(|bias| bias.array.clone());
        let norm = RowNorm { weight: inputs[1].array.clone(), bias, eps: self.eps };
        Ok((norm.forward(&x)?, (norm, x)))
    }

    fn backward((norm, x): &Self::Saved, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let ([of_x, of_weight], of_bias) = norm.backward(x, &upstream.array, context.wants(2))?;
        Ok([Some(of_x), Some(of_weight), of_bias].map(|gradient| gradient.map(Tensor::constant)).into())
    }
}

fn decompose((norm, _): &(RowNorm, Array), inputs: &[Tensor]) -> Result<Tensor> {
    let bias = inputs.get(2);
    let mut x = inputs[0].widened()?;
    if bias.is_some() {
        x = x.sub(x.mean_over(&[-1], true)?)?;
    }
    let root_mean_square = x.square()?.mean_over(&[-1], true)?.add(norm.eps)?.sqrt()?;
    let mut y = x.div(root_mean_square)?.mul(inputs[1].widened()?)?;
    if let Some(bias) = bias {
        y = y.add(bias.widened()?)?;
    }
    y.converted(inputs[0].dtype())
}
