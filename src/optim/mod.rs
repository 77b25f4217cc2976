//! Optimizers, learning-rate schedules and clipping.

mod adam;
mod clip;
mod member;
mod optimizer;
mod schedule;
mod sgd;

pub use adam::{Adam, AdamConfig};
pub use clip::{clip_grad_norm, clip_grad_value};
pub use optimizer::{Optimizer, OptimizerConfig, ParamGroup};
pub use schedule::{CosineWarmRestarts, LinearDecay, RateSchedule, StepDecay};
pub use sgd::{Sgd, SgdConfig};
