//! Naming the parameters of a model.

use std::collections::HashSet;

use super::{Param, Weights};
use crate::device::{DType, Device};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// Anything that holds parameters. [`module!`](crate::module) implements it for a struct.
///
/// `forward` is not part of it: each layer takes and gives what suits it.
pub trait Module {
    /// Shows each part to the visitor.
    fn visit(&self, visitor: &mut Visitor);

    /// Every weight and buffer with its key, such as `conv1.0.weight`.
    fn state(&self) -> Vec<(String, Param)> {
        let mut visitor = Visitor { key: String::new(), found: Vec::new() };
        self.visit(&mut visitor);
        visitor.found
    }

    /// Every weight, once, frozen or not; no buffers.
    fn parameters(&self) -> Vec<Param> {
        let (params, mut seen) = (self.state().into_iter().map(|(_, param)| param), HashSet::new());
        params.filter(|param| !param.is_buffer() && seen.insert(param.identity())).collect()
    }

    /// The elements of all [`parameters`](Self::parameters).
    fn parameter_count(&self) -> usize {
        self.parameters().iter().map(|param| param.tensor().numel()).sum()
    }

    /// Freezes or thaws every weight.
    fn set_requires_grad(&self, requires_grad: bool) {
        self.parameters().iter().for_each(|param| param.set_requires_grad(requires_grad));
    }

    /// Converts the floating-point weights and buffers.
    fn to_dtype(&self, dtype: DType) -> Result<()> {
        ensure!(dtype.is_float(), "to_dtype", "weights cannot be {dtype}");
        convert(self.state(), &|x| if x.dtype().is_float() { x.to_dtype(dtype) } else { Ok(x) })
    }

    /// Moves the weights and buffers.
    fn to_device(&self, device: Device) -> Result<()> {
        convert(self.state(), &|x| x.to_device(device))
    }

    /// The current values of the weights and buffers, to save or to load into another model.
    fn weights(&self) -> Weights {
        self.state().into_iter().map(|(key, param)| (key, param.tensor().detach())).collect()
    }

    /// Takes over `weights`, which must have exactly this model's keys and shapes. An error names what does not
    /// fit, and leaves the model unchanged.
    fn load(&self, weights: &Weights) -> Result<()> {
        weights.load_into(&self.state())
    }
}

fn convert(state: Vec<(String, Param)>, conversion: &dyn Fn(Tensor) -> Result<Tensor>) -> Result<()> {
    let values =
        state.iter().map(|(_, param)| conversion(param.tensor().detach())).collect::<Result<Vec<_>>>()?;
    state.iter().zip(values).for_each(|((_, param), value)| param.replace(value.array));
    Ok(())
}

/// Collects parameters under their keys.
pub struct Visitor {
    key: String,
    found: Vec<(String, Param)>,
}

impl Visitor {
    /// Visits a parameter or a module under `name`. An empty name adds nothing to its keys.
    pub fn part(&mut self, name: impl std::fmt::Display, part: &(impl Module + ?Sized)) {
        let (outer, name) = (self.key.len(), name.to_string());
        if outer > 0 && !name.is_empty() {
            self.key.push('.');
        }
        self.key.push_str(&name);
        part.visit(self);
        self.key.truncate(outer);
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

/// Implements [`Module`] for a struct from the fields that hold parameters. A field's key is its name, unless
/// `as` gives another.
///
/// ```
/// use oculograd::nn::{Linear, Module};
///
/// struct Head {
///     hidden: Linear,
///     out: Linear,
/// }
/// oculograd::module!(Head { hidden, out as "fc.2" });
///
/// let rng = &mut oculograd::Rng::new(0);
/// let head = Head { hidden: Linear::new(8, 4, rng)?, out: Linear::without_bias(4, 2, rng)? };
/// let keys: Vec<_> = head.state().into_iter().map(|(key, _)| key).collect();
/// assert_eq!(keys, ["hidden.weight", "hidden.bias", "fc.2.weight"]);
/// # Ok::<(), oculograd::Error>(())
/// ```
#[macro_export]
macro_rules! module {
    ($Type:ty { $($field:ident $(as $key:literal)?),* $(,)? }) => {
        impl $crate::nn::Module for $Type {
            fn visit(&self, visitor: &mut $crate::nn::Visitor) {
                $(visitor.part([$($key,)? stringify!($field)][0], &self.$field);)*
            }
        }
    };
}
