//! Layers, parameters and weight files. Defaults and key names are PyTorch's, so weights load both ways.

mod batch_norm;
mod captured_step;
mod conv;
mod dropout;
mod gru;
mod init;
#[cfg(feature = "cuda")]
mod journal;
mod linear;
mod mamba;
mod mode;
mod module;
mod param;
#[cfg(feature = "cuda")]
mod replay;
#[cfg(feature = "cuda")]
mod replays;
mod rms_norm;
mod selective_ssm;
mod weights;

pub use batch_norm::{BatchNorm, BatchNormConfig};
pub use captured_step::CapturedStep;
pub use conv::{Conv, Conv1d, Conv2d, ConvConfig, ConvTranspose2d};
pub use dropout::Dropout;
pub use gru::{Gru, GruConfig};
pub use init::Init;
pub use linear::Linear;
pub use mamba::{Mamba, MambaConfig, MambaState};
pub use mode::Mode;
pub use module::{Module, Visitor};
pub use param::Param;
pub use rms_norm::RmsNorm;
pub use selective_ssm::SelectiveSsm;
pub use weights::Weights;
