//! Parameters and buffers: the only mutable tensors.
//!
//! Two thread-local mechanisms see accesses to them. A recomputed block reads and writes through its [`snapshot`],
//! and a graph capture learns through `tracking` which ones its step uses.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use super::recompute::snapshot;
use crate::device::{Array, DType, lock};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::Edge;

/// A weight, or a buffer such as a running mean. Clones are handles to the same one.
///
/// [`tensor`](Self::tensor) returns the current value. An update never changes a tensor that was returned
/// earlier: it is done in place only if none of those is still alive.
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
    kind: Kind,
    state: Mutex<State>,
}

enum Kind {
    /// With its leaf of the autograd graph, which is the key of its gradient.
    Weight(Edge),
    Buffer,
    /// A buffer that takes many small updates, which half precision would round away.
    Accumulator,
    /// An accumulator that a file need not have.
    MasterWeight,
}

pub(crate) struct State {
    pub value: Array,
    pub(super) frozen: bool,
}

impl State {
    /// Whether the value can be updated in place.
    pub(super) fn is_writable(&mut self) -> bool {
        self.value.is_writable(self.value.layout().order())
    }
}

impl Param {
    /// A weight to be trained.
    pub fn new(value: Tensor) -> Result<Self> {
        ensure!(value.dtype().is_float(), "with_grad", "{} tensors have no gradient", value.dtype());
        Ok(Self::of_kind(Kind::Weight(Edge::parameter()), value))
    }

    /// A value that is saved and loaded with the weights, but has no gradient.
    pub fn buffer(value: Tensor) -> Self {
        Self::of_kind(Kind::Buffer, value)
    }

    /// A [`buffer`](Self::buffer) for a running sum or average. It stays `f32` when its module is converted to half
    /// precision, in which small updates would be lost.
    pub fn accumulator(value: Tensor) -> Self {
        Self::of_kind(Kind::Accumulator, value)
    }

    /// An optimizer's `f32` copy of a half-precision weight.
    pub(crate) fn master_weight(value: Tensor) -> Self {
        Self::of_kind(Kind::MasterWeight, value)
    }

    fn of_kind(kind: Kind, value: Tensor) -> Self {
        Self(Arc::new(Shared { kind, state: Mutex::new(State { value: value.array, frozen: false }) }))
    }

    /// The current value: a variable, unless this is a buffer or frozen.
    pub fn tensor(&self) -> Tensor {
        let state = self.lock();
        let edge = match &self.0.kind {
            Kind::Weight(variable) if !state.frozen => Some(variable.clone()),
            _ => None,
        };
        let current = Tensor { array: state.value.clone(), edge };
        drop(state);
        snapshot::read(&self.0, current)
    }

    /// Whether this is a [`buffer`](Self::buffer).
    pub fn is_buffer(&self) -> bool {
        !matches!(self.0.kind, Kind::Weight(_))
    }

    /// Whether loading may leave it as it is. A master weight is taken from its weight whenever the two disagree.
    pub(super) fn is_optional(&self) -> bool {
        matches!(self.0.kind, Kind::MasterWeight)
    }

    /// Its dtype in a module that is converted to `dtype`.
    pub(super) fn dtype_for(&self, dtype: DType) -> DType {
        match self.0.kind {
            Kind::Weight(_) | Kind::Buffer => dtype,
            Kind::Accumulator | Kind::MasterWeight => dtype.widened(),
        }
    }

    /// Converts a half-precision value to `f32`.
    pub(super) fn widen(&self) -> Result<()> {
        let value = self.tensor().detach();
        if value.dtype() != value.dtype().widened() {
            self.replace(value.widened()?.array);
        }
        Ok(())
    }

