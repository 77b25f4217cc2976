//! What all optimizers share: groups, rates and state.

use std::collections::HashSet;

use super::member::Member;
use crate::autograd::Gradients;
use crate::device::{DType, Device};
use crate::error::{Error, Result, ensure};
use crate::nn::{Module, Param, Visitor};
use crate::tensor::graph::Node;
use crate::tensor::op::Effect;
use crate::tensor::{Phase, Tensor};

/// [`AdamConfig`](super::AdamConfig) or [`SgdConfig`](super::SgdConfig), for code that takes either optimizer.
pub trait OptimizerConfig: sealed::Rule {}

impl<C: sealed::Rule> OptimizerConfig for C {}

pub(super) mod sealed {
    use super::{Param, Result, Tensor};

    /// A parameter with all that its update needs.
    pub struct Update<'a> {
        /// The weight itself, or for one in half precision its `f32` master.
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
    /// Variables that were made after the optimizer have at least this id.
    next_node: u64,
}

#[derive(Debug)]
struct Group<C> {
    config: C,
    rate_factor: f64,
    /// The learning rate, as a scalar on the device, so that a captured step follows a schedule.
    rate: Param,
    members: Vec<Member>,
}

/// Keys are the parameter's number, counted through all groups, and PyTorch's name: `0.exp_avg`.
impl<C> Module for Optimizer<C> {
    fn visit(&self, visitor: &mut Visitor) {
        self.members().enumerate().for_each(|(number, member)| visitor.part(number, member));
    }
}

impl<C> Optimizer<C> {
    fn members(&self) -> impl Iterator<Item = &Member> {
        self.groups.iter().flat_map(|group| &group.members)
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
        let mut optimizer = Self { groups, learning_rate: 0.0, next_node: Node::next_id() };
        let mut seen = HashSet::new();
        for Member { param, .. } in optimizer.members() {
            ensure!(seen.insert(param.identity()), C::NAME, "{param:?} is in two groups");
        }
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
    /// not all are frozen, these are another model's gradients, which is an error. So is a layer that was replaced
    /// after the optimizer was made.
    ///
    /// A half-precision weight is updated through an `f32` copy, since most steps are too small to change it.
    pub fn step(&mut self, gradients: &Gradients) -> Result<()> {
        let due = self.groups.iter().map(|group| group.due(gradients)).collect::<Result<Vec<_>>>()?;
        let trainable =
            || self.members().map(|member| &member.param).filter(|param| param.tensor().requires_grad());
        ensure!(
            due.iter().any(|group| !group.is_empty()) || trainable().next().is_none(),
            C::NAME,
            "none of its parameters has a gradient; does the loss depend on them?"
        );
        if gradients.has_variable_since(self.next_node) {
            let is_dropped =
                |param: &&Param| param.is_last_handle() && gradients.get(&param.tensor()).is_none();
            if let Some(param) = trainable().find(is_dropped) {
                let problem = "is in no model any more; make the optimizer after replacing a layer";
                return Err(Error::invalid(C::NAME, format_args!("its parameter {param:?} {problem}")));
            }
        }
        for (group, due) in self.groups.iter().zip(due) {
            let gradients = Vec::from_iter(due.iter().map(|&(_, gradient)| gradient));
            Effect { name: C::NAME, phase: Phase::Update }.apply(&gradients, || group.update(&due))?;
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
        let members = params.parameters().into_iter().map(|param| Member::new(param, &config));
        Ok(Self { config, rate_factor, rate: Param::buffer(rate), members: members.collect::<Result<_>>()? })
    }

    /// The members that have a gradient, with it.
    fn due<'a>(&'a self, gradients: &'a Gradients) -> Result<Vec<(&'a Member, &'a Tensor)>> {
        let mut due = Vec::new();
        let device = self.rate.tensor().device();
        for member in &self.members {
            let value = member.param.tensor();
            let Some(gradient) = gradients.get_unrounded(&value) else { continue };
            ensure!(
                gradient.device() == device && member.is_consistent(device),
                C::NAME,
                "{value:?}: parameters must share one device, and keep it and their dtype"
            );
            due.push((member, gradient));
        }
        // Locks are taken in one order everywhere, so optimizers that share parameters cannot deadlock.
        due.sort_by_key(|(member, _)| member.param.identity());
        Ok(due)
    }

    fn update(&self, due: &[(&Member, &Tensor)]) -> Result<()> {
        let updates = due.iter().map(|&(member, gradient)| member.begin_update(gradient));
        self.config.update(&self.rate.tensor(), &updates.collect::<Result<Vec<_>>>()?)?;
        due.iter().try_for_each(|(member, _)| member.finish_update())
    }
}
