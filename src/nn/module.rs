//! The [`Module`] trait, which lists the parameters of a model under their keys.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::{KeyReport, Param, Weights, summary, weights};
use crate::device::{DType, Device};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// Anything that holds parameters. [`module!`](crate::module) declares a struct that is one.
///
/// `forward` is not part of it: each layer has the signature that suits it.
///
/// ```
/// use oculograd::nn::{Linear, Module};
/// use oculograd::{DType, Device, Rng};
///
/// let rng = &mut Rng::new(0);
/// let model = [Linear::new(8, 4, rng)?, Linear::new(4, 2, rng)?];
/// model.to_dtype(DType::BF16)?;
/// model.to_device(Device::best())?;
/// assert_eq!((model.parameters().len(), model.parameter_count()), (4, 46));
/// # Ok::<(), oculograd::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    note = "in `module!`, mark a field that holds no parameters as `name as _: Type`, and hold a tensor in a `Param`"
)]
pub trait Module {
    /// Passes each parameter and submodule to the visitor.
    fn visit(&self, visitor: &mut Visitor);

    /// Every weight and buffer with its key, such as `conv1.0.weight`.
    fn state(&self) -> Vec<(String, Param)> {
        let mut visitor = Visitor { key: String::new(), found: Vec::new() };
        self.visit(&mut visitor);
        visitor.found
    }

    /// Every weight, once, frozen or not; no buffers.
    fn parameters(&self) -> Vec<Param> {
        let params = self.state().into_iter().map(|(_, param)| param);
        let mut seen = HashSet::new();
        params.filter(|param| !param.is_buffer() && seen.insert(param.identity())).collect()
    }

    /// The [`parameters`](Self::parameters) whose key satisfies `is_chosen`, for freezing them or for a
    /// [`ParamGroup`](crate::optim::ParamGroup).
    ///
    /// ```
    /// # use oculograd::{Rng, nn::{Linear, Module}};
    /// let model = Linear::new(3, 2, &mut Rng::new(0))?;
    /// model.parameters_where(|key| !key.ends_with("bias")).set_requires_grad(false);
    /// assert!(!model.weight.tensor().requires_grad());
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    fn parameters_where(&self, mut is_chosen: impl FnMut(&str) -> bool) -> Vec<Param>
    where
        Self: Sized,
    {
        let chosen = self.state().into_iter().filter(|(key, _)| is_chosen(key));
        Vec::from_iter(chosen.map(|(_, param)| param)).parameters()
    }

    /// A table of the layers with their parameter counts, to print.
    ///
    /// ```
    /// # use oculograd::{Rng, nn::{Linear, Module}};
    /// let rng = &mut Rng::new(0);
    /// let model = [Linear::new(100, 10, rng)?, Linear::without_bias(10, 2, rng)?];
    /// model[1].set_requires_grad(false);
    /// assert_eq!(model.summary(), "\
    /// Layer  Parameters  Shapes
    /// 0           1,010  weight [10, 100], bias [10]
    /// 1              20  weight [2, 10] frozen
    /// Total       1,030  1,010 trainable, 20 frozen; and 0 in buffers");
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    fn summary(&self) -> String {
        summary::summary(&self.state())
    }

    /// The number of elements in all [`parameters`](Self::parameters).
    fn parameter_count(&self) -> usize {
        self.parameters().iter().map(|param| param.tensor().numel()).sum()
    }

    /// Freezes or thaws every weight.
    fn set_requires_grad(&self, requires_grad: bool) {
        self.parameters().iter().for_each(|param| param.set_requires_grad(requires_grad));
    }

