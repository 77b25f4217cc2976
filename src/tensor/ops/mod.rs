//! The ops. Each checks its operands, calls a kernel, and records its gradient rule, all in one place.

mod cast;
mod checks;
mod conv;
mod dropout;
mod elementwise;
mod gru;
mod join;
mod loss;
mod matmul;
mod norm;
mod operators;
mod pool;
mod reduce;
mod scan;
mod view;

pub use conv::ConvOptions;
pub use gru::GruWeights;
pub use join::Pad;
pub use norm::{Activation, BatchNormOptions, Normalized, Statistics};
pub use operators::Operand;
pub use pool::PoolOptions;
pub use scan::ScanParameters;

pub use crate::kernels::conv::PaddingMode;
