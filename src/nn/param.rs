//! A tensor that a layer owns and that training replaces.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::device::Array;
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::Edge;

/// A weight, or a buffer such as a running mean. Clones are handles to the same one.
///
/// [`tensor`](Self::tensor) gives the value of the moment. An update never changes a tensor that was given out
/// before, and is done in place if there is none.
#[derive(Clone)]
pub struct Param(Arc<Shared>);

struct Shared {
    /// What gradients are filed under. A buffer has none.
    variable: Option<Edge>,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub value: Array,
    frozen: bool,
}

impl Param {
    /// A weight to be trained.
    pub fn new(value: Tensor) -> Result<Self> {
        Ok(Self::holding(value.with_grad()?))
    }

    /// A value that is saved and loaded with the weights, but has no gradient.
    pub fn buffer(value: Tensor) -> Self {
        Self::holding(value.detach())
    }

    fn holding(Tensor { array, edge }: Tensor) -> Self {
        Self(Arc::new(Shared { variable: edge, state: Mutex::new(State { value: array, frozen: false }) }))
    }

    /// The current value: a variable, unless this is a buffer or frozen.
    pub fn tensor(&self) -> Tensor {
        let state = self.lock();
        Tensor { array: state.value.clone(), edge: self.0.variable.clone().filter(|_| !state.frozen) }
    }

    /// Whether this is a [`buffer`](Self::buffer).
    pub fn is_buffer(&self) -> bool {
        self.0.variable.is_none()
    }

    /// Freezes a weight, so that no gradient is computed for it and optimizers leave it alone, or thaws it.
    pub fn set_requires_grad(&self, requires_grad: bool) {
        self.lock().frozen = !requires_grad;
    }

    /// Takes the values of a tensor of the same shape, converted to this one's dtype and device.
    pub fn set(&self, value: &Tensor) -> Result<()> {
        self.replace(self.conform(value)?);
        Ok(())
    }

    /// `value` with this one's dtype, device and order in memory.
    pub(crate) fn conform(&self, value: &Tensor) -> Result<Array> {
        let own = self.tensor();
        ensure!(
            value.shape() == own.shape(),
            "set",
            "shape {:?} does not fit a parameter of {:?}",
            value.shape(),
            own.shape()
        );
        let converted = value.detach().to_dtype(own.dtype())?.to_device(own.device())?;
        copy::arrange(&converted.array, own.array.layout().order())
    }

    pub(crate) fn replace(&self, value: Array) {
        self.lock().value = value;
    }

    /// The same for all handles to one parameter.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensor().fmt(f)
    }
}
