use super::Optimizer;
use super::optimizer::sealed::{Rule, Update};
use crate::error::{Result, ensure};
use crate::kernels::sgd::{self, Settings};
use crate::nn::Param;
use crate::tensor::Tensor;

/// The settings of [`Sgd`], with PyTorch's defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SgdConfig {
    /// 1e-3 by default.
    pub learning_rate: f64,
    /// The momentum factor; 0 by default.
    pub momentum: f64,
    /// Whether to use Nesterov momentum; off by default.
    pub nesterov: bool,
    /// This much of each weight is added to its gradient; 0 by default.
    pub weight_decay: f64,
}

impl Default for SgdConfig {
    fn default() -> Self {
        Self { learning_rate: 1e-3, momentum: 0.0, nesterov: false, weight_decay: 0.0 }
    }
}

/// Stochastic gradient descent.
///
/// ```
/// use oculograd::nn::Param;
/// use oculograd::optim::{Sgd, SgdConfig};
/// use oculograd::{DType, Tensor};
///
/// let weight = Param::new(Tensor::zeros(&[], DType::F32)?)?;
/// let config = SgdConfig { learning_rate: 1.0, momentum: 0.5, ..Default::default() };
/// let mut sgd = Sgd::new(vec![weight.clone()], config)?;
/// for _ in 0..2 {
///     sgd.step(&weight.tensor().neg()?.backward()?)?;
/// }
/// assert_eq!(weight.tensor().item()?, 1.0 + 1.5);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub type Sgd = Optimizer<SgdConfig>;

impl Rule for SgdConfig {
    const NAME: &str = "sgd";

    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn weight_decay_mut(&mut self) -> &mut f64 {
        &mut self.weight_decay
    }

    fn validate(&self) -> Result<()> {
        let valid = (0.0..=1.0).contains(&self.momentum) && (self.momentum > 0.0 || !self.nesterov);
        ensure!(valid, Self::NAME, "the momentum must be 0 to 1, and above 0 for Nesterov's: {self:?}");
        Ok(())
    }

    fn initial_state(&self, zeros: &dyn Fn() -> Result<Tensor>) -> Result<Vec<(&'static str, Tensor)>> {
        Ok(if self.momentum > 0.0 { vec![("momentum_buffer", zeros()?)] } else { Vec::new() })
    }

    fn update(&self, rate: &Tensor, updates: &[Update]) -> Result<()> {
        let Self { momentum, nesterov, weight_decay, .. } = *self;
        let settings = Settings { learning_rate: &rate.array, momentum, nesterov, weight_decay };
        updates.iter().try_for_each(|Update { param, state, gradient }| {
            let [mut weight] = Param::lock_writable([param])?;
            let mut velocity =
                state.first().map(|(_, velocity)| Param::lock_writable([velocity])).transpose()?;
            let velocity = velocity.as_mut().map(|[state]| &mut state.value);
            sgd::update(settings, &mut weight.value, velocity, &gradient.array)
        })
    }
}
