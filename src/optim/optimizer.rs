//! What all optimizers share: groups, rates and state.

use std::collections::HashSet;

use crate::autograd::Gradients;
use crate::device::{DType, Device};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::nn::{Module, Param, Visitor};
use crate::tensor::op::Effect;
use crate::tensor::{Phase, Tensor};
use sealed::Update;

/// [`AdamConfig`](super::AdamConfig) or [`SgdConfig`](super::SgdConfig), for code that takes either optimizer.
pub trait OptimizerConfig: sealed::Rule {}

impl<C: sealed::Rule> OptimizerConfig for C {}

pub(super) mod sealed {
    use super::{Param, Result, Tensor};

    /// A parameter with all that its update needs.
    pub struct Update<'a> {
        pub param: &'a Param,
        /// In the order of [`Rule::initial_state`].
        pub state: &'a [(&'static str, Param)],
        pub gradient: &'a Tensor,
    }

    /// What differs between optimizers.
    pub trait Rule: Copy {
        const NAME: &'static str;

        fn learning_rate(&self) -> f64;
        fn weight_decay_mut(&mut self) -> &mut f64;
        fn validate(&self) -> Result<()>;
        /// The state of one parameter, under PyTorch's names. `zeros` makes a tensor with the parameter's shape,
        /// memory order and device, in its accumulation dtype.
        fn initial_state(&self, zeros: &dyn Fn() -> Result<Tensor>) -> Result<Vec<(&'static str, Tensor)>>;
        /// Takes one step for the parameters of a group, whose learning rate is the scalar `rate`.
        fn update(&self, rate: &Tensor, updates: &[Update]) -> Result<()>;
    }
}

/// Parameters with a rate or a weight decay of their own.
///
/// ```
/// use oculograd::nn::{Linear, Module};
/// use oculograd::optim::{Adam, AdamConfig, ParamGroup};
///
/// let model = Linear::new(3, 2, &mut oculograd::Rng::new(0))?;
/// let weights = ParamGroup::new(model.parameters_where(|key| key.ends_with("weight")));
/// let biases = ParamGroup::new(model.parameters_where(|key| key.ends_with("bias")));
/// let adamw = Adam::with_groups([weights, biases.rate_factor(2.0).weight_decay(0.0)], AdamConfig::adamw())?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ParamGroup {
    params: Vec<Param>,
    rate_factor: f64,
    weight_decay: Option<f64>,
}

impl ParamGroup {
    /// A group with the optimizer's own settings.
    pub fn new(params: Vec<Param>) -> Self {
        Self { params, rate_factor: 1.0, weight_decay: None }
    }

    /// Makes the group's rate this many times the optimizer's, also as a schedule changes that.
    pub fn rate_factor(self, rate_factor: f64) -> Self {
        Self { rate_factor, ..self }
    }

    /// Gives the group another weight decay.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay: Some(weight_decay), ..self }
    }
}

/// [`Adam`](super::Adam) or [`Sgd`](super::Sgd).
///
/// It is a [`Module`] whose buffers are its state, so it saves and loads as a model does. Its settings and its rate
/// are not state: give the same ones again, and the same parameters in the same order.
///
/// ```
/// use oculograd::nn::{Linear, Module};
/// use oculograd::optim::{Adam, AdamConfig};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("adam.safetensors");
/// let model = Linear::new(3, 1, &mut oculograd::Rng::new(0))?;
/// Adam::new(model.parameters(), AdamConfig::default())?.weights().write(&path)?;
///
/// let resumed = Adam::new(model.parameters(), AdamConfig::default())?;
/// resumed.load_file(&path)?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Debug)]
pub struct Optimizer<C> {
    groups: Vec<Group<C>>,
    learning_rate: f64,
}

