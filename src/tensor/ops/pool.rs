//! Pooling over the last two axes of `[batch, channels, height, width]`.

use crate::device::{Array, Layout};
use crate::error::{Result, ensure};
use crate::kernels::pool::{Axis, Pool, Windows};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, attributes, declare_op};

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
        AvgPool(options.into()).apply(&[self])
    }

    /// The mean of each of `[height, width]` windows that cover the input as evenly as they can.
    pub fn adaptive_avg_pool2d(&self, size: [usize; 2]) -> Result<Self> {
        AdaptiveAvgPool { size }.apply(&[self])
    }

    /// The maximum of each window. The first of equal maxima gets the gradient.
    pub fn max_pool2d(&self, options: impl Into<PoolOptions>) -> Result<Self> {
        MaxPool(options.into()).apply(&[self])
    }
}

/// The height and the width of `x`.
fn image_size(op: &'static str, x: &Tensor) -> Result<[usize; 2]> {
    let [_, _, height, width] = x.dims_for(op, "the input")?;
    ensure!(height > 0 && width > 0, op, "shape {:?} has no pixels", x.shape());
    Ok([height, width])
}

/// The windows that take the last two axes of `x` to `size`.
pub(super) fn windows_for_size(
    op: &'static str,
    x: &Tensor,
    size: [usize; 2],
    windows: Windows,
) -> Result<Pool> {
    let input = image_size(op, x)?;
    let fits =
        (0..2).all(|axis| input[axis].checked_mul(size[axis]).is_some_and(|area| area < usize::MAX / 8));
    ensure!(fits, op, "size {size:?} is too large for shape {:?}", x.shape());
    Layout::check_shape(op, &[&x.shape()[..2], &size].concat())?;
    Ok(Pool { axes: [0, 1].map(|axis| Axis { input: input[axis], output: size[axis], windows }) })
}

impl PoolOptions {
    /// The windows that these settings lay over `x`.
    fn windows(self, op: &'static str, x: &Tensor) -> Result<Pool> {
        let size = image_size(op, x)?;
        let axis = |axis: usize| {
            let [input, kernel, stride, padding] =
                [size, self.kernel, self.stride, self.padding].map(|x| x[axis]);
            let is_valid = kernel > 0 && stride > 0 && padding <= kernel / 2;
            ensure!(
                is_valid,
                op,
                "kernel and stride must be positive, and padding at most half the kernel: {self:?}"
            );
            let holds_a_window = input.checked_add(2 * padding).is_some_and(|padded| padded >= kernel);
            ensure!(holds_a_window, op, "the kernel is larger than shape {:?}: {self:?}", x.shape());
            let output = (input + 2 * padding - kernel) / stride + 1;
            Ok(Axis { input, output, windows: Windows::Sliding { kernel, stride, padding } })
        };
        Ok(Pool { axes: [axis(0)?, axis(1)?] })
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("kernel", &self.kernel), ("stride", &self.stride), ("padding", &self.padding)])
    }
}

struct AvgPool(PoolOptions);

impl Op for AvgPool {
    fn name(&self) -> &'static str {
        "avg_pool2d"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        self.0.attributes()
    }
}

impl Composite for AvgPool {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        WindowAverage::new(self.0.windows(self.name(), inputs[0])?).apply(inputs)
    }
}

declare_op! {
    struct AdaptiveAvgPool("adaptive_avg_pool2d", DTypeRule::FLOATS) { size: [usize; 2] }
}

impl Composite for AdaptiveAvgPool {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        WindowAverage::new(windows_for_size(self.name(), inputs[0], self.size, Windows::Adaptive)?)
            .apply(inputs)
    }
}

/// A weighted average over each window. That is a linear map, so it and its transpose are each other's gradient.
#[derive(Clone, Copy)]
pub(super) struct WindowAverage {
    pool: Pool,
    is_transposed: bool,
}

impl WindowAverage {
    pub(super) fn new(pool: Pool) -> Self {
        Self { pool, is_transposed: false }
    }
}

impl Op for WindowAverage {
    fn name(&self) -> &'static str {
        "window_average"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }
}

impl Primitive for WindowAverage {
    type Results = Array;
    type Saved = Self;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self)> {
        let x = &inputs[0].array;
        let result =
            if self.is_transposed { self.pool.average_backward(x)? } else { self.pool.average(x)? };
        Ok((result, *self))
    }

    fn backward(op: &Self, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(Self { is_transposed: !op.is_transposed, ..*op }.apply(&[&upstream])?)])
    }
}

struct MaxPool(PoolOptions);

impl Op for MaxPool {
    fn name(&self) -> &'static str {
        "max_pool2d"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        self.0.attributes()
    }
}

impl Primitive for MaxPool {
    type Results = Array;
    type Saved = MaxUnpool;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, MaxUnpool)> {
        let pool = self.0.windows(self.name(), inputs[0])?;
        let [result, indices] = pool.maximum(&inputs[0].array)?;
        Ok((result, MaxUnpool { pool, indices }))
    }

    fn backward(unpool: &MaxUnpool, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(unpool.clone().apply(&[&upstream])?)])
    }
}

/// The gradient of a max pool: each element goes back to where its maximum was.
#[derive(Clone)]
struct MaxUnpool {
    pool: Pool,
    /// Of each maximum, within its image's channel.
    indices: Array,
}

impl Op for MaxUnpool {
    fn name(&self) -> &'static str {
        "max_unpool2d"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::FLOATS
    }
}

impl Primitive for MaxUnpool {
    type Results = Array;
    /// The indices.
    type Saved = Tensor;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Tensor)> {
        let result = self.pool.maximum_backward(&self.indices, &inputs[0].array)?;
        Ok((result, Tensor::constant(self.indices.clone())))
    }

    fn backward(indices: &Tensor, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        let picked = upstream.flatten(2, 3)?.gather(2, &indices.flatten(2, 3)?)?;
        Ok(vec![Some(picked.reshape(indices.shape())?)])
    }
}
