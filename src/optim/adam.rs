use crate::autograd::Gradients;
use crate::device::{DType, Device};
use crate::error::{Result, ensure};
use crate::kernels::adam::{self, Settings, Slot};
use crate::kernels::copy;
use crate::nn::{Module, Param, Visitor};
use crate::tensor::Tensor;

/// The settings of [`Adam`], with PyTorch's defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdamConfig {
    /// 1e-3 by default.
    pub learning_rate: f64,
    /// How slowly the averages of the gradient and of its square move; 0.9 and 0.999 by default.
    pub betas: [f64; 2],
    /// Added to the root of the average square; 1e-8 by default.
    pub eps: f64,
    /// This much of each weight is added to its gradient; 0 by default.
    pub weight_decay: f64,
}

impl Default for AdamConfig {
    fn default() -> Self {
        Self { learning_rate: 1e-3, betas: [0.9, 0.999], eps: 1e-8, weight_decay: 0.0 }
    }
}

/// The Adam optimizer. It is a [`Module`] whose buffers are its state, so it saves and loads as a model does.
///
/// ```
/// use oculograd::nn::{Linear, Module};
/// use oculograd::optim::{Adam, AdamConfig};
/// use oculograd::{DType, Rng, Tensor};
///
/// let rng = &mut Rng::new(0);
/// let (model, x) = (Linear::new(3, 1, rng)?, Tensor::randn(&[16, 3], DType::F32, rng)?);
/// let target = x.sum_over(&[1], true)?;
/// let mut adam = Adam::new(model.parameters(), AdamConfig { learning_rate: 0.1, ..Default::default() })?;
/// for _ in 0..200 {
///     adam.step(&model.forward(&x)?.mse_loss(&target)?.backward()?)?;
/// }
/// assert!(model.forward(&x)?.mse_loss(&target)?.item()? < 1e-4);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Debug)]
pub struct Adam {
    tracked: Vec<Tracked>,
    /// The rate where the kernels read it, so that a captured step follows a schedule.
    rate: Param,
    config: AdamConfig,
}

#[derive(Debug)]
struct Tracked {
    param: Param,
    exp_avg: Param,
    exp_avg_sq: Param,
    step: Param,
}

crate::module!(Tracked { exp_avg, exp_avg_sq, step });

impl Module for Adam {
    fn visit(&self, visitor: &mut Visitor) {
        self.tracked.visit(visitor);
    }
}

impl Adam {
    /// An optimizer for `params`, which are on one device and have their final dtype.
    pub fn new(params: Vec<Param>, config: AdamConfig) -> Result<Self> {
        let valid = config.betas.iter().all(|beta| (0.0..1.0).contains(beta))
            && config.eps >= 0.0
            && config.weight_decay >= 0.0;
        ensure!(
            valid,
            "adam",
            "betas must be from 0 up to 1, and eps and weight decay not negative: {config:?}"
        );
        let device = params.first().map_or(Device::Cpu, |param| param.tensor().device());
        let rate = Param::buffer(Tensor::zeros(
            &[],
            (if device == Device::Cpu { DType::F64 } else { DType::F32 }, device),
        )?);
        let track = |param: Param| {
            let value = param.tensor();
            let (order, options) =
                (value.array.layout().order(), (value.dtype().widened(), value.device()).into());
            let zeros =
                || Ok(Param::buffer(Tensor::constant(copy::full(value.shape(), order, 0.0, options)?)));
            let step = Param::buffer(Tensor::zeros(&[], (DType::I64, value.device()))?);
            Ok(Tracked { param, exp_avg: zeros()?, exp_avg_sq: zeros()?, step })
        };
        let mut adam = Self {
            tracked: params.parameters().into_iter().map(track).collect::<Result<_>>()?,
            rate,
            config,
        };
        adam.set_learning_rate(config.learning_rate)?;
        Ok(adam)
    }

    /// The rate of the next step.
    pub fn learning_rate(&self) -> f64 {
        self.config.learning_rate
    }

    /// Sets the rate, as a schedule does before each step.
    pub fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        ensure!(rate.is_finite() && rate >= 0.0, "adam", "{rate} is not a learning rate");
        self.config.learning_rate = rate;
        let options = self.rate.tensor().options();
        self.rate.set(&Tensor::full(&[], rate, options)?)
    }

    /// Updates each parameter that has a gradient, and leaves the others and their state alone.
    pub fn step(&mut self, gradients: &Gradients) -> Result<()> {
        let (mut updates, rate) = (Vec::new(), self.rate.tensor());
        for tracked in &self.tracked {
            let value = tracked.param.tensor();
            if let Some(gradient) = gradients.get(&value) {
                let (device, wide) = (value.device(), value.dtype().widened());
                let state =
                    [&tracked.exp_avg, &tracked.exp_avg_sq, &tracked.step].map(|own| own.tensor().options());
                let settled = state == [wide, wide, DType::I64].map(|dtype| (dtype, device).into());
                let problem = "parameters must share one device, and keep it and their dtype";
                ensure!(
                    settled && gradient.device() == device && rate.device() == device,
                    "adam",
                    "{value:?}: {problem}"
                );
                updates.push((tracked, gradient));
            }
        }
        // Locks are taken in one order everywhere, so optimizers that share parameters cannot block each other.
        updates.sort_by_key(|(tracked, _)| tracked.param.identity());
        let states = updates
            .iter()
            .map(|(own, _)| Param::lock_writable([&own.param, &own.exp_avg, &own.exp_avg_sq, &own.step]));
        let mut states = states.collect::<Result<Vec<_>>>()?;
        let slots = states.iter_mut().zip(&updates).map(|(state, (_, gradient))| {
            let [weight, mean, square, step] = state.each_mut().map(|state| &mut state.value);
            Slot { weight, gradient: gradient.array.clone(), mean, square, step }
        });
        let AdamConfig { betas, eps, weight_decay, .. } = self.config;
        adam::update(
            &Settings { learning_rate: &rate.array, betas, eps, weight_decay },
            &mut slots.collect::<Vec<_>>(),
        )
    }
}
