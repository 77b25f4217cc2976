//! Weight initialisation.

use super::Param;
use crate::device::{DType, Rng};
use crate::error::Result;
use crate::tensor::Tensor;

/// How a weight is initialised.
///
/// ```
/// # use oculograd::{Rng, nn::{Init, Linear}};
/// let rng = &mut Rng::new(0);
/// let positions = Init::Uniform(0.1).param(&[32, 8], rng)?;
/// let layer = Linear::new(8, 8, rng)?;
/// Init::Normal { mean: 0.0, deviation: 0.02 }.reset(&layer.weight, rng)?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Init {
    /// This value everywhere.
    Constant(f64),
    /// Uniform between minus and plus this bound.
    Uniform(f64),
    /// Normal.
    Normal {
        /// The mean.
        mean: f64,
        /// The standard deviation.
        deviation: f64,
    },
}

impl Init {
    /// PyTorch's default for a layer in which each output sums `fan_in` inputs.
    pub fn for_fan_in(fan_in: usize) -> Self {
        Self::Uniform(if fan_in == 0 { 0.0 } else { 1.0 / (fan_in as f64).sqrt() })
    }

    /// An `f32` tensor on the CPU.
    pub fn tensor(self, shape: &[usize], rng: &mut Rng) -> Result<Tensor> {
        match self {
            Self::Constant(value) => Tensor::full(shape, value, DType::F32),
            Self::Uniform(bound) => Tensor::rand(shape, DType::F32, rng)?.mul(2.0 * bound)?.sub(bound),
            Self::Normal { mean, deviation } => {
                Tensor::randn(shape, DType::F32, rng)?.mul(deviation)?.add(mean)
            }
        }
    }

    /// A new weight.
    pub fn param(self, shape: &[usize], rng: &mut Rng) -> Result<Param> {
        Param::new(self.tensor(shape, rng)?)
    }

    /// Gives an existing weight new values.
    pub fn reset(self, param: &Param, rng: &mut Rng) -> Result<()> {
        param.set(&self.tensor(param.tensor().shape(), rng)?)
    }
}
