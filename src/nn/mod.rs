//! Layers, parameters and weight files. Defaults and key names are PyTorch's, so weights load both ways.

mod attention;
mod batch_norm;
mod captured_step;
mod conv;
mod declare;
mod dropout;
mod embedding;
mod gru;
mod init;
#[cfg(feature = "cuda")]
mod journal;
mod linear;
mod loading;
mod lstm;
mod mamba;
mod mode;
mod module;
mod named_gradients;
mod norm;
mod param;
mod recompute;
mod recurrent;
#[cfg(feature = "cuda")]
mod replay;
#[cfg(feature = "cuda")]
mod replays;
mod selective_ssm;
mod sequential;
mod snapshot;
mod summary;
mod weight_file;
mod weights;

pub use attention::{AttentionMasks, MultiheadAttention};
pub use batch_norm::{BatchNorm, BatchNormConfig};
pub use captured_step::CapturedStep;
pub use conv::{Conv, Conv1d, Conv2d, ConvConfig, ConvTranspose2d};
pub use dropout::Dropout;
pub use embedding::Embedding;
pub use gru::Gru;
pub use init::Init;
pub use linear::Linear;
pub use loading::KeyReport;
pub use lstm::{Lstm, LstmState};
pub use mamba::{Mamba, MambaConfig, MambaState};
pub use mode::Mode;
pub use module::{Module, Visitor};
pub use norm::{GroupNorm, InstanceNorm, LayerNorm, RmsNorm};
pub use param::Param;
pub use recompute::recompute;
pub use recurrent::RnnConfig;
pub use selective_ssm::SelectiveSsm;
pub use sequential::{Layer, Sequential};
pub use weights::Weights;
