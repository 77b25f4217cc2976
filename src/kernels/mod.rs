//! The arithmetic. Kernels take and return [`Array`]s, and trust the shapes that their ops have checked.
//!
//! Each family has a folder:
//! - `mod.rs` says what the family computes, holds its geometry, and dispatches on a [`Path`];
//! - `reference.rs` defines the result in naive loops;
//! - `cpu.rs` is the vectorised, threaded version;
//! - `cuda.rs` launches the kernels of the `.cu` file beside it.
//!
//! In a backward kernel, `upstream` is the gradient of the forward result (PyTorch's `grad_output`), and `dx`
//! is the gradient of `x`. An array's "widened" dtype is the one that it is accumulated in: `f32` for `bf16`
//! and `f16`.

#![allow(unsafe_code)]

pub(crate) mod adam;
pub(crate) mod batch_norm;
pub(crate) mod conv;
pub(crate) mod copy;
#[cfg(feature = "cuda")]
mod cuda_gemm;
pub(crate) mod cumsum;
pub(crate) mod elementwise;
pub(crate) mod extremum;
mod floats;
mod gemm;
pub(crate) mod index;
mod lines;
pub(crate) mod loss;
pub(crate) mod matmul;
mod ndarray;
pub(crate) mod pool;
pub(crate) mod random;
pub(crate) mod recurrent;
pub(crate) mod reduce;
pub(crate) mod row_norm;
pub(crate) mod scan;
pub(crate) mod sgd;
pub(crate) mod softmax;
#[cfg(feature = "cuda")]
mod strided;

use crate::device::{Array, DType, Device};

/// The grain size of a memory-bound kernel: the number of elements in one parallel task.
const TASK_ELEMENTS: usize = 16 << 10;

/// Which implementation of a family serves a call. Every family matches on this, so the compiler lists what a
/// new device still lacks.
enum Path {
    /// Plain loops: `f64`, integers and empty arrays. The result is `f64`, or `i64` for integers.
    Reference,
    /// Vectorised and threaded, with at least one element in every operand. The result is `f32`.
    Cpu,
    /// On a GPU, for any dtype and size. The result is `f32`, or `i64` for integers.
    #[cfg(feature = "cuda")]
    Cuda,
}

impl Path {
    fn of(operands: &[&Array]) -> Self {
        let has_fast_kernel =
            operands[0].dtype().widened() == DType::F32 && operands.iter().all(|x| x.numel() > 0);
        match operands[0].device() {
            Device::Cpu if has_fast_kernel => Self::Cpu,
            Device::Cpu => Self::Reference,
            #[cfg(feature = "cuda")]
            Device::Cuda(_) => Self::Cuda,
        }
    }
}

/// How many rows of `len` elements make one task.
fn rows_per_task(len: usize) -> usize {
    TASK_ELEMENTS.div_ceil(len.max(1))
}
