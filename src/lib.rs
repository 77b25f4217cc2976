//! Tensors, reverse-mode autograd and hand-written CPU and CUDA kernels, with two eye-tracking models
//! built on them.
//!
//! | Start at | For |
//! |---|---|
//! | [`Tensor`] | Arrays, ops and gradients. |
//! | [`Device`], [`Precision`] | Where and how they are computed. |
//! | [`module!`], [`nn`], [`optim`] | Models, layers, weight files and optimizers. |
//! | [`Tensor::grad`], [`CustomOp`], [`nn::recompute`], [`detect_nan`] | More of autograd. |
//! | [`profile`], [`observe`] | Where the time goes, and watching each op. |
//! | [`train`] | A training loop with checkpoints. |
//! | `data`, `models` | Eye tracking, with the feature `eye`. |
//!
//! The package's `docs/` has a guide, and a table for those who come from PyTorch.

// The examples in these pages are tests too.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
#[cfg(doctest)]
#[doc = include_str!("../docs/guide.md")]
struct Guide;

mod atomic_file;
mod autograd;
mod device;
mod error;
mod kernels;
#[cfg(feature = "npy")]
mod npy_header;
mod profiler;
mod tensor;

#[cfg(feature = "eye")]
pub mod data;
#[cfg(feature = "eye")]
pub mod models;
pub mod nn;
pub mod optim;
pub mod train;

pub use autograd::{CustomOp, GradientCheck, Gradients, check_gradients};
#[cfg(feature = "cuda")]
pub use device::cuda::{KernelLaunch, trace_kernels};
pub use device::{DType, Device, Element, Precision, Rng, TensorOptions};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use profiler::{Profile, ProfileRow, profile};
pub use tensor::*;
