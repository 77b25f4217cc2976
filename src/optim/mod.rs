//! Optimizers and learning-rate schedules.

mod adam;
mod schedule;

pub use adam::{Adam, AdamConfig};
pub use schedule::CosineWarmRestarts;
