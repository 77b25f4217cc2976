//! The same values in another dtype, on another device, or in another order in memory.

use crate::device::{Array, DType, Device, Order};
use crate::error::Result;
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// # Conversions
///
/// ```
/// # use oculograd::{DType, Device, Tensor};
/// let x = Tensor::from_slice(&[-1.7f32, 2.5], &[1, 2, 1, 1])?.to_device(Device::best())?;
/// assert_eq!(x.to_dtype(DType::I64)?.to_vec::<i64>()?, [-1, 2]);
/// assert_eq!(x.channels_last()?.to_vec::<f32>()?, x.contiguous()?.to_vec::<f32>()?);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// Converts the elements. Floats become integers by rounding toward 0, which ends the gradient's path.
    pub fn to_dtype(&self, dtype: DType) -> Result<Self> {
        ToDType { dtype }.apply(&[self])
    }

    /// The tensor on `device`; a copy only if it is elsewhere.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        ToDevice { device }.apply(&[self])
    }

    /// The tensor with its elements in row-major order in memory. No op needs this.
    pub fn contiguous(&self) -> Result<Self> {
        Contiguous { name: "contiguous", order: Order::RowMajor }.apply(&[self])
    }

    /// The tensor with axis 1 innermost in memory, which convolutions, norms and pools read without a copy.
    pub fn channels_last(&self) -> Result<Self> {
        Contiguous { name: "channels_last", order: Order::ChannelsLast }.apply(&[self])
    }

    /// In the dtype for sums, so that an op made of others rounds once.
    pub(crate) fn widened(&self) -> Result<Self> {
        self.converted(self.dtype().widened())
    }

    /// [`to_dtype`](Self::to_dtype) for the library's own use, in which no op is applied if nothing changes.
    pub(crate) fn converted(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self.clone()) } else { self.to_dtype(dtype) }
    }

    /// This tensor, dense in `order`. It is a copy only if it is not that already.
    pub(crate) fn contiguous_in(&self, order: Order) -> Result<Self> {
        Contiguous { name: "contiguous", order }.apply(&[self])
    }
}

declare_op! {
    struct ToDType("to_dtype", DTypeRule::ANY) { dtype: DType }
    struct ToDevice("to_device", DTypeRule::ANY) { device: Device }
    /// [`ToDType`], when the dtype is another.
    struct Cast("to_dtype", DTypeRule::ANY) { dtype: DType }
    /// [`ToDevice`], when the device is another.
    struct Transfer("to_device", DTypeRule::ANY) { device: Device }
}

/// A conversion that changes nothing gives the tensor itself, so a variable stays that variable.
impl Composite for ToDType {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        if inputs[0].dtype() == self.dtype {
            Ok(inputs[0].clone())
        } else {
            Cast { dtype: self.dtype }.apply(inputs)
        }
    }
}

impl Composite for ToDevice {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let device = self.device;
        if inputs[0].device() == device { Ok(inputs[0].clone()) } else { Transfer { device }.apply(inputs) }
    }
}

impl Primitive for Cast {
    type Results = Array;
    /// The input's.
    type Saved = DType;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, DType)> {
        Ok((copy::cast(&inputs[0].array, self.dtype)?, inputs[0].dtype()))
    }

    fn backward(dtype: &DType, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.to_dtype(*dtype)?)])
    }
}

impl Primitive for Transfer {
    type Results = Array;
    /// The input's.
    type Saved = Device;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Device)> {
        Ok((copy::transfer(&inputs[0].array, self.device)?, inputs[0].device()))
    }

    fn backward(device: &Device, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream.to_device(*device)?)])
    }
}

struct Contiguous {
    name: &'static str,
    order: Order,
}

impl Op for Contiguous {
    fn name(&self) -> &'static str {
        self.name
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }
}

impl Primitive for Contiguous {
    type Results = Array;
    type Saved = ();

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, ())> {
        Ok((copy::contiguous(&inputs[0].array, self.order)?, ()))
    }

    fn backward((): &(), upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(upstream)])
    }
}
