//! The description of an implicit GEMM. All offsets and strides count elements.

use super::math_mode::MathMode;
use crate::device::Array;

/// The pass of a convolution, which decides what M, N and K are. The [module](super) has the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::kernels) enum Operator {
    /// The forward pass.
    Fprop,
    /// The data gradient.
    Dgrad,
    /// The weight gradient.
    Wgrad,
}

/// One spatial axis of the im2col matrix A. Tap `t` of pixel `p` reads the activation at
/// `origin + p * stride + t * dilation`. Outside `0..source_len` is padding.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct PatchAxis {
    pub pixels: usize,
    pub taps: usize,
    pub source_len: usize,
    pub origin: isize,
    pub stride: usize,
    /// Negative for a data gradient, which flips the filter.
    pub dilation: isize,
}

impl PatchAxis {
    /// One tap, with which each pixel reads itself.
    pub(in crate::kernels) fn identity(pixels: usize) -> Self {
        Self { pixels, taps: 1, source_len: pixels, origin: 0, stride: 1, dilation: 1 }
    }
}

/// A convolution that computes a part of C. The data gradient of a strided convolution has one for each phase
/// of the stride, with only the taps that reach that phase. Every other problem has a single one.
#[derive(Clone, Copy)]
pub(in crate::kernels) struct Phase {
    /// Height, then width.
    pub axes: [PatchAxis; 2],
    /// Where its first tap is in B, and its first pixel in C.
    pub b_offset: usize,
    pub c_offset: usize,
}

/// A batch of GEMMs of one shape. A and B are [prepared](MathMode::prepare).
pub(in crate::kernels) struct Problem<'a> {
    pub operator: Operator,
    pub math: MathMode,
    /// For reporting the cost: those of the op itself, without the padding to chunks and tiles.
    pub multiply_adds: usize,
    pub a: &'a Array,
    pub b: &'a Array,
    /// A value for each column of each GEMM of the batch.
    pub bias: Option<&'a Array>,
    pub phases: Vec<Phase>,
    /// The images in A.
    pub images: usize,
    /// Whether padding mirrors the image instead of being 0. `Dgrad` ignores it.
    pub reflect: bool,
    /// The elements of A for each tap, in whole chunks.
    pub channels: usize,
    /// N.
    pub columns: usize,
    /// For `Wgrad`: M, the rows of C that are stored. A convolution gives taps x padded channels, and a matmul its
    /// M without padding.
    pub wgrad_rows: usize,
    /// For `Fprop` and `Wgrad`: the rows that B has. K may be padded beyond them, and there B reads as 0.
    pub b_rows: usize,
    /// The independent GEMMs: the matrices of a batched matmul, or the groups of a convolution.
    pub batch: usize,
    /// From one of those to the next in A, B and C.
    pub batch_strides: [usize; 3],
    /// The leading dimensions: from pixel to pixel in A, from line to line in B, and from row to row in C.
    pub lda: usize,
    pub ldb: usize,
    pub ldc: usize,
    /// For `Dgrad`: from one tap of a phase to the next in B, along y and along x.
    pub b_tap_strides: [usize; 2],
    /// For `Dgrad`, whose phases interleave in C: from image to image, and along y. `ldc` is the stride along
    /// x.
    pub c_strides: [usize; 2],
}
