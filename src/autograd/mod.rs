//! Reverse-mode differentiation: the backward pass, its result, and a checker for it.

mod backward;
mod check;

pub use backward::Gradients;
pub use check::{GradientCheck, check_gradients};
