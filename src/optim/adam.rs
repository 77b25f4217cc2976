use super::Optimizer;
use super::optimizer::sealed::{Rule, Update};
use crate::device::DType;
use crate::error::{Result, ensure};
use crate::kernels::adam::{self, Settings, Slot};
use crate::nn::Param;
use crate::tensor::Tensor;

/// The settings of [`Adam`], with PyTorch's defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdamConfig {
    /// 1e-3 by default.
    pub learning_rate: f64,
    /// The decay rates of the first and second moments; 0.9 and 0.999 by default.
    pub betas: [f64; 2],
    /// Added to the square root of the second moment; 1e-8 by default.
    pub eps: f64,
    /// This much of each weight is added to its gradient; 0 by default.
    pub weight_decay: f64,
    /// Whether the decay, times the rate, is instead taken off the weight directly; off by default.
    pub decoupled_weight_decay: bool,
}

impl Default for AdamConfig {
    fn default() -> Self {
        Self {
            learning_rate: 1e-3,
            betas: [0.9, 0.999],
            eps: 1e-8,
            weight_decay: 0.0,
            decoupled_weight_decay: false,
        }
    }
}

impl AdamConfig {
    /// PyTorch's `AdamW`: a decoupled weight decay of 0.01.
    ///
    /// ```
    /// # use oculograd::optim::AdamConfig;
    /// let config = AdamConfig { learning_rate: 3e-4, ..AdamConfig::adamw() };
    /// ```
    pub fn adamw() -> Self {
        Self { weight_decay: 0.01, decoupled_weight_decay: true, ..Self::default() }
    }
}

/// The Adam optimizer, and with [`AdamConfig::adamw`] AdamW.
///
/// ```
/// use oculograd::nn::{Linear, Module};
/// use oculograd::optim::{Adam, AdamConfig};
/// use oculograd::{DType, Rng, Tensor};
///
/// let rng = &mut Rng::new(0);
/// let model = Linear::new(3, 1, rng)?;
/// let x = Tensor::randn(&[16, 3], DType::F32, rng)?;
/// let target = x.sum_over(&[1], true)?;
/// let mut adam = Adam::new(model.parameters(), AdamConfig { learning_rate: 0.1, ..Default::default() })?;
/// for _ in 0..200 {
///     adam.step(&model.forward(&x)?.mse_loss(&target)?.backward()?)?;
/// }
/// assert!(model.forward(&x)?.mse_loss(&target)?.item()? < 1e-4);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub type Adam = Optimizer<AdamConfig>;

impl Rule for AdamConfig {
    const NAME: &str = "adam";

    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn weight_decay_mut(&mut self) -> &mut f64 {
        &mut self.weight_decay
    }

    fn validate(&self) -> Result<()> {
        let valid = self.betas.iter().all(|beta| (0.0..1.0).contains(beta)) && self.eps >= 0.0;
        ensure!(valid, Self::NAME, "betas must be from 0 up to 1, and eps not negative: {self:?}");
        Ok(())
    }

    fn initial_state(&self, zeros: &dyn Fn() -> Result<Tensor>) -> Result<Vec<(&'static str, Tensor)>> {
        let exp_avg = zeros()?;
        let step = Tensor::zeros(&[], (DType::I64, exp_avg.device()))?;
        Ok(vec![("exp_avg", exp_avg), ("exp_avg_sq", zeros()?), ("step", step)])
    }

    fn update(&self, rate: &Tensor, updates: &[Update]) -> Result<()> {
        let locks = updates.iter().map(|&Update { param, state, .. }| {
            Param::lock_writable([param, &state[0].1, &state[1].1, &state[2].1])
        });
        let mut states = locks.collect::<Result<Vec<_>>>()?;
        let slots = states.iter_mut().zip(updates).map(|(state, update)| {
            let [weight, exp_avg, exp_avg_sq, step] = state.each_mut().map(|state| &mut state.value);
            Slot { weight, gradient: update.gradient.array.clone(), exp_avg, exp_avg_sq, step }
        });
        let Self { betas, eps, weight_decay: decay, decoupled_weight_decay, .. } = *self;
        let weight_decay = if decoupled_weight_decay { 0.0 } else { decay };
        let decoupled_decay = if decoupled_weight_decay { decay } else { 0.0 };
        let settings = Settings { learning_rate: &rate.array, betas, eps, weight_decay, decoupled_decay };
        adam::update(&settings, &mut slots.collect::<Vec<_>>())
    }
}
