//! Reverse-mode differentiation: the backward pass, its result, custom ops, and a checker for them.

mod backward;
mod check;
mod custom;
mod gradients;
mod pass;
mod rerun;
mod sum;

pub use check::{GradientCheck, check_gradients};
pub use custom::CustomOp;
pub use gradients::Gradients;
pub(crate) use rerun::{forget_since, sources};
