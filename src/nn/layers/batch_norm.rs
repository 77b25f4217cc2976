use crate::device::DType;
use crate::error::{Result, ensure};
use crate::kernels::batch_norm::{self, MovingAverage};
use crate::nn::{Mode, Param};
use crate::tensor::op::Effect;
use crate::tensor::{Activation, BatchNormOptions, Normalized, Phase, Statistics, Tensor};

/// The settings of a [`BatchNorm`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BatchNormConfig {
    /// Added to the variance; 1e-5 by default.
    pub eps: f64,
    /// The weight of each new batch in the running statistics; 0.1 by default.
    pub momentum: f64,
    /// Applied in the same pass; none by default.
    pub activation: Activation,
    /// Above 1, the side of an average pool that is applied in the same pass; 1 by default.
    pub avg_pool: usize,
    /// Whether each sample is normalised by its own statistics, in evaluation too; off by default.
    pub per_sample: bool,
}

impl Default for BatchNormConfig {
    fn default() -> Self {
        Self { eps: 1e-5, momentum: 0.1, activation: Activation::Identity, avg_pool: 1, per_sample: false }
    }
}

crate::module! {
    /// Batch normalisation of `[batch, channels, ..]`: PyTorch's `BatchNorm1d`, `2d` and `3d` in one.
    ///
    /// ```
    /// # use oculograd::{Rng, Tensor, nn::{BatchNorm, BatchNormConfig, Mode}};
    /// let norm = BatchNorm::new(1, BatchNormConfig { momentum: 0.5, ..Default::default() })?;
    /// norm.forward(&Tensor::from_slice(&[1f32, 5.0], &[2, 1])?, &Mode::Train(Rng::new(0)))?;
    /// assert_eq!(norm.running_mean.tensor().item()?, 1.5);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct BatchNorm {
        /// The scale.
        pub weight: Param,
        /// The shift.
        pub bias: Param,
        /// A buffer: the moving average of the mean. It stays `f32` in a half-precision model.
        pub running_mean: Param,
        /// A buffer: the moving average of the unbiased variance, likewise.
        pub running_var: Param,
        /// A buffer: the batches seen in training.
        pub num_batches_tracked: Param,
        config as _: BatchNormConfig,
    }
}

impl BatchNorm {
    /// A layer with scale 1 and shift 0.
    pub fn new(channels: usize, config: BatchNormConfig) -> Result<Self> {
        let filled = |value| Tensor::full(&[channels], value, DType::F32);
        Ok(Self {
            weight: Param::new(filled(1.0)?)?,
            bias: Param::new(filled(0.0)?)?,
            running_mean: Param::accumulator(filled(0.0)?),
            running_var: Param::accumulator(filled(1.0)?),
            num_batches_tracked: Param::buffer(Tensor::zeros(&[], DType::I64)?),
            config,
        })
    }

    /// Normalises `x`, and in training updates the running statistics.
    pub fn forward(&self, x: &Tensor, mode: &Mode) -> Result<Tensor> {
        let normalized = self.normalize(x, mode)?;
        if mode.tracks_statistics() {
            self.update_running_stats(x, &normalized)?;
        }
        Ok(normalized.output)
    }

    fn normalize(&self, x: &Tensor, mode: &Mode) -> Result<Normalized> {
        let BatchNormConfig { eps, activation, avg_pool, per_sample, .. } = self.config;
        let mean = &self.running_mean.tensor();
        let variance = &self.running_var.tensor();
        let statistics = match mode {
            _ if per_sample => Statistics::PerSample,
            Mode::Train(_) => Statistics::Batch,
            Mode::Eval => Statistics::Given { mean, variance },
        };
        x.batch_norm(
            &self.weight.tensor(),
            &self.bias.tensor(),
            BatchNormOptions { statistics, eps, activation, avg_pool },
        )
    }

    fn update_running_stats(&self, x: &Tensor, Normalized { mean, variance, .. }: &Normalized) -> Result<()> {
        if x.numel() == 0 {
            return self.num_batches_tracked.set(&self.num_batches_tracked.tensor().add(1.0)?);
        }
        let buffers = [&self.running_mean, &self.running_var, &self.num_batches_tracked];
        // The fields are public, so they may have been replaced by buffers of any shape and dtype.
        for buffer in &buffers[..2] {
            buffer.widen()?;
        }
        let per_channel = (&mean.shape()[1..], mean.options());
        let expected = [per_channel, per_channel, (&[], (DType::I64, x.device()).into())];
        for (buffer, expected) in buffers.map(Param::tensor).iter().zip(expected) {
            ensure!(
                (buffer.shape(), buffer.options()) == expected,
                "batch_norm",
                "{buffer:?} cannot track {x:?}"
            );
        }
        let distinct = self.running_mean.identity() != self.running_var.identity();
        ensure!(distinct, "batch_norm", "the running mean and variance are one buffer");

        let momentum = self.config.momentum;
        let count = (x.numel() / mean.numel()) as f64;
        // With statistics per sample there is a row for each, and the kernel sums the rows.
        let mean_weight = momentum / mean.shape()[0] as f64;
        // Bessel's correction: the running variance is unbiased.
        let variance_weight = mean_weight * count / (count - 1.0);
        let average = MovingAverage { decay: 1.0 - momentum, weights: [mean_weight, variance_weight] };
        Effect { name: "running_statistics", phase: Phase::Update }.apply(&[mean, variance], || {
            let mut states = Param::lock_writable(buffers)?;
            batch_norm::update_running_stats(
                states.each_mut().map(|state| &mut state.value),
                [&mean.array, &variance.array],
                average,
            )
        })
    }
}
