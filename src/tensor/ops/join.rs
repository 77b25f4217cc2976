//! Joining tensors, and padding, which joins a tensor with its borders.

use std::borrow::Borrow;

use crate::device::Layout;
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::SecondDerivative;
use crate::tensor::record::{only, record_many};

/// What [`Tensor::pad`] fills the border with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pad {
    /// This value.
    Constant(f64),
    /// The tensor mirrored about its first and last element.
    Reflect,
    /// The first and last element.
    Replicate,
    /// The other end of the tensor.
    Circular,
}

/// # Joining and padding
///
/// ```
/// # use oculograd::{Pad, Tensor};
/// let x = Tensor::from_slice(&[1f32, 2.0, 3.0], &[3])?;
/// assert_eq!(Tensor::cat(&[&x, &x], 0)?.shape(), [6]);
/// assert_eq!(Tensor::stack(&[&x, &x], 0)?.shape(), [2, 3]);
/// assert_eq!(x.pad(&[2, 1], Pad::Reflect)?.to_vec::<f32>()?, [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// Joins tensors along an axis that they have. All their other axes must agree.
    pub fn cat(parts: &[impl Borrow<Tensor>], axis: isize) -> Result<Self> {
        concatenate(&parts.iter().map(Borrow::borrow).collect::<Vec<_>>(), axis)
    }

    /// Joins tensors of one shape along a new axis, which gets the number `axis`.
    pub fn stack(parts: &[impl Borrow<Tensor>], axis: isize) -> Result<Self> {
        Self::cat(&parts.iter().map(|part| part.borrow().unsqueeze(axis)).collect::<Result<Vec<_>>>()?, axis)
    }

    /// Adds borders. As in PyTorch, `widths` has the widths before and after the last axis, then those of the
    /// axis before it, and so on.
    pub fn pad(&self, widths: &[usize], mode: Pad) -> Result<Self> {
        let fits = widths.len().is_multiple_of(2) && widths.len() <= 2 * self.rank();
        ensure!(fits, "pad", "widths {widths:?} are not pairs for axes of shape {:?}", self.shape());
        let mut padded = self.clone();
        for (pair, axis) in widths.chunks(2).zip((0..self.rank()).rev()).filter(|(pair, _)| **pair != [0, 0])
        {
            let (before, after) =
                (padded.border(axis, pair[0], mode, false)?, padded.border(axis, pair[1], mode, true)?);
            padded = Self::cat(&[before, padded, after], axis as isize)?;
        }
        Ok(padded)
    }

    fn border(&self, axis: usize, width: usize, mode: Pad, at_end: bool) -> Result<Self> {
        let (len, shape) = (self.shape()[axis], self.array.layout().shape.with(axis, width));
        let needed = match mode {
            Pad::Constant(_) => 0,
            Pad::Reflect => width.saturating_add(1),
            Pad::Replicate => 1,
            Pad::Circular => width,
        };
        ensure!(
            len >= needed,
            "pad",
            "axis {axis} of shape {:?} is too short for {mode:?} by {width}",
            self.shape()
        );
        let end = |last: bool, skip: usize, count: usize| {
            self.narrow(axis as isize, if last { len - skip - count } else { skip }, count)
        };
        match mode {
            Pad::Constant(value) => Self::broadcast_constant(&shape, value, self.options()),
            Pad::Reflect => end(at_end, 1, width)?.flip(&[axis as isize]),
            Pad::Replicate => end(at_end, 0, 1)?.expand(&shape),
            Pad::Circular => end(!at_end, 0, width),
        }
    }
}

fn concatenate(parts: &[&Tensor], axis: isize) -> Result<Tensor> {
    ensure!(!parts.is_empty(), "cat", "needs at least one tensor");
    let (first, position) = (parts[0].array.layout().shape, parts[0].axis("cat", axis)?);
    parts[0].expect_alike("cat", parts.iter().copied())?;
    for part in parts {
        let fits =
            part.rank() == first.len() && part.shape() == &*first.with(position, part.shape()[position]);
        ensure!(fits, "cat", "shapes {first:?} and {:?} differ in more than axis {axis}", part.shape());
    }
    let lens: Vec<usize> = parts.iter().map(|part| part.shape()[position]).collect();
    let shape = first.with(position, lens.iter().fold(0, |sum, &len| len.saturating_add(sum)));
    Layout::check_shape("cat", &shape)?;
    let result =
        copy::concatenate(&parts.iter().map(|part| &part.array).collect::<Vec<_>>(), position, &shape)?;
    let operands: Vec<_> = parts.iter().copied().map(Some).collect();
    let rule = move |upstream, _: &[bool], _: &_| {
        Ok(only(upstream).split(&lens, axis)?.into_iter().map(Some).collect())
    };
    Ok(record_many("cat", vec![result], &operands, SecondDerivative::ByRule, rule)?.remove(0))
}
