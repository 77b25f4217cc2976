//! The CPU's GEMM, `C = A · B + bias`, under matmul, the convolutions and the recurrences.
//!
//! A is M x K, B is K x N and C is M x N. The design is that of GotoBLAS and BLIS: cache blocking, a packed
//! B, and a macro-kernel around a micro-kernel that keeps MR x NR accumulators in registers. It departs from
//! BLIS in three ways:
//!
//! - **A is never packed.** The micro-kernel broadcasts `A[i, k]` from `row_offset[i] + k_offset[k]`. Two
//!   such offsets describe a strided matrix and the im2col matrix of an image alike, so a convolution needs
//!   no im2col buffer: it is an implicit GEMM.
//! - **Rows may skip parts of K.** Rows come in [`RowGroup`]s, and each group lists the [`KSegment`]s that it
//!   sums over. The pixels on an image's border leave out the taps that fall on padding in this way.
//! - **Threads share nothing.** Each takes a tile of C, packs the blocks of B that it needs, accumulates in
//!   its own scratch memory and writes to C once.
//!
//! In BLIS's terms, a *panel* here is a micro-panel (KC x NR), and a *block* of B is its KC x NC panel. The
//! macro-kernel here also contains BLIS's KC loop and the packing of B.
//!
//! # From a caller to the micro-kernel
//!
//! 1. The caller describes where A, B and C lie, as a [`Problem`]. `matmul/cpu.rs` is the simplest example:
//!    one group with one segment. `conv/implicit_gemm.rs` is the general one.
//! 2. [`Gemm::new`] chooses KC and splits the segments at its multiples. A [`Gemm`] holds no data, so it can
//!    be kept and run many times.
//! 3. [`Gemm::run`] checks the bounds of A once, cuts C into macro-tiles of about MC x NC, and hands those to
//!    the threads. If C is small and K long, it splits K too (split-K), and adds the partial results in
//!    order.
//! 4. The macro-kernel computes one macro-tile:
//!
//!    ```text
//!    for each block of KC rows of B:
//!        pack the block into panels of NR columns
//!        for each row group with segments in this block:
//!            for each panel:
//!                for each MR rows:
//!                    micro-kernel: sum over the segments, and prefetch a little of B's next block
//!    epilogue: add the bias and store to C
//!    ```
//!
//! Two variants share these loops. With N of 3 or less (*skinny*), vectors along N would be nearly empty, so
//! a dot-product kernel vectorises along K. Under `Precision::Bf16`, A and B are rounded to pairs of bf16,
//! and each multiply-add takes two values of k.
//!
//! Winograd convolutions and the recurrences have blocking and threads of their own. They skip steps 1 to 4,
//! and call the micro-kernel through [`SmallGemm`].
//!
//! # Reproducibility
//!
//! KC and the split of K, which fix the order of every sum, follow from the [`Problem`] alone. The thread
//! count only changes the size of the macro-tiles, that is, which thread computes an element. So every thread
//! count gives the same bits.
//!
//! # Files
//!
//! Each imports only from those below it.
//!
//! | File | Job |
//! |---|---|
//! | `driver.rs` | [`Gemm`]: KC, split-K, the macro-tiles and the threads. |
//! | `small.rs` | [`SmallGemm`] and [`PackedB`]: single-threaded products with a B that is already packed. |
//! | `macro_kernel.rs` | The loops over one macro-tile, and the epilogue. |
//! | `micro_kernel.rs` | The MR x NR micro-kernel, and the skinny one. |
//! | `arithmetic.rs` | One multiply-add in `f32` or bf16, and the conversion to bf16 pairs. |
//! | `pack.rs` | Packing B. |
//! | `prefetch.rs` | The queue of cache lines that the micro-kernel prefetches. |
//! | `problem.rs` | The caller's description. |

mod arithmetic;
mod driver;
mod macro_kernel;
mod micro_kernel;
mod pack;
mod prefetch;
mod problem;
mod small;

pub(super) use driver::Gemm;
pub(super) use micro_kernel::MR;
pub(super) use pack::MatrixB;
pub(super) use prefetch::PrefetchQueue;
pub(super) use problem::{BatchOffsets, KSegment, LayoutB, Problem, RowGroup, RowOffsets, RowRepeat};
pub(super) use small::{PackedB, SmallGemm};
