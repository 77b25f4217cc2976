//! The ops. Each checks its operands, calls a kernel, and records its gradient rule, all in one place.

mod attention;
mod batch_norm;
mod cast;
mod checks;
mod compare;
mod conv;
mod cross_entropy;
mod dropout;
mod elementwise;
mod extrema;
mod index;
mod join;
mod loss;
mod matmul;
mod norm;
mod operators;
mod pool;
mod recurrent;
mod reduce;
mod resize;
mod scan;
mod softmax;
mod view;

pub use attention::AttentionOptions;
pub use batch_norm::{Activation, BatchNormOptions, Normalized, Statistics};
pub use conv::ConvOptions;
pub use cross_entropy::CrossEntropyOptions;
pub use join::Pad;
pub use operators::Operand;
pub use pool::PoolOptions;
pub use recurrent::RnnWeights;
pub use resize::Interpolation;
pub use scan::ScanParameters;

pub use crate::kernels::conv::PaddingMode;