    /// Whether this is the last handle, so that no model has the parameter any more.
    pub(crate) fn is_last_handle(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Freezes a weight, so that no gradient is computed for it and optimizers leave it alone, or thaws it.
    pub fn set_requires_grad(&self, requires_grad: bool) {
        self.lock().frozen = !requires_grad;
    }

    /// Takes the values of a tensor of the same shape, converted to this one's dtype and device.
    pub fn set(&self, value: &Tensor) -> Result<()> {
        let value = self.convert_to_match(value)?;
        if snapshot::is_recomputing() {
            snapshot::write(&self.0, Tensor { array: value, ..self.tensor() });
            return Ok(());
        }
        let mut state = self.lock();
        // In place if possible, so that a captured step finds the new values at the old address.
        if state.is_writable() {
            return copy::assign(&mut state.value, &value);
        }
        self.rebind(&mut state, value);
        Ok(())
    }

    /// Converts `value` to this one's dtype, device and memory order. The shapes must be equal.
    pub(crate) fn convert_to_match(&self, value: &Tensor) -> Result<Array> {
        let current = self.tensor();
        ensure!(
            value.shape() == current.shape(),
            "set",
            "shape {:?} does not fit a parameter of {:?}",
            value.shape(),
            current.shape()
        );
        let converted = value.detach().to_dtype(current.dtype())?.to_device(current.device())?;
        copy::contiguous(&converted.array, current.array.layout().order())
    }

    /// Rebinds the parameter to `value`, which may have another dtype or device.
    pub(crate) fn replace(&self, value: Array) {
        self.rebind(&mut self.lock(), value);
    }

    fn rebind(&self, state: &mut State, value: Array) {
        let _old = std::mem::replace(&mut state.value, value);
        #[cfg(feature = "cuda")]
        tracking::on_rebind(self, _old);
    }

    /// Locks parameters for an update in place. This is copy-on-write: one whose memory a tensor shares is first
    /// rebound to a copy.
    pub(crate) fn lock_writable<const N: usize>(params: [&Self; N]) -> Result<[MutexGuard<'_, State>; N]> {
        let mut states = params.map(Self::lock);
        for (param, state) in params.iter().zip(&mut states) {
            if !state.is_writable() {
                let copy = copy::dense_copy(&state.value, state.value.layout().order())?;
                param.rebind(state, copy);
            }
        }
        Ok(states)
    }

    /// A number that is the same for all handles to one parameter, and unique while it lives.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Every access goes through here, so that a capture misses none.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let state = lock(&self.0.state);
        #[cfg(feature = "cuda")]
        tracking::on_access(self, state.frozen);
        state
    }
}

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensor().fmt(f)
    }
}

/// Finds the parameters that a step uses while it is captured, so that the user need not list them.
#[cfg(feature = "cuda")]
pub(super) mod tracking {
    use std::cell::RefCell;
    use std::collections::HashMap;

    use super::{Array, Param};

    thread_local! {
        /// While a [`ParamTracker`] lives: the parameters that this thread has accessed, by identity.
        static ACCESSED: RefCell<Option<HashMap<usize, Entry>>> = const { RefCell::new(None) };
    }

    struct Entry {
        param: Param,
        was_frozen: bool,
        /// The value from before the capture, if the parameter has since been rebound to other memory.
        original: Option<Array>,
    }

    /// A parameter that the step has used.
    pub(in crate::nn) struct UsedParam {
        pub param: Param,
        /// Whether it was frozen at its first use.
        pub was_frozen: bool,
        /// The array that the step left it bound to, if that is not its original one.
        pub new_value: Option<Array>,
    }

    /// Called with the parameter locked.
    pub(super) fn on_access(param: &Param, is_frozen: bool) {
        ACCESSED.with_borrow_mut(|accessed| {
            if let Some(accessed) = accessed {
                let new_entry = || Entry { param: param.clone(), was_frozen: is_frozen, original: None };
                accessed.entry(param.identity()).or_insert_with(new_entry);
            }
        });
    }

    /// Called with the parameter locked, when it has been rebound from `old` to other memory.
    pub(super) fn on_rebind(param: &Param, old: Array) {
        ACCESSED.with_borrow_mut(|accessed| {
            if let Some(entry) = accessed.as_mut().and_then(|accessed| accessed.get_mut(&param.identity())) {
                entry.original.get_or_insert(old);
            }
        });
    }

    /// Tracks this thread's accesses until it is finished or dropped.
    ///
    /// No kernel runs during a capture, so memory that a parameter is rebound to holds no values yet. Therefore every
    /// parameter gets its original array back at the end, even after an error or a panic.
    pub(in crate::nn) struct ParamTracker(());

    impl ParamTracker {
        pub fn start() -> Self {
            ACCESSED.set(Some(HashMap::new()));
            Self(())
        }

        /// Stops tracking, and restores the parameters that were rebound.
        pub fn finish(&self) -> Vec<UsedParam> {
            let restore = |Entry { param, was_frozen, original }| {
                let new_value = original.map(|original| std::mem::replace(&mut param.lock().value, original));
                UsedParam { param, was_frozen, new_value }
            };
            ACCESSED.take().into_iter().flat_map(HashMap::into_values).map(restore).collect()
        }
    }

    impl Drop for ParamTracker {
        fn drop(&mut self) {
            self.finish();
        }
    }
}
