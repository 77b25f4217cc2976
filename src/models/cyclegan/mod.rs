//! The CycleGAN of Fuhl et al. (2019), which segments an eye by translating its image into its masks.

mod network;
mod step;

pub use network::{CycleGanConfig, Discriminator, Generator};
pub use step::{CycleGan, CycleGanLosses, CycleGanTrainer, StepConfig};
