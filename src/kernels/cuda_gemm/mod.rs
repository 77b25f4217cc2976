//! A GPU's GEMM, `C = A · B + bias`, under matmul and the convolutions. It is an implicit GEMM in the manner
//! of CUTLASS: A is the im2col matrix of an NHWC activation, whose addresses are computed while tiles are
//! loaded. A plain matrix is the special case of an image of one row and a filter of one tap.
//!
//! # Operands
//!
//! An operand is a table of *lines* whose elements are contiguous: for A, a line is one pixel's patch. Every
//! load is an aligned *chunk* of 16 bytes, so callers first [prepare](MathMode::prepare) A and B, which pads
//! the channels where needed. An operand is *K-major* if its lines run along K. The three [`Operator`]s are
//! the three combinations that the kernels read without a transposed copy:
//!
//! | Operator | M | N | K | K-major | As a matmul of row-major matrices |
//! |---|---|---|---|---|---|
//! | `Fprop` | output pixels | output channels | taps x input channels | A | `A · B` |
//! | `Dgrad` | input pixels | input channels | taps x output channels | A and B | `A · Bᵀ` |
//! | `Wgrad` | taps x input channels | output channels | output pixels | neither | `Aᵀ · B` |
//!
//! # From a caller to a kernel
//!
//! 1. The caller (`conv/cuda.rs`, `matmul/cuda.rs`) picks the [`MathMode`], prepares A and B and fills in a
//!    [`Problem`].
//! 2. [`Problem::run`] chooses the threadblock tile and the split of K, and launches the kernel named after
//!    its math mode, operator and tile, such as `tf32_forward_128x128`.
//! 3. Each threadblock computes one tile of C over one split of K. Its main loop loads 64 bytes of K of both
//!    operands into shared memory (a *K step*) while it multiplies an earlier step. Its epilogue adds the
//!    bias and stores `f32`.
//! 4. If K was split, another kernel adds the partial results in a fixed order. There are no atomics. The
//!    split depends on the shapes, the math mode and the number of multiprocessors, so one card always gives
//!    the same bits.
//!
//! | File | Job |
//! |---|---|
//! | `problem.rs` | The caller's description. |
//! | `math_mode.rs` | `f32`, TF32 or bf16, and preparing operands for it. |
//! | `launch.rs` | The tile, split-K, the kernel's parameters and the launch. |
//! | `problem.cuh` | Those parameters, a threadblock's part of C, and the addresses of A and B. |
//! | `shared_tile.cuh` | One operand's K step in shared memory: its swizzle, and which thread copies what. |
//! | `simt.cu` | The main loop in `f32`, on CUDA cores. |
//! | `tensor_core.cuh` | The main loop on tensor cores, which `tf32.cu` and `bf16.cu` instantiate. |

mod launch;
mod math_mode;
mod problem;

pub(super) use math_mode::MathMode;
pub(super) use problem::{Operator, PatchAxis, Phase, Problem};