    /// Converts the floating-point weights and buffers. [Accumulators](Param::accumulator), such as running
    /// statistics and an optimizer's state, are never narrower than `f32`.
    fn to_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(dtype.is_float(), "to_dtype", "weights cannot be {dtype}");
        convert(self.state(), &|param, x| {
            if x.dtype().is_float() { x.to_dtype(param.dtype_for(dtype)) } else { Ok(x) }
        })
    }

    /// Moves the weights and buffers.
    fn to_device(&self, device: Device) -> Result<()> {
        convert(self.state(), &|_, x| x.to_device(device))
    }

    /// The current values of the weights and buffers, to save or to load into another model.
    fn weights(&self) -> Weights {
        self.state().into_iter().map(|(key, param)| (key, param.tensor().detach())).collect()
    }

    /// Loads `weights`, which must have exactly this model's keys and shapes. They are converted to its dtype
    /// and device. An error names what does not fit, and leaves the model unchanged.
    fn load(&self, weights: &Weights) -> Result<()> {
        weights::load(&self.state(), weights, true).map(drop)
    }

    /// [`load`](Self::load) for the keys that both sides have: PyTorch's `strict=False`. Their shapes must still fit.
    ///
    /// ```
    /// # use oculograd::{Rng, nn::{Linear, Module}};
    /// let rng = &mut Rng::new(0);
    /// let model = Linear::new(3, 2, rng)?;
    /// let trained = Linear::without_bias(3, 2, rng)?.weights();
    /// assert!(model.load(&trained).is_err());
    /// assert_eq!(model.load_partial(&trained)?.missing, ["bias"]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    fn load_partial(&self, weights: &Weights) -> Result<KeyReport> {
        weights::load(&self.state(), weights, false)
    }

    /// [`load`](Self::load) from a safetensors file, one tensor at a time, so it takes little memory beside the
    /// model's own. Keys, shapes and checksums are checked first, so a file that is refused changes nothing.
    ///
    /// ```
    /// # use oculograd::{Rng, nn::{Linear, Module}};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("model.safetensors");
    /// let model = Linear::new(3, 2, &mut Rng::new(0))?;
    /// model.weights().write(&path)?;
    /// model.load_file(&path)?;
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    fn load_file(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        weights::load_file(&self.state(), path.as_ref())
    }
}

/// Converts all values before it replaces any, so that an error leaves the module unchanged.
fn convert(state: Vec<(String, Param)>, conversion: &dyn Fn(&Param, Tensor) -> Result<Tensor>) -> Result<()> {
    let values = state
        .iter()
        .map(|(_, param)| conversion(param, param.tensor().detach()))
        .collect::<Result<Vec<_>>>()?;
    state.iter().zip(values).for_each(|((_, param), value)| param.replace(value.array));
    Ok(())
}

/// Collects parameters under their keys, for a module that [`module!`](crate::module) cannot declare.
///
/// ```
/// # use oculograd::nn::{Linear, Module, Visitor};
/// struct Heads(std::collections::BTreeMap<String, Linear>);
///
/// impl Module for Heads {
///     fn visit(&self, visitor: &mut Visitor) {
///         self.0.iter().for_each(|(name, head)| visitor.part(name, head));
///     }
/// }
/// ```
pub struct Visitor {
    key: String,
    found: Vec<(String, Param)>,
}

impl Visitor {
    /// Visits a parameter or a module under `name`. An empty name adds nothing to its keys.
    pub fn part(&mut self, name: impl std::fmt::Display, part: &(impl Module + ?Sized)) {
        let prefix_len = self.key.len();
        let name = name.to_string();
        if prefix_len > 0 && !name.is_empty() {
            self.key.push('.');
        }
        self.key.push_str(&name);
        part.visit(self);
        self.key.truncate(prefix_len);
    }
}

impl Module for Param {
    fn visit(&self, visitor: &mut Visitor) {
        visitor.found.push((visitor.key.clone(), self.clone()));
    }
}

impl<T: Module> Module for Option<T> {
    fn visit(&self, visitor: &mut Visitor) {
        self.iter().for_each(|part| part.visit(visitor));
    }
}

/// Keys start with the position, as in PyTorch's `ModuleList`.
impl<T: Module> Module for [T] {
    fn visit(&self, visitor: &mut Visitor) {
        self.iter().enumerate().for_each(|(position, part)| visitor.part(position, part));
    }
}

impl<T: Module> Module for Vec<T> {
    fn visit(&self, visitor: &mut Visitor) {
        self.as_slice().visit(visitor);
    }
}

impl<T: Module, const N: usize> Module for [T; N] {
    fn visit(&self, visitor: &mut Visitor) {
        self.as_slice().visit(visitor);
    }
}

macro_rules! impl_for_pointers {
    ($($Pointer:ty),+) => {$(
        impl<T: Module + ?Sized> Module for $Pointer {
            fn visit(&self, visitor: &mut Visitor) {
                (**self).visit(visitor);
            }
        }
    )+};
}
impl_for_pointers!(&T, Box<T>, Arc<T>);

macro_rules! without_parameters {
    ($($Type:ty),+) => {$(
        impl Module for $Type {
            fn visit(&self, _: &mut Visitor) {}
        }
    )+};
}
without_parameters!(bool, usize, isize, u32, u64, i32, i64, f32, f64);
