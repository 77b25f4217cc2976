//! Sums, means and variances.

use crate::device::Dims;
use crate::error::Result;
use crate::kernels::{cumsum, reduce};
use crate::tensor::Tensor;
use crate::tensor::record::record_unary;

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
        let total = self.wide_sum("sum", axes, keep)?;
        if self.dtype().is_float() { total.to_dtype(self.dtype()) } else { Ok(total) }
    }

    /// Averages over `axes`, which stay with length 1 if `keep` is set.
    pub fn mean_over(&self, axes: &[isize], keep: bool) -> Result<Self> {
        self.expect_floats("mean", [])?;
        let total = self.wide_sum("mean", axes, keep)?;
        total.div((self.numel() / total.numel().max(1)) as f64)?.to_dtype(self.dtype())
    }

    /// The unbiased variance of all elements, as a scalar.
    pub fn var(&self) -> Result<Self> {
        self.var_over(&self.all_axes(), 1, false)
    }

    /// The variance over `axes`, which stay with length 1 if `keep` is set. The sum of squares is divided by the
    /// count less `correction`: PyTorch's default is 1, and norms use 0.
    pub fn var_over(&self, axes: &[isize], correction: usize, keep: bool) -> Result<Self> {
        self.expect_floats("var", [])?;
        let count: usize = self.distinct_axes("var", axes)?.iter().map(|&axis| self.shape()[axis]).product();
        let x = self.widened()?;
        let squares = x.sub(x.mean_over(axes, true)?)?.square()?.sum_over(axes, keep)?;
        squares.div(count.saturating_sub(correction) as f64)?.to_dtype(self.dtype())
    }

    /// The running sums along `axis`. Integers and booleans sum to `i64`.
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        let result = cumsum::cumsum(&self.array, self.axis("cumsum", axis)?)?;
        record_unary("cumsum", result, self, move |upstream| {
            upstream.flip(&[axis])?.cumsum(axis)?.flip(&[axis])
        })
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

    /// The sum before it is rounded to a narrow dtype.
    fn wide_sum(&self, op: &'static str, axes: &[isize], keep: bool) -> Result<Self> {
        let (axes, shape, dtype) = (self.distinct_axes(op, axes)?, self.array.layout().shape, self.dtype());
        let result = reduce::sum(&self.array, axes.iter().fold(shape, |shape, &axis| shape.with(axis, 1)))?;
        let total = record_unary(op, result, self, move |upstream| upstream.to_dtype(dtype)?.expand(&shape))?;
        total.reduced(&axes, keep)
    }

    /// Without the `axes` that were reduced to length 1, unless they are to be kept.
    pub(super) fn reduced(self, axes: &[usize], keep: bool) -> Result<Self> {
        let others = (0..self.rank()).filter(|axis| !axes.contains(axis)).map(|axis| self.shape()[axis]);
        if keep { Ok(self) } else { self.reshape(&others.collect::<Dims>()) }
    }

    pub(super) fn all_axes(&self) -> Dims<isize> {
        (0..self.rank() as isize).collect()
    }
}
