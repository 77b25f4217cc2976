//! The same values in another dtype, on another device, or in another order in memory.

use crate::device::{DType, Device, Order};
use crate::error::Result;
use crate::kernels::copy;
use crate::tensor::Tensor;
use crate::tensor::record::record_unary;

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
        let own = self.dtype();
        if dtype == own {
            return Ok(self.clone());
        }
        let result = copy::cast(&self.array, dtype)?;
        if !dtype.is_float() {
            return Ok(Self::constant(result));
        }
        record_unary("to_dtype", result, self, move |upstream| upstream.to_dtype(own))
    }

    /// The tensor on `device`; a copy only if it is elsewhere.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        let own = self.device();
        if device == own {
            return Ok(self.clone());
        }
        let result = copy::transfer(&self.array, device)?;
        record_unary("to_device", result, self, move |upstream| upstream.to_device(own))
    }

    /// The tensor with its elements in row-major order in memory. No op needs this.
    pub fn contiguous(&self) -> Result<Self> {
        self.arranged(Order::RowMajor)
    }

    /// The tensor with axis 1 innermost in memory, which convolutions, norms and pools read without a copy.
    pub fn channels_last(&self) -> Result<Self> {
        self.arranged(Order::ChannelsLast)
    }

    /// In the dtype for sums, so that an op made of others rounds once.
    pub(crate) fn widened(&self) -> Result<Self> {
        self.to_dtype(self.dtype().widened())
    }

    pub(crate) fn arranged(&self, order: Order) -> Result<Self> {
        record_unary("arrange", copy::arrange(&self.array, order)?, self, Ok)
    }
}
