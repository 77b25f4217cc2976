//! The largest and the smallest elements, and where they are.

use crate::device::Array;
use crate::error::{Result, ensure};
use crate::kernels::extremum::Extremum;
use crate::tensor::Tensor;
use crate::tensor::record::record_unary;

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
        self.extremum("max", Extremum::Max, axes, keep)
    }

    /// The smallest elements over `axes`.
    pub fn min_over(&self, axes: &[isize], keep: bool) -> Result<Self> {
        self.extremum("min", Extremum::Min, axes, keep)
    }

    /// Where along `axis` the first of the largest elements is, as `i64`.
    pub fn argmax(&self, axis: isize, keep: bool) -> Result<Self> {
        self.place("argmax", Extremum::Max, axis, keep)
    }

    /// Where along `axis` the first of the smallest elements is, as `i64`.
    pub fn argmin(&self, axis: isize, keep: bool) -> Result<Self> {
        self.place("argmin", Extremum::Min, axis, keep)
    }

    fn place(&self, op: &'static str, which: Extremum, axis: isize, keep: bool) -> Result<Self> {
        let axis = self.axis(op, axis)?;
        let [_, places] = self.find(op, which, &self.array, axis)?;
        Self::constant(places).reduced(&[axis], keep)
    }

    fn extremum(&self, op: &'static str, which: Extremum, axes: &[isize], keep: bool) -> Result<Self> {
        let (positions, axes) = (self.distinct_axes(op, axes)?, axes.to_vec());
        let step = |x: Array, &axis: &usize| self.find(op, which, &x, axis).map(|[values, _]| values);
        let result = positions.iter().rev().try_fold(self.array.clone(), step)?;
        let (x, y) = (self.detach(), Self::constant(result.clone()));
        let rule = move |upstream: Self| {
            let winners = x.eq(&y)?.to_dtype(x.dtype().widened())?;
            upstream.widened()?.div(winners.sum_over(&axes, true)?)?.mul(winners)?.to_dtype(x.dtype())
        };
        record_unary(op, result, self, rule)?.reduced(&positions, keep)
    }

    fn find(&self, op: &'static str, which: Extremum, x: &Array, axis: usize) -> Result<[Array; 2]> {
        ensure!(x.shape()[axis] > 0, op, "axis {axis} of shape {:?} has no elements", self.shape());
        which.find(x, axis)
    }
}
