//! Two-dimensional convolution and its two gradients.
//!
//! # One function for three passes
//!
//! Along each axis, output position `o` reads input position `i = o * stride + t * dilation - padding`
//! through tap `t` of the filter. Call such a triple `(i, t, o)` a *connection*. Each pass sums over all
//! connections, and they differ only in which [`Operand`] is the result:
//!
//! | `wanted` | Computes | Also known as |
//! |---|---|---|
//! | `Output` | `y[o] += x[i] * w[t]` | forward, fprop |
//! | `Input` | `dx[i] += dy[o] * w[t]` | data gradient, dgrad; the forward pass of a transposed convolution |
//! | `Weight` | `dw[t] += x[i] * dy[o]` | weight gradient, wgrad |
//!
//! So there is one entry point, [`convolve`], which computes any operand from the other two under one
//! [`Geometry`]. The three passes are also each other's derivatives: the gradient of a given operand is
//! [`convolve`] again, with that operand as `wanted` and the upstream gradient in the place of the former
//! result. That is the whole gradient rule, to any order, apart from the bias's sum.
//!
//! # The way of one call
//!
//! 1. `Conv2d::forward` (`nn/layers/conv.rs`) calls `Tensor::conv2d` (`tensor/ops/conv.rs`), which applies the
//!    composite op `Convolution`.
//! 2. Its `compose` checks the shapes, builds the [`Geometry`] and applies the primitive op `ConvPass`, whose
//!    `forward` calls [`convolve`] for the `Output`.
//! 3. `primitive` in `tensor/op/apply.rs` records a node of the graph.
//! 4. In the backward pass, `walk` (`autograd/pass.rs`) reaches that node and runs `ConvPass::backward`. That
//!    applies `ConvPass` for the `Input` and for the `Weight`, if they need gradients.
//!
//! Each call of [`convolve`] goes by device and dtype to one of:
//!
//! | File | Algorithm | Where the arithmetic is |
//! |---|---|---|
//! | `reference.rs` | The sums above, for `f64` and empty operands | There |
//! | `cpu.rs` | Depthwise | `depthwise.rs` |
//! | | Winograd | `winograd/`, around the micro-kernel of `gemm/` |
//! | | Sparse input | `sparse.rs` |
//! | | Implicit GEMM | `implicit_gemm.rs` describes it, `gemm/` runs it |
//! | `cuda.rs` | Depthwise | `cuda_direct.rs` launches `direct.cu` |
//! | | Implicit GEMM | `cuda.rs` describes it, `cuda_gemm/` runs it |
//!
//! Each device takes the first algorithm that applies; `cpu.rs` has the conditions. The fast kernels read
//! activations as NHWC and the weight as HWIO ([`Operand::order`]), and an operand that lies otherwise is
//! copied first. They write `f32` in that same order, which [`convolve`] casts to the operands' dtype.

mod connections;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod cuda_direct;
mod depthwise;
mod geometry;
mod implicit_gemm;
mod padding;
mod reference;
mod sparse;
mod winograd;

pub use geometry::PaddingMode;
pub(crate) use geometry::{Axis, Geometry, Operand};

use super::Path;
use super::copy::cast;
use crate::device::Array;
use crate::error::Result;

/// Computes the operand `wanted` from the other two, which are `given` in the order of [`Operand::others`].
/// If `wanted` is an activation, a `bias` is added to each of its channels.
pub(crate) fn convolve(
    geometry: &Geometry,
    wanted: Operand,
    given: [&Array; 2],
    bias: Option<&Array>,
) -> Result<Array> {
    if geometry.shape(wanted).contains(&0) {
        return Array::empty(&geometry.shape(wanted), wanted.order(), given[0].options());
    }
    let result = match Path::of(&given) {
        Path::Reference => reference::convolve(geometry, wanted, given, bias),
        Path::Cpu => cpu::convolve(geometry, wanted, given, bias),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::convolve(geometry, wanted, given, bias),
    };
    cast(&result?, given[0].dtype())
}
