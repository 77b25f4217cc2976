use super::{Mode, Param};
use crate::device::DType;
use crate::error::Result;
use crate::tensor::{Activation, BatchNormOptions, Normalized, Statistics, Tensor};

/// The settings of a [`BatchNorm`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BatchNormConfig {
    /// Added to the variance; 1e-5 by default.
    pub eps: f64,
    /// The share of each new batch in the running statistics; 0.1 by default.
    pub momentum: f64,
    /// Applied in the same pass; none by default.
    pub activation: Activation,
    /// Whether each sample is normalised by its own statistics, in evaluation too; off by default.
    pub per_sample: bool,
}

impl Default for BatchNormConfig {
    fn default() -> Self {
        Self { eps: 1e-5, momentum: 0.1, activation: Activation::Identity, per_sample: false }
    }
}

/// Batch normalisation of `[batch, channels, ..]`: PyTorch's `BatchNorm1d`, `2d` and `3d` in one.
#[derive(Debug)]
pub struct BatchNorm {
    /// The scale.
    pub weight: Param,
    /// The shift.
    pub bias: Param,
    /// A buffer: the moving average of the mean.
    pub running_mean: Param,
    /// A buffer: the moving average of the unbiased variance.
    pub running_var: Param,
    /// A buffer: the batches seen in training.
    pub num_batches_tracked: Param,
    config: BatchNormConfig,
}

crate::module!(BatchNorm { weight, bias, running_mean, running_var, num_batches_tracked });

impl BatchNorm {
    /// A layer with scale 1 and shift 0.
    pub fn new(channels: usize, config: BatchNormConfig) -> Result<Self> {
        let filled = |value| Tensor::full(&[channels], value, DType::F32);
        Ok(Self {
            weight: Param::new(filled(1.0)?)?,
            bias: Param::new(filled(0.0)?)?,
            running_mean: Param::buffer(filled(0.0)?),
            running_var: Param::buffer(filled(1.0)?),
            num_batches_tracked: Param::buffer(Tensor::zeros(&[], DType::I64)?),
            config,
        })
    }

    /// Normalises `x`, and in training updates the running statistics.
    pub fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        let BatchNormConfig { eps, activation, per_sample, .. } = self.config;
        let (mean, variance) = (&self.running_mean.tensor(), &self.running_var.tensor());
        let statistics = match mode {
            _ if per_sample => Statistics::PerSample,
            Mode::Train(_) => Statistics::Batch,
            Mode::Eval => Statistics::Given { mean, variance },
        };
        let options = BatchNormOptions { statistics, eps, activation };
        let normalized = x.batch_norm(&self.weight.tensor(), &self.bias.tensor(), options)?;
        if mode.is_training() {
            self.track(&normalized)?;
        }
        Ok(normalized.output)
    }

    fn track(&self, Normalized { output, mean, variance }: &Normalized) -> Result<()> {
        if output.numel() > 0 {
            let (momentum, count) = (self.config.momentum, (output.numel() / mean.numel()) as f64);
            let share = momentum / mean.shape()[0] as f64;
            for (running, new, factor) in
                [(&self.running_mean, mean, 1.0), (&self.running_var, variance, count / (count - 1.0))]
            {
                let old = running.tensor().to_dtype(new.dtype())?;
                running
                    .set(&old.mul(1.0 - momentum)?.add(new.sum_over(&[0], false)?.mul(share * factor)?)?)?;
            }
        }
        self.num_batches_tracked.set(&self.num_batches_tracked.tensor().add(1.0)?)
    }
}
