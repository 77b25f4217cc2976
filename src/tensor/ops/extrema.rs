//! The largest and the smallest elements, and where they are.

use crate::device::{Array, Dims};
use crate::error::{Result, ensure};
use crate::kernels::extremum::Extremum;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, DTypeRule, Op, Primitive, attributes};

/// # Extrema
///
/// They take any dtype, and a NaN beats every number. The axes that they run over stay with length 1 if `keep` is
/// set. Equal extrema share the gradient, as in PyTorch's `amax`.
///
/// ```
/// # use oculograd::Tensor;
/// let x = Tensor::from_slice(&[1f32, 7.0, 3.0, 5.0, 2.0, 5.0], &[2, 3])?;
/// assert_eq!((x.min()?.item()?, x.max()?.item()?), (1.0, 7.0));
/// assert_eq!(x.max_over(&[1], false)?.to_vec::<f32>()?, [7.0, 5.0]);
/// assert_eq!(x.argmax(1, false)?.to_vec::<i64>()?, [1, 0]);
/// assert_eq!(x.argmin(0, true)?.shape(), [1, 3]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The largest element, as a scalar.
    pub fn max(&self) -> Result<Self> {
        self.max_over(&self.all_axes(), false)
    }

    /// The smallest element, as a scalar.
    pub fn min(&self) -> Result<Self> {
        self.min_over(&self.all_axes(), false)
    }

    /// The largest elements over `axes`.
    pub fn max_over(&self, axes: &[isize], keep: bool) -> Result<Self> {
        ReduceExtremum { which: Extremum::Max, axes, keep }.apply(&[self])
    }

    /// The smallest elements over `axes`.
    pub fn min_over(&self, axes: &[isize], keep: bool) -> Result<Self> {
        ReduceExtremum { which: Extremum::Min, axes, keep }.apply(&[self])
    }

    /// Where along `axis` the first of the largest elements is, as `i64`.
    pub fn argmax(&self, axis: isize, keep: bool) -> Result<Self> {
        ArgExtremum { which: Extremum::Max, axis, keep }.apply(&[self])
    }

    /// Where along `axis` the first of the smallest elements is, as `i64`.
    pub fn argmin(&self, axis: isize, keep: bool) -> Result<Self> {
        ArgExtremum { which: Extremum::Min, axis, keep }.apply(&[self])
    }
}

/// The position of `axis`, which must have an element to choose.
fn expect_elements(op: &'static str, x: &Tensor, axis: usize) -> Result<usize> {
    ensure!(x.shape()[axis] > 0, op, "axis {axis} of shape {:?} has no elements", x.shape());
    Ok(axis)
}

struct ReduceExtremum<'a> {
    which: Extremum,
    axes: &'a [isize],
    keep: bool,
}

impl Op for ReduceExtremum<'_> {
    fn name(&self) -> &'static str {
        if self.which == Extremum::Max { "max" } else { "min" }
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("axes", &self.axes), ("keep", &self.keep)])
    }
}

struct SavedExtrema {
    input: Tensor,
    /// With the reduced axes kept.
    extrema: Tensor,
    axes: Dims<isize>,
}

impl Primitive for ReduceExtremum<'_> {
    type Results = Array;
    type Saved = SavedExtrema;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, SavedExtrema)> {
        let x = inputs[0];
        let axes = x.distinct_axes(self.name(), self.axes)?;
        let mut extrema = x.array.clone();
        for &axis in axes.iter().rev() {
            [extrema, _] = self.which.find(&extrema, expect_elements(self.name(), x, axis)?)?;
        }
        let extrema = Tensor::constant(extrema);
        let result = extrema.clone().drop_reduced_axes(&axes, self.keep)?.array;
        Ok((result, SavedExtrema { input: x.detach(), extrema, axes: self.axes.into() }))
    }

    fn backward(saved: &SavedExtrema, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        let SavedExtrema { input, extrema, axes } = saved;
        let is_extremum = input.eq(extrema)?.to_dtype(input.dtype().widened())?;
        let ties = is_extremum.sum_over(axes, true)?;
        let share = upstream.reshape(extrema.shape())?.widened()?.div(ties)?;
        Ok(vec![Some(share.mul(is_extremum)?.converted(input.dtype())?)])
    }
}

struct ArgExtremum {
    which: Extremum,
    axis: isize,
    keep: bool,
}

impl Op for ArgExtremum {
    fn name(&self) -> &'static str {
        if self.which == Extremum::Max { "argmax" } else { "argmin" }
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("axis", &self.axis), ("keep", &self.keep)])
    }
}

impl Primitive for ArgExtremum {
    type Results = Array;
    type Saved = ();

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, ())> {
        let x = inputs[0];
        let axis = expect_elements(self.name(), x, x.axis(self.name(), self.axis)?)?;
        let [_, indices] = self.which.find(&x.array, axis)?;
        Ok((Tensor::constant(indices).drop_reduced_axes(&[axis], self.keep)?.array, ()))
    }
}
