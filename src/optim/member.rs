//! One parameter of an optimizer, with its state.

use super::OptimizerConfig;
use super::optimizer::sealed::Update;
use crate::device::{DType, Device};
use crate::error::Result;
use crate::kernels::copy;
use crate::nn::{Module, Param, Visitor};
use crate::tensor::Tensor;

#[derive(Debug)]
pub(super) struct Member {
    pub param: Param,
    /// For a half-precision weight: the `f32` value that is updated, and that the weight is rounded from.
    master: Option<Param>,
    state: Vec<(&'static str, Param)>,
}

impl Module for Member {
    fn visit(&self, visitor: &mut Visitor) {
        self.state.iter().for_each(|(name, part)| visitor.part(name, part));
        visitor.part("master_weight", &self.master);
    }
}

impl Member {
    pub(super) fn new(param: Param, config: &impl OptimizerConfig) -> Result<Self> {
        let value = param.tensor().detach();
        let order = value.array.layout().order();
        let options = (value.dtype().widened(), value.device()).into();
        let zeros = || copy::full(value.shape(), order, 0.0, options).map(Tensor::constant);
        let state = config.initial_state(&zeros)?;
        let state = state.into_iter().map(|(name, part)| (name, Param::accumulator(part))).collect();
        let master = is_half(&value).then(|| value.widened()?.contiguous_in(order)).transpose()?;
        Ok(Self { param, master: master.map(Param::master_weight), state })
    }

    /// Whether the parameter and its state are on `device`, and still have dtypes that go together.
    pub(super) fn is_consistent(&self, device: Device) -> bool {
        let value = self.param.tensor();
        let fits =
            |x: Tensor| x.device() == device && [value.dtype().widened(), DType::I64].contains(&x.dtype());
        let mut parts = self.state.iter().map(|(_, part)| part).chain(&self.master);
        value.device() == device
            && (self.master.is_some() || !is_half(&value))
            && parts.all(|part| fits(part.tensor()))
    }

    pub(super) fn begin_update<'a>(&'a self, gradient: &'a Tensor) -> Result<Update<'a>> {
        if let Some(master) = &self.master {
            master.set(&self.reconciled(master.tensor())?)?;
        }
        Ok(Update { param: self.master.as_ref().unwrap_or(&self.param), state: &self.state, gradient })
    }

    pub(super) fn finish_update(&self) -> Result<()> {
        self.master.iter().try_for_each(|master| self.param.set(&master.tensor()))
    }

    /// The master where it still rounds to the weight. Elsewhere the weight has been set or loaded, and that holds.
    fn reconciled(&self, master: Tensor) -> Result<Tensor> {
        let weight = self.param.tensor().detach();
        master.converted(weight.dtype())?.eq(&weight)?.where_cond(&master, &weight.widened()?)
    }
}

fn is_half(x: &Tensor) -> bool {
    x.dtype() != x.dtype().widened()
}
