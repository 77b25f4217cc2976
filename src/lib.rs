//! Tensors, reverse-mode autograd and hand-written kernels, with two eye-tracking models built on them.

mod device;
mod error;

#[cfg(feature = "eye")]
pub mod data;

pub use device::Rng;
pub use error::{Error, Result};
