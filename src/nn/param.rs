//! A tensor that a layer owns and that training replaces.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

#[cfg(feature = "cuda")]
use super::journal;
use super::snapshot;
use crate::device::{Array, lock};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::Edge;

/// A weight, or a buffer such as a running mean. Clones are handles to the same one.
///
/// [`tensor`](Self::tensor) gives the value of the moment. An update never changes a tensor that was given out
/// before, and is done in place if there is none.
///
/// ```
/// # use oculograd::{DType, Tensor, nn::Param};
/// let scale = Param::new(Tensor::ones(&[], DType::F32)?)?;
/// let before = scale.tensor();
/// scale.set(&before.mul(2.0)?)?;
/// assert_eq!((before.item()?, scale.tensor().item()?), (1.0, 2.0));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone)]
pub struct Param(Arc<Shared>);

struct Shared {
    /// What gradients are filed under. A buffer has none.
    variable: Option<Edge>,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub value: Array,
    pub(super) frozen: bool,
}

impl State {
    pub(super) fn is_writable(&mut self) -> bool {
        self.value.is_writable(self.value.layout().order())
    }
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
        let current =
            Tensor { array: state.value.clone(), edge: self.0.variable.clone().filter(|_| !state.frozen) };
        drop(state);
        snapshot::read(self, current)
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
        let value = self.conform(value)?;
        if snapshot::is_repeat() {
            snapshot::pretend(self, Tensor { array: value, ..self.tensor() });
            return Ok(());
        }
        let mut state = self.lock();
        // In place if possible, so that a captured step finds the new values at the old address.
        if state.is_writable() {
            return copy::assign(&mut state.value, &value);
        }
        self.displace(&mut state, value);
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
        self.displace(&mut self.lock(), value);
    }

    fn displace(&self, state: &mut State, value: Array) {
        let _old = std::mem::replace(&mut state.value, value);
        #[cfg(feature = "cuda")]
        journal::note_displaced(self, _old);
    }

    /// Locks parameters for an update in place. Those whose memory a tensor shares move to a copy first.
    pub(crate) fn lock_writable<const N: usize>(params: [&Self; N]) -> Result<[MutexGuard<'_, State>; N]> {
        let mut states = params.map(Self::lock);
        for (param, state) in params.iter().zip(&mut states) {
            if !state.is_writable() {
                let copy = copy::duplicate(&state.value, state.value.layout().order())?;
                param.displace(state, copy);
            }
        }
        Ok(states)
    }

    /// The same for all handles to one parameter.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let state = lock(&self.0.state);
        #[cfg(feature = "cuda")]
        journal::note_used(self, state.frozen);
        state
    }
}

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensor().fmt(f)
    }
}
