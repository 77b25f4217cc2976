//! The ops, by family. Each file has the methods of `Tensor` first, and then the op values that they apply, with
//! their shape checks and gradient rules. `tensor/op/` says what such a value is.

mod arithmetic;
mod attention;
mod batch_norm;
mod cast;
mod compare;
mod conv;
mod conv_options;
mod create;
mod cross_entropy;
mod dropout;
mod extrema;
mod index;
mod join;
mod loss;
mod matmul;
mod norm;
mod pool;
mod recurrent;
mod reduce;
mod resize;
mod scan;
mod select;
mod shapes;
mod softmax;
mod split;
mod unary;
mod view;

pub use arithmetic::Operand;
pub use attention::AttentionOptions;
pub use batch_norm::{Activation, BatchNormOptions, Normalized, Statistics};
pub use conv_options::ConvOptions;
pub use cross_entropy::CrossEntropyOptions;
pub use join::Pad;
pub use pool::PoolOptions;
pub use recurrent::RnnWeights;
pub use resize::Interpolation;
pub use scan::ScanParameters;

pub use crate::kernels::conv::PaddingMode;
