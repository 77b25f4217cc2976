//! Making tensors from values, constants and random numbers.

use crate::device::{Array, DType, Device, Element, Layout, Order, PhiloxState, Rng, TensorOptions};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::random::{self, Distribution};
use crate::tensor::Tensor;
use crate::tensor::op::{Attribute, DTypeRule, Op, Primitive, attributes, declare_op};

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
        Constant(Array::from_bytes(bytemuck::cast_slice(values), shape, T::DTYPE)?).apply(&[])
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
        Constant(array).apply(&[])
    }

    /// A tensor with `value`, which must be in the range of the dtype, in every element.
    pub fn full(shape: &[usize], value: f64, options: impl Into<TensorOptions>) -> Result<Self> {
        let TensorOptions { dtype, device } = options.into();
        Full { shape, value, dtype, device }.apply(&[])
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
        Arange { end, dtype, device }.apply(&[])
    }

    /// Uniform random numbers from 0 up to 1.
    pub fn rand(shape: &[usize], options: impl Into<TensorOptions>, rng: &mut Rng) -> Result<Self> {
        Random { distribution: Distribution::Uniform, shape, options: options.into(), draw: rng.draw() }
            .apply(&[])
    }

    /// Normal random numbers with mean 0 and variance 1.
    pub fn randn(shape: &[usize], options: impl Into<TensorOptions>, rng: &mut Rng) -> Result<Self> {
        Random { distribution: Distribution::Normal, shape, options: options.into(), draw: rng.draw() }
            .apply(&[])
    }

    /// Uniform random `i64` numbers from `low` up to, and without, `high`.
    pub fn randint(low: i64, high: i64, shape: &[usize], device: Device, rng: &mut Rng) -> Result<Self> {
        RandomIntegers { low, high, shape, device, draw: rng.draw() }.apply(&[])
    }

    /// A constant of any shape that takes the memory of one element.
    pub(super) fn broadcast_constant(shape: &[usize], value: f64, options: TensorOptions) -> Result<Self> {
        Self::full(&[], value, options)?.expand(shape)
    }
}

/// Values from the host.
struct Constant(Array);

impl Op for Constant {
    fn name(&self) -> &'static str {
        "constant"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }
}

impl Primitive for Constant {
    type Results = Array;
    type Saved = ();

    fn forward(&self, _: &[&Tensor]) -> Result<(Array, ())> {
        Ok((self.0.clone(), ()))
    }
}

declare_op! {
    struct Full<'a>("full", DTypeRule::ANY) { shape: &'a [usize], value: f64, dtype: DType, device: Device }
    struct Arange("arange", DTypeRule::ANY) { end: usize, dtype: DType, device: Device }
}

impl Primitive for Full<'_> {
    type Results = Array;
    type Saved = ();

    fn forward(&self, _: &[&Tensor]) -> Result<(Array, ())> {
        let Self { shape, value, dtype, device } = *self;
        ensure!(dtype.holds(value), self.name(), "{value:?} is out of the range of {dtype}");
        Ok((copy::full(shape, Order::RowMajor, value, (dtype, device).into())?, ()))
    }
}

impl Primitive for Arange {
    type Results = Array;
    type Saved = ();

    fn forward(&self, _: &[&Tensor]) -> Result<(Array, ())> {
        let last = self.end.saturating_sub(1);
        ensure!(self.dtype.holds(last as f64), self.name(), "{last} is out of the range of {}", self.dtype);
        Ok((copy::cast(&copy::arange(self.end, self.device)?, self.dtype)?, ()))
    }
}

struct Random<'a> {
    distribution: Distribution,
    shape: &'a [usize],
    options: TensorOptions,
    draw: PhiloxState,
}

impl Op for Random<'_> {
    fn name(&self) -> &'static str {
        match self.distribution {
            Distribution::Uniform => "rand",
            Distribution::Normal => "randn",
        }
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[
            ("shape", &self.shape),
            ("dtype", &self.options.dtype),
            ("device", &self.options.device),
        ])
    }
}

impl Primitive for Random<'_> {
    type Results = Array;
    type Saved = ();

    fn forward(&self, _: &[&Tensor]) -> Result<(Array, ())> {
        let dtype = self.options.dtype;
        ensure!(dtype.is_float(), self.name(), "needs a floating-point dtype, got {dtype}");
        Ok((random::sample(self.shape, self.distribution, self.draw, self.options)?, ()))
    }
}

struct RandomIntegers<'a> {
    low: i64,
    high: i64,
    shape: &'a [usize],
    device: Device,
    draw: PhiloxState,
}

impl Op for RandomIntegers<'_> {
    fn name(&self) -> &'static str {
        "randint"
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[
            ("low", &self.low),
            ("high", &self.high),
            ("shape", &self.shape),
            ("device", &self.device),
        ])
    }
}

impl Primitive for RandomIntegers<'_> {
    type Results = Array;
    type Saved = ();

    fn forward(&self, _: &[&Tensor]) -> Result<(Array, ())> {
        let Self { low, high, shape, device, draw } = *self;
        ensure!(low < high, self.name(), "the range from {low} up to {high} is empty");
        Ok((random::integers(shape, low, high.abs_diff(low), draw, device)?, ()))
    }
}
