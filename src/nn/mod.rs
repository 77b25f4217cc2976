//! Layers, parameters and weight files. Defaults and key names are PyTorch's, so weights load both ways.

// Each of these uses only those above it:
//
// mode              Training or evaluation.
// recompute/        Activation checkpointing, and the snapshot through which `Param` reads during it.
// param             `Param`, and the tracking of those that a captured step uses.
// init, summary     Initial values, and the table of a model's layers.
// weights/          State dicts, safetensors files, and loading them into parameters.
// module            The `Module` trait. `module_macro` implements it for a struct.
// named_gradients   Gradients as a state dict.
// layers/           The layers.
// capture/          Training steps as CUDA graphs.
mod capture;
mod init;
mod layers;
mod mode;
mod module;
mod module_macro;
mod named_gradients;
mod param;
mod recompute;
mod summary;
mod weights;

pub use capture::CapturedStep;
pub use init::Init;
pub use layers::*;
pub use mode::Mode;
pub use module::{Module, Visitor};
pub use param::Param;
pub use recompute::recompute;
pub use weights::{KeyReport, Weights};
