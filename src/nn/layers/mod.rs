//! The layers. Each holds parameters, and leaves the arithmetic to tensor ops.

mod attention;
mod batch_norm;
mod conv;
mod dropout;
mod embedding;
mod gru;
mod linear;
mod lstm;
mod mamba;
mod norm;
mod recurrent;
mod selective_ssm;
mod sequential;

pub use attention::{AttentionMasks, MultiheadAttention};
pub use batch_norm::{BatchNorm, BatchNormConfig};
pub use conv::{Conv, Conv1d, Conv2d, ConvConfig, ConvTranspose2d};
pub use dropout::Dropout;
pub use embedding::Embedding;
pub use gru::Gru;
pub use linear::Linear;
pub use lstm::{Lstm, LstmState};
pub use mamba::{Mamba, MambaConfig, MambaState};
pub use norm::{GroupNorm, InstanceNorm, LayerNorm, RmsNorm};
pub use recurrent::RnnConfig;
pub use selective_ssm::SelectiveSsm;
pub use sequential::{Layer, Sequential};
