//! Making tensors from values, constants and random numbers.

use super::Tensor;
use crate::device::{Array, Element, Layout, Order, Rng, TensorOptions};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::random::{self, Distribution};

/// # Making tensors
///
/// ```
/// # use oculograd::{DType, Device, Rng, Tensor};
/// let x = Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let (zeros, ones) = (Tensor::zeros(x.shape(), x.options())?, Tensor::ones(&[3], Device::best())?);
/// let halves = Tensor::full(&[3], 0.5, (DType::BF16, Device::Cpu))?;
/// assert_eq!(Tensor::arange(3, DType::I64)?.to_vec::<i64>()?, [0, 1, 2]);
///
/// let rng = &mut Rng::new(0);
/// let (uniform, normal) = (Tensor::rand(&[99], DType::F32, rng)?, Tensor::randn(&[99], DType::F32, rng)?);
/// assert!(uniform.min()?.item()? >= 0.0 && normal.min()?.item()? < 0.0);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// A tensor on the CPU with a copy of `values`, which are in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize]) -> Result<Self> {
        Layout::check_shape("from_slice", shape)?;
        let count = values.len();
        ensure!(
            count == shape.iter().product::<usize>(),
            "from_slice",
            "{count} values do not fill shape {shape:?}"
        );
        Array::from_bytes(bytemuck::cast_slice(values), shape, T::DTYPE).map(Self::constant)
    }

    /// A tensor on the CPU whose elements `write` sets in place. It is given zeros, in row-major order.
    ///
    /// ```
    /// # use oculograd::Tensor;
    /// let identity = Tensor::from_writer(&[2, 2], |values: &mut [f32]| {
    ///     values.iter_mut().step_by(3).for_each(|value| *value = 1.0);
    ///     Ok(())
    /// })?;
    /// assert_eq!(identity.to_vec::<f32>()?, [1.0, 0.0, 0.0, 1.0]);
    /// # Ok::<(), oculograd::Error>(())
    /// ```
    pub fn from_writer<T: Element>(
        shape: &[usize],
        write: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Self> {
        Layout::check_shape("from_writer", shape)?;
        let mut array = Array::empty(shape, Order::RowMajor, T::DTYPE)?;
        let bytes: &mut [u8] = array.host_mut();
        bytes.fill(0);
        write(bytemuck::checked::cast_slice_mut(bytes))?;
        Ok(Self::constant(array))
    }

    /// A tensor with `value` in every element.
    pub fn full(shape: &[usize], value: f64, options: impl Into<TensorOptions>) -> Result<Self> {
        copy::full(shape, Order::RowMajor, value, options.into()).map(Self::constant)
    }

    /// A tensor of zeros.
    pub fn zeros(shape: &[usize], options: impl Into<TensorOptions>) -> Result<Self> {
        Self::full(shape, 0.0, options)
    }

    /// A tensor of ones.
    pub fn ones(shape: &[usize], options: impl Into<TensorOptions>) -> Result<Self> {
        Self::full(shape, 1.0, options)
    }

    /// The whole numbers from 0 up to, and without, `end`.
    pub fn arange(end: usize, options: impl Into<TensorOptions>) -> Result<Self> {
        let TensorOptions { dtype, device } = options.into();
        Self::constant(copy::arange(end, device)?).to_dtype(dtype)
    }

    /// Uniform random numbers from 0 up to 1.
    pub fn rand(shape: &[usize], options: impl Into<TensorOptions>, rng: &mut Rng) -> Result<Self> {
        Self::sample("rand", Distribution::Uniform, shape, options.into(), rng)
    }

    /// Normal random numbers with mean 0 and variance 1.
    pub fn randn(shape: &[usize], options: impl Into<TensorOptions>, rng: &mut Rng) -> Result<Self> {
        Self::sample("randn", Distribution::Normal, shape, options.into(), rng)
    }

    fn sample(
        op: &'static str,
        from: Distribution,
        shape: &[usize],
        options: TensorOptions,
        rng: &mut Rng,
    ) -> Result<Self> {
        ensure!(options.dtype.is_float(), op, "needs a floating-point dtype, got {}", options.dtype);
        random::sample(shape, from, rng.draw(), options).map(Self::constant)
    }

    /// A constant of any shape that takes the memory of one element.
    pub(super) fn broadcast_constant(shape: &[usize], value: f64, options: TensorOptions) -> Result<Self> {
        Self::full(&[], value, options)?.expand(shape)
    }
}
