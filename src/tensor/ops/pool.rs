//! Pooling over the last two axes of `[batch, channels, height, width]`.

use crate::device::{Array, Layout};
use crate::error::{Result, ensure};
use crate::kernels::pool::{Axis, Pool, Windows};
use crate::tensor::Tensor;
use crate::tensor::record::record_unary;

/// The windows of a pool. A number converts into square windows of that size, side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolOptions {
    /// The height and width of a window.
    pub kernel: [usize; 2],
    /// The step from one window to the next. A last window that does not fit is left out.
    pub stride: [usize; 2],
    /// Added at both ends; at most half the kernel.
    pub padding: [usize; 2],
}

impl From<usize> for PoolOptions {
    fn from(size: usize) -> Self {
        Self { kernel: [size; 2], stride: [size; 2], padding: [0; 2] }
    }
}

/// # Pooling
///
/// ```
/// # use oculograd::{DType, PoolOptions, Tensor};
/// let x = Tensor::arange(8, DType::F32)?.reshape(&[1, 1, 2, 4])?;
/// assert_eq!(x.avg_pool2d(2)?.to_vec::<f32>()?, [2.5, 4.5]);
/// assert_eq!(x.max_pool2d(PoolOptions { stride: [1, 1], ..2.into() })?.to_vec::<f32>()?, [5.0, 6.0, 7.0]);
/// assert_eq!(x.adaptive_avg_pool2d([1, 1])?.item()?, 3.5);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The mean of each window. Padding counts as zeros.
    pub fn avg_pool2d(&self, options: impl Into<PoolOptions>) -> Result<Self> {
        self.average("avg_pool2d", self.sliding("avg_pool2d", options.into())?)
    }

    /// The mean of each of `[height, width]` windows that cover the input as evenly as they can.
    pub fn adaptive_avg_pool2d(&self, size: [usize; 2]) -> Result<Self> {
        self.average("adaptive_avg_pool2d", self.fitting("adaptive_avg_pool2d", size, Windows::Adaptive)?)
    }

    /// The maximum of each window. The first of equal maxima gets the gradient.
    pub fn max_pool2d(&self, options: impl Into<PoolOptions>) -> Result<Self> {
        let pool = self.sliding("max_pool2d", options.into())?;
        let [result, places] = pool.maximum(&self.array)?;
        record_unary("max_pool2d", result, self, move |upstream| upstream.unpooled(pool, places.clone()))
    }

    /// The gradient of a maximum: each element goes back to its place in the plane.
    fn unpooled(&self, pool: Pool, places: Array) -> Result<Self> {
        record_unary("max_pool2d", pool.maximum_backward(&places, &self.array)?, self, move |upstream| {
            let index = Self::constant(places.clone()).flatten(2, 3)?;
            upstream.flatten(2, 3)?.gather(2, &index)?.reshape(places.shape())
        })
    }

    /// This and [`spread`](Self::spread) are each other's gradient.
    pub(super) fn average(&self, op: &'static str, pool: Pool) -> Result<Self> {
        record_unary(op, pool.average(&self.array)?, self, move |upstream| upstream.spread(op, pool))
    }

    fn spread(&self, op: &'static str, pool: Pool) -> Result<Self> {
        record_unary(op, pool.average_backward(&self.array)?, self, move |upstream| {
            upstream.average(op, pool)
        })
    }

    /// Windows that take the last two axes to `size`.
    pub(super) fn fitting(&self, op: &'static str, size: [usize; 2], windows: Windows) -> Result<Pool> {
        let input = self.plane(op)?;
        let fits =
            (0..2).all(|axis| input[axis].checked_mul(size[axis]).is_some_and(|area| area < usize::MAX / 8));
        ensure!(fits, op, "size {size:?} is too large for shape {:?}", self.shape());
        Layout::check_shape(op, &[&self.shape()[..2], &size].concat())?;
        Ok(Pool { axes: [0, 1].map(|axis| Axis { input: input[axis], output: size[axis], windows }) })
    }

    fn plane(&self, op: &'static str) -> Result<[usize; 2]> {
        self.expect_floats(op, [])?;
        let [_, _, height, width] = self.dims_for(op, "the input")?;
        ensure!(height > 0 && width > 0, op, "shape {:?} has no pixels", self.shape());
        Ok([height, width])
    }

    fn sliding(&self, op: &'static str, options: PoolOptions) -> Result<Pool> {
        let plane = self.plane(op)?;
        let axis = |axis: usize| {
            let [input, kernel, stride, padding] =
                [plane, options.kernel, options.stride, options.padding].map(|x| x[axis]);
            let valid = kernel > 0 && stride > 0 && padding <= kernel / 2;
            ensure!(
                valid,
                op,
                "kernel and stride must be positive, and padding at most half the kernel: {options:?}"
            );
            let padded = input.checked_add(2 * padding).filter(|&padded| padded >= kernel);
            ensure!(padded.is_some(), op, "the kernel is larger than shape {:?}: {options:?}", self.shape());
            let output = (input + 2 * padding - kernel) / stride + 1;
            Ok(Axis { input, output, windows: Windows::Sliding { kernel, stride, padding } })
        };
        Ok(Pool { axes: [axis(0)?, axis(1)?] })
    }
}
