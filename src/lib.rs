//! Tensors, reverse-mode autograd and hand-written kernels, with two eye-tracking models built on them.

mod atomic_file;
mod autograd;
mod device;
mod error;
mod kernels;
mod tensor;

#[cfg(feature = "eye")]
pub mod data;
#[cfg(feature = "eye")]
pub mod models;
pub mod nn;
pub mod optim;
pub mod train;

pub use autograd::{GradientCheck, Gradients, check_gradients};
pub use device::{DType, Device, Element, Precision, Rng, TensorOptions};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use tensor::*;
