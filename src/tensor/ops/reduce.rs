//! Sums, means and variances.

use crate::device::{Array, DType, Dims};
use crate::error::Result;
use crate::kernels::{cumsum, reduce};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// # Sums
///
/// ```
/// # use oculograd::Tensor;
/// let x = Tensor::from_slice(&[1f32, 2.0, 3.0, 6.0], &[2, 2])?;
/// assert_eq!((x.sum()?.item()?, x.mean()?.item()?), (12.0, 3.0));
/// assert_eq!(x.sum_over(&[0], false)?.to_vec::<f32>()?, [4.0, 8.0]);
/// assert_eq!(x.mean_over(&[-1], true)?.shape(), [2, 1]);
/// assert_eq!(x.var_over(&[0], 0, false)?.to_vec::<f32>()?, [1.0, 4.0]);
/// assert_eq!(x.cumsum(1)?.to_vec::<f32>()?, [1.0, 3.0, 3.0, 9.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The sum of all elements, as a scalar. Integers and booleans sum to `i64`.
    pub fn sum(&self) -> Result<Self> {
        self.sum_over(&self.all_axes(), false)
    }

    /// The mean of all elements, as a scalar.
    pub fn mean(&self) -> Result<Self> {
        self.mean_over(&self.all_axes(), false)
    }

    /// Sums over `axes`, which stay with length 1 if `keep` is set.
    pub fn sum_over(&self, axes: &[isize], keep: bool) -> Result<Self> {
        Sum { axes, keep }.apply(&[self])
    }

    /// Averages over `axes`, which stay with length 1 if `keep` is set.
    pub fn mean_over(&self, axes: &[isize], keep: bool) -> Result<Self> {
        Mean { axes, keep }.apply(&[self])
    }

    /// The unbiased variance of all elements, as a scalar.
    pub fn var(&self) -> Result<Self> {
        self.var_over(&self.all_axes(), 1, false)
    }

    /// The variance over `axes`, which stay with length 1 if `keep` is set. The sum of squares is divided by the
    /// count less `correction`: PyTorch's default is 1, and norms use 0.
    pub fn var_over(&self, axes: &[isize], correction: usize, keep: bool) -> Result<Self> {
        Variance { axes, correction, keep }.apply(&[self])
    }

    /// The running sums along `axis`. Integers and booleans sum to `i64`.
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        Cumsum { axis }.apply(&[self])
    }

    /// Undoes a broadcast from `shape`, as its gradient needs.
    pub(super) fn sum_to(&self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            return Ok(self.clone());
        }
        let added = self.rank() - shape.len();
        let axes = (0..self.rank()).filter(|&axis| axis < added || shape[axis - added] == 1);
        self.sum_over(&axes.map(|axis| axis as isize).collect::<Dims<_>>(), true)?.reshape(shape)
    }

    /// The sum before it is rounded to a half-precision dtype.
    fn widened_sum(&self, op: &'static str, axes: &[isize], keep: bool) -> Result<Self> {
        let axes = self.distinct_axes(op, axes)?;
        WidenedSum { axes: &axes }.apply(&[self])?.drop_reduced_axes(&axes, keep)
    }

    /// Without the `axes` that were reduced to length 1, unless they are to be kept.
    pub(super) fn drop_reduced_axes(self, axes: &[usize], keep: bool) -> Result<Self> {
        let others = (0..self.rank()).filter(|axis| !axes.contains(axis)).map(|axis| self.shape()[axis]);
        if keep { Ok(self) } else { self.reshape(&others.collect::<Dims>()) }
    }

    pub(super) fn all_axes(&self) -> Dims<isize> {
        (0..self.rank() as isize).collect()
    }
}

declare_op! {
    struct Sum<'a>("sum", DTypeRule::ANY) { axes: &'a [isize], keep: bool }
    struct Mean<'a>("mean", DTypeRule::FLOATS) { axes: &'a [isize], keep: bool }
    struct Variance<'a>("var", DTypeRule::FLOATS.widening()) { axes: &'a [isize], correction: usize, keep: bool }
    struct Cumsum("cumsum", DTypeRule::ANY) { axis: isize }
    /// The axes stay with length 1, and the result has the [widened](DType::widened) dtype.
    struct WidenedSum<'a>("sum", DTypeRule::ANY) { axes: &'a [usize] }
}

impl Composite for Sum<'_> {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let total = x.widened_sum(self.name(), self.axes, self.keep)?;
        if x.dtype().is_float() { total.converted(x.dtype()) } else { Ok(total) }
    }
}

impl Composite for Mean<'_> {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let total = x.widened_sum(self.name(), self.axes, self.keep)?;
        let count = x.numel() / total.numel().max(1);
        total.div(count)?.converted(x.dtype())
    }
}

impl Composite for Variance<'_> {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        let count: usize =
            x.distinct_axes(self.name(), self.axes)?.iter().map(|&axis| x.shape()[axis]).product();
        // The first mean is rounded at the size of the values, and the second takes that error out.
        let shifted = x.sub(x.detach().mean_over(self.axes, true)?)?;
        let deviations = shifted.sub(shifted.mean_over(self.axes, true)?)?;
        // Scaled by a power of two, which rounds nothing, the sum overflows only if the variance does.
        let degrees = count.saturating_sub(self.correction);
        let scale = degrees.isqrt().saturating_add(1).next_power_of_two() as f64;
        let squares = deviations.div(scale)?.square()?;
        squares.sum_over(self.axes, self.keep)?.div(degrees as f64 / (scale * scale))
    }
}

impl Primitive for WidenedSum<'_> {
    type Results = Array;
    /// The input's.
    type Saved = (Dims, DType);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0];
        let reduced_shape = self.axes.iter().fold(x.owned_shape(), |shape, &axis| shape.with(axis, 1));
        Ok((reduce::sum(&x.array, reduced_shape)?, (x.owned_shape(), x.dtype())))
    }

    fn backward((shape, dtype): &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.converted(*dtype)?.expand(shape)?)])
    }
}

impl Primitive for Cumsum {
    type Results = Array;
    /// The axis.
    type Saved = isize;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, isize)> {
        let x = inputs[0];
        Ok((cumsum::cumsum(&x.array, x.axis(self.name(), self.axis)?)?, self.axis))
    }

    /// An element is in every later sum, so its gradient is the running sum from the other end.
    fn backward(&axis: &isize, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.flip(&[axis])?.cumsum(axis)?.flip(&[axis])?)])
    }
}
