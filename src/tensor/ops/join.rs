//! Joining tensors, and padding, which joins a tensor with its borders.

use std::borrow::Borrow;

use crate::device::{Array, Layout};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, attributes, declare_op};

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
        Cat { axis }.apply(&Vec::from_iter(parts.iter().map(Borrow::borrow)))
    }

    /// Joins tensors of one shape along a new axis, which gets the number `axis`.
    pub fn stack(parts: &[impl Borrow<Tensor>], axis: isize) -> Result<Self> {
        Stack { axis }.apply(&Vec::from_iter(parts.iter().map(Borrow::borrow)))
    }

    /// Adds borders. As in PyTorch, `widths` has the widths before and after the last axis, then those of the
    /// axis before it, and so on.
    pub fn pad(&self, widths: &[usize], mode: Pad) -> Result<Self> {
        Padding { widths, mode }.apply(&[self])
    }
}

declare_op! {
    struct Cat("cat", DTypeRule::ANY) { axis: isize }
    struct Stack("stack", DTypeRule::ANY) { axis: isize }
}

impl Primitive for Cat {
    type Results = Array;
    /// The length of each part along the axis, and the axis.
    type Saved = (Vec<usize>, isize);

    fn forward(&self, parts: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let op = self.name();
        ensure!(!parts.is_empty(), op, "needs at least one tensor");
        let first = parts[0].owned_shape();
        let axis = parts[0].axis(op, self.axis)?;
        for part in parts {
            let fits = part.rank() == first.len() && part.shape() == &*first.with(axis, part.shape()[axis]);
            ensure!(
                fits,
                op,
                "shapes {first:?} and {:?} differ in more than axis {}",
                part.shape(),
                self.axis
            );
        }
        let lens: Vec<usize> = parts.iter().map(|part| part.shape()[axis]).collect();
        let shape = first.with(axis, lens.iter().fold(0, |sum, &len| len.saturating_add(sum)));
        Layout::check_shape(op, &shape)?;
        let arrays = Vec::from_iter(parts.iter().map(|part| &part.array));
        Ok((copy::concatenate(&arrays, axis, &shape)?, (lens, self.axis)))
    }

    fn backward((lens, axis): &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(upstream.split(lens, *axis)?.into_iter().map(Some).collect())
    }
}

impl Composite for Stack {
    type Results = Tensor;

    fn compose(&self, parts: &[&Tensor]) -> Result<Tensor> {
        for part in parts {
            let [first, own] = [parts[0].shape(), part.shape()];
            ensure!(own == first, self.name(), "shapes {first:?} and {own:?} differ");
        }
        let slices = parts.iter().map(|part| part.unsqueeze(self.axis)).collect::<Result<Vec<_>>>()?;
        Tensor::cat(&slices, self.axis)
    }
}

struct Padding<'a> {
    widths: &'a [usize],
    mode: Pad,
}

impl Op for Padding<'_> {
    fn name(&self) -> &'static str {
        "pad"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        let (mode, value) = match self.mode {
            Pad::Constant(value) => ("Constant".into(), Some(value)),
            mode => (format!("{mode:?}"), None),
        };
        attributes(&[("widths", &self.widths), ("mode", &mode), ("value", &value)])
    }
}

impl Composite for Padding<'_> {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let widths = self.widths;
        let fits = widths.len().is_multiple_of(2) && widths.len() <= 2 * x.rank();
        ensure!(fits, self.name(), "widths {widths:?} are not pairs for axes of shape {:?}", x.shape());
        let mut padded = x.clone();
        for (pair, axis) in widths.chunks(2).zip((0..x.rank()).rev()).filter(|(pair, _)| **pair != [0, 0]) {
            let before = self.border(&padded, axis, pair[0], Edge::Start)?;
            let after = self.border(&padded, axis, pair[1], Edge::End)?;
            padded = Tensor::cat(&[before, padded, after], axis as isize)?;
        }
        Ok(padded)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Start,
    End,
}

impl Padding<'_> {
    /// The `width` slices that go beside one edge of `x`.
    fn border(&self, x: &Tensor, axis: usize, width: usize, edge: Edge) -> Result<Tensor> {
        let mode = self.mode;
        let len = x.shape()[axis];
        let needed = match mode {
            Pad::Constant(_) => 0,
            Pad::Reflect => width.saturating_add(1),
            Pad::Replicate => 1,
            Pad::Circular => width,
        };
        let fits = len >= needed;
        ensure!(
            fits,
            self.name(),
            "axis {axis} of shape {:?} is too short for {mode:?} by {width}",
            x.shape()
        );
        let slices_at = |edge: Edge, skip: usize, count: usize| {
            x.narrow(axis as isize, if edge == Edge::End { len - skip - count } else { skip }, count)
        };
        let shape = x.owned_shape().with(axis, width);
        match mode {
            Pad::Constant(value) => Tensor::broadcast_constant(&shape, value, x.options()),
            Pad::Reflect => slices_at(edge, 1, width)?.flip(&[axis as isize]),
            Pad::Replicate => slices_at(edge, 0, 1)?.expand(&shape),
            Pad::Circular => slices_at(if edge == Edge::End { Edge::Start } else { Edge::End }, 0, width),
        }
    }
}
