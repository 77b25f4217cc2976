//! Other views of the same memory.

use super::shapes::{broadcast_shape, resolve_axis};
use crate::device::{Array, Dims, Layout, Order};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// # Views
///
/// ```
/// # use oculograd::{DType, Tensor};
/// let x = Tensor::arange(6, DType::I64)?.reshape(&[2, 3])?;
/// assert_eq!(x.t()?.flatten(0, 1)?.to_vec::<i64>()?, [0, 3, 1, 4, 2, 5]);
/// assert_eq!(x.flip(&[1])?.to_vec::<i64>()?, [2, 1, 0, 5, 4, 3]);
/// assert_eq!(x.unsqueeze(0)?.expand(&[4, 2, 3])?.permute(&[1, 2, 0])?.shape(), [2, 3, 4]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The same elements, in row-major order, under another shape. Copies only if strides cannot express it.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        Reshape { shape }.apply(&[self])
    }

    /// Joins the axes from `first` to `last`, both included.
    pub fn flatten(&self, first: isize, last: isize) -> Result<Self> {
        Flatten { first, last }.apply(&[self])
    }

    /// Inserts an axis of length 1, which gets the number `axis`.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Unsqueeze { axis }.apply(&[self])
    }

    /// Removes an axis if its length is 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        Squeeze { axis }.apply(&[self])
    }

    /// The axes in the order given.
    pub fn permute(&self, axes: &[isize]) -> Result<Self> {
        Permute { axes }.apply(&[self])
    }

    /// Swaps two axes.
    pub fn transpose(&self, a: isize, b: isize) -> Result<Self> {
        Transpose { axes: &[a, b] }.apply(&[self])
    }

    /// Swaps the last two axes: the transpose of each matrix.
    pub fn t(&self) -> Result<Self> {
        self.transpose(-2, -1)
    }

    /// Reverses the order of the elements along each of `axes`.
    pub fn flip(&self, axes: &[isize]) -> Result<Self> {
        Flip { axes }.apply(&[self])
    }

    /// Broadcasts to `shape`: repeats axes of length 1, and adds axes in front.
    pub fn expand(&self, shape: &[usize]) -> Result<Self> {
        Expand { shape }.apply(&[self])
    }
}

declare_op! {
    struct Reshape<'a>("reshape", DTypeRule::ANY) { shape: &'a [usize] }
    struct Flatten("flatten", DTypeRule::ANY) { first: isize, last: isize }
    struct Unsqueeze("unsqueeze", DTypeRule::ANY) { axis: isize }
    struct Squeeze("squeeze", DTypeRule::ANY) { axis: isize }
    struct Permute<'a>("permute", DTypeRule::ANY) { axes: &'a [isize] }
    struct Transpose<'a>("transpose", DTypeRule::ANY) { axes: &'a [isize] }
    struct Flip<'a>("flip", DTypeRule::ANY) { axes: &'a [isize] }
    struct Expand<'a>("expand", DTypeRule::ANY) { shape: &'a [usize] }
}

impl Primitive for Reshape<'_> {
    type Results = Array;
    /// The input's shape.
    type Saved = Dims;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Dims)> {
        let x = &inputs[0].array;
        let shape = self.shape;
        Layout::check_shape(self.name(), shape)?;
        let fits = shape.iter().product::<usize>() == x.numel();
        ensure!(fits, self.name(), "shape {:?} cannot become {shape:?}", x.shape());
        let result = match x.layout().reshape(shape) {
            Some(view) => x.view(view),
            None => copy::dense_copy(x, Order::RowMajor)?.view(Layout::dense(shape, Order::RowMajor)?),
        };
        Ok((result, x.layout().shape))
    }

    fn backward(shape: &Dims, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.reshape(shape)?)])
    }
}

impl Composite for Flatten {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let first = x.axis(self.name(), self.first)?;
        let last = x.axis(self.name(), self.last)?;
        ensure!(first <= last, self.name(), "axis {first} comes after axis {last}");
        let shape = x.shape();
        x.reshape(&[&shape[..first], &[shape[first..=last].iter().product()], &shape[last + 1..]].concat())
    }
}

impl Composite for Unsqueeze {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let (before, after) =
            x.shape().split_at(resolve_axis(self.name(), self.axis, x.rank() + 1, x.shape())?);
        x.reshape(&[before, &[1], after].concat())
    }
}

impl Composite for Squeeze {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let axis = x.axis(self.name(), self.axis)?;
        let shape = x.shape();
        if shape[axis] == 1 {
            x.reshape(&[&shape[..axis], &shape[axis + 1..]].concat())
        } else {
            Ok(x.clone())
        }
    }
}

impl Primitive for Permute<'_> {
    type Results = Array;
    /// The inverse permutation.
    type Saved = Dims<isize>;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0];
        let axes = self.axes;
        ensure!(axes.len() == x.rank(), self.name(), "axes {axes:?} do not fit shape {:?}", x.shape());
        let order = x.distinct_axes(self.name(), axes)?;
        let mut inverse = Dims::from(axes);
        order.iter().zip(0..).for_each(|(&axis, position)| inverse[axis] = position);
        Ok((x.array.view(x.array.layout().permute(&order)), inverse))
    }

    fn backward(inverse: &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.permute(inverse)?)])
    }
}

impl Primitive for Transpose<'_> {
    type Results = Array;
    /// The axes.
    type Saved = [isize; 2];

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0];
        let a = x.axis(self.name(), self.axes[0])?;
        let b = x.axis(self.name(), self.axes[1])?;
        let mut layout = *x.array.layout();
        layout.shape.swap(a, b);
        layout.strides.swap(a, b);
        Ok((x.array.view(layout), [self.axes[0], self.axes[1]]))
    }

    fn backward(&[a, b]: &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.transpose(a, b)?)])
    }
}

impl Primitive for Flip<'_> {
    type Results = Array;
    /// The axes.
    type Saved = Dims<isize>;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0];
        let axes = x.distinct_axes(self.name(), self.axes)?;
        let view = axes.iter().fold(*x.array.layout(), |view, &axis| view.flip(axis));
        Ok((x.array.view(view), self.axes.into()))
    }

    fn backward(axes: &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.flip(axes)?)])
    }
}

impl Primitive for Expand<'_> {
    type Results = Array;
    /// The input's shape.
    type Saved = Dims;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Dims)> {
        let x = inputs[0];
        let shape = self.shape;
        Layout::check_shape(self.name(), shape)?;
        let fits = broadcast_shape(x.shape(), shape).is_some_and(|joint| *joint == *shape);
        ensure!(fits, self.name(), "shape {:?} does not broadcast to {shape:?}", x.shape());
        Ok((x.array.view(x.array.layout().broadcast(shape)), x.owned_shape()))
    }

    fn backward(shape: &Dims, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.sum_to(shape)?)])
    }
}
