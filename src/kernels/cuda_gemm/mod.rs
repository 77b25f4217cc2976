//! A GPU's one matrix product, under matmul and the convolutions. `product.cuh` explains its three forms.

mod launch;
mod tier;

pub(super) use tier::Tier;

use crate::device::Array;

/// What the rows, the depth and the lines of B are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Forward,
    DataGradient,
    WeightGradient,
}

/// One axis of the patches: tap `t` of pixel `p` reads position `origin + p * stride + t * step` of the source.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub pixels: usize,
    pub taps: usize,
    pub source: usize,
    pub origin: isize,
    pub stride: usize,
    pub step: isize,
}

impl Side {
    /// Each pixel reads itself.
    pub(super) fn plain(pixels: usize) -> Self {
        Self { pixels, taps: 1, source: pixels, origin: 0, stride: 1, step: 1 }
    }
}

/// A dense convolution that makes a part of C.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    pub sides: [Side; 2],
    pub b_offset: usize,
    pub c_offset: usize,
}

/// One or more products of one shape. A and B are [prepared](Tier::prepare), and strides count elements.
pub(super) struct Product<'a> {
    pub form: Form,
    pub tier: Tier,
    /// Those of the op itself, without padding.
    pub multiply_adds: usize,
    pub a: &'a Array,
    pub b: &'a Array,
    /// For each instance and column.
    pub bias: Option<&'a Array>,
    /// Only a data gradient has more than one.
    pub phases: Vec<Phase>,
    pub images: usize,
    pub reflect: bool,
    /// The elements of one tap, in whole chunks.
    pub channels: usize,
    pub columns: usize,
    /// The rows of a weight gradient and the lines of B, where they stop short of the padded channels.
    pub most_rows: usize,
    pub b_lines: usize,
    /// The matrices of a batch, or the groups of a convolution, and how far apart they are in A, B and C.
    pub instances: usize,
    pub instance_strides: [usize; 3],
    /// From one line to the next in A and B, and from one row to the next in C.
    pub line_strides: [usize; 3],
    /// For a data gradient: from tap to tap in B, down and across.
    pub b_tap_strides: [usize; 2],
    /// For a data gradient: from image to image and from line to line in C.
    pub c_strides: [usize; 2],
}
