//! Batched matrix products. The files here only describe the operands: the arithmetic is in `gemm/` for the
//! CPU and in `cuda_gemm/` for a GPU.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::cast;
use crate::device::Array;
use crate::error::Result;

/// `[batch.., m, k] · [batch.., k, n]`, where the batch axes of both broadcast to those of `shape`. A product
/// without batch axes may have a `bias` of `[n]`.
pub(crate) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let c = match Path::of(&[a, b]) {
        Path::Reference => reference::matmul(a, b, bias, shape),
        Path::Cpu => cpu::matmul(a, b, bias, shape),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::matmul(a, b, bias, shape),
    };
    cast(&c?, a.dtype())
}

/// `x` with its batch axes broadcast to those of `shape`.
fn broadcast_batch(x: &Array, shape: &[usize]) -> Array {
    let full = [&shape[..shape.len() - 2], &x.shape()[x.shape().len() - 2..]].concat();
    x.view(x.layout().broadcast(&full))
}