#[derive(Debug)]
struct Group<C> {
    config: C,
    rate_factor: f64,
    /// The learning rate, as a scalar on the device, so that a captured step follows a schedule.
    rate: Param,
    /// Each parameter with its optimizer state.
    params_with_state: Vec<(Param, Vec<(&'static str, Param)>)>,
}

/// Keys are the parameter's number, counted through all groups, and PyTorch's name: `0.exp_avg`.
impl<C> Module for Optimizer<C> {
    fn visit(&self, visitor: &mut Visitor) {
        for (number, (_, state)) in self.groups.iter().flat_map(|group| &group.params_with_state).enumerate()
        {
            state.iter().for_each(|(name, part)| visitor.part(format_args!("{number}.{name}"), part));
        }
    }
}

impl<C: OptimizerConfig> Optimizer<C> {
    /// An optimizer for `params`, which are on one device and have their final dtype.
    pub fn new(params: Vec<Param>, config: C) -> Result<Self> {
        Self::with_groups([ParamGroup::new(params)], config)
    }

    /// The same for groups, of which no two share a parameter.
    pub fn with_groups(groups: impl IntoIterator<Item = ParamGroup>, config: C) -> Result<Self> {
        config.validate()?;
        let groups = groups.into_iter().map(|group| Group::new(group, config)).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        for (param, _) in groups.iter().flat_map(|group| &group.params_with_state) {
            ensure!(seen.insert(param.identity()), C::NAME, "{param:?} is in two groups");
        }
        let mut optimizer = Self { groups, learning_rate: 0.0 };
        optimizer.set_learning_rate(config.learning_rate())?;
        Ok(optimizer)
    }

    /// The rate of the next step, before a group's factor.
    pub fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    /// Sets the rate, as a schedule does before each step.
    pub fn set_learning_rate(&mut self, rate: f64) -> Result<()> {
        ensure!(rate.is_finite() && rate >= 0.0, C::NAME, "{rate} is not a learning rate");
        self.learning_rate = rate;
        self.groups.iter().try_for_each(|group| {
            let options = group.rate.tensor().options();
            group.rate.set(&Tensor::full(&[], rate * group.rate_factor, options)?)
        })
    }

    /// Updates each parameter that has a gradient, and leaves the others and their state alone. If none has one, and
    /// not all are frozen, these are another model's gradients, which is an error.
    pub fn step(&mut self, gradients: &Gradients) -> Result<()> {
        let updates = self.groups.iter().map(|group| group.updates(gradients)).collect::<Result<Vec<_>>>()?;
        let all_frozen = || {
            let mut params = self.groups.iter().flat_map(|group| &group.params_with_state);
            params.all(|(param, _)| !param.tensor().requires_grad())
        };
        ensure!(
            updates.iter().any(|group| !group.is_empty()) || all_frozen(),
            C::NAME,
            "none of its parameters has a gradient; does the loss depend on them?"
        );
        for (group, updates) in self.groups.iter().zip(updates) {
            let gradients = Vec::from_iter(updates.iter().map(|update| update.gradient));
            let update = || group.config.update(&group.rate.tensor(), &updates);
            Effect { name: C::NAME, phase: Phase::Update }.apply(&gradients, update)?;
        }
        Ok(())
    }
}

impl<C: OptimizerConfig> Group<C> {
    fn new(ParamGroup { params, rate_factor, weight_decay }: ParamGroup, mut config: C) -> Result<Self> {
        let decay = config.weight_decay_mut();
        *decay = weight_decay.unwrap_or(*decay);
        for (name, value) in [("weight decay", *decay), ("rate factor", rate_factor)] {
            ensure!(value.is_finite() && value >= 0.0, C::NAME, "{value} is not a {name}");
        }
        ensure!(!params.is_empty(), C::NAME, "a list of parameters is empty");
        let device = params[0].tensor().device();
        let rate_dtype = if device == Device::Cpu { DType::F64 } else { DType::F32 };
        let rate = Tensor::zeros(&[], (rate_dtype, device))?;
        let with_state = |param: Param| {
            let value = param.tensor();
            let order = value.array.layout().order();
            let options = (value.dtype().widened(), value.device()).into();
            let zeros = || copy::full(value.shape(), order, 0.0, options).map(Tensor::constant);
            let state = config.initial_state(&zeros)?;
            Ok((param, state.into_iter().map(|(name, part)| (name, Param::buffer(part))).collect()))
        };
        let params_with_state = params.parameters().into_iter().map(with_state).collect::<Result<_>>()?;
        Ok(Self { config, rate_factor, rate: Param::buffer(rate), params_with_state })
    }

    fn updates<'a>(&'a self, gradients: &'a Gradients) -> Result<Vec<Update<'a>>> {
        let mut updates = Vec::new();
        let device = self.rate.tensor().device();
        for (param, state) in &self.params_with_state {
            let value = param.tensor();
            let Some(gradient) = gradients.get(&value) else { continue };
            let fits = |x: Tensor| {
                x.device() == device && [value.dtype().widened(), DType::I64].contains(&x.dtype())
            };
            let is_consistent = [&value, gradient].iter().all(|x| x.device() == device)
                && state.iter().all(|(_, part)| fits(part.tensor()));
            ensure!(
                is_consistent,
                C::NAME,
                "{value:?}: parameters must share one device, and keep it and their dtype"
            );
            updates.push(Update { param, state, gradient });
        }
        // Locks are taken in one order everywhere, so optimizers that share parameters cannot deadlock.
        updates.sort_by_key(|update| update.param.identity());
        Ok(updates)
    }
}
