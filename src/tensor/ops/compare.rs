//! Comparisons, and the ops that choose by them.

use super::checks::joint_shape;
use super::operators::sealed::Value;
use crate::device::{Array, DType};
use crate::error::{Result, ensure};
use crate::kernels::copy::cast;
use crate::kernels::elementwise::{self, Binary};
use crate::tensor::record::{record, record_unary, when};
use crate::tensor::{Operand, Tensor};

/// # Comparisons
///
/// They broadcast as arithmetic does, and give `bool` tensors. NaN is unequal to everything.
///
/// ```
/// # use oculograd::Tensor;
/// let x = Tensor::from_slice(&[1f32, 2.0, 3.0], &[3])?;
/// assert_eq!(x.ge(2.0)?.to_vec::<bool>()?, [false, true, true]);
/// assert_eq!(x.eq(x.flip(&[0])?)?.logical_not()?.sum()?.item()?, 2.0);
/// assert_eq!(x.gt(1.0)?.logical_and(&x.lt(3.0)?)?.to_vec::<bool>()?, [false, true, false]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// `self == other`.
    pub fn eq(&self, other: impl Operand) -> Result<Self> {
        self.compare("eq", Binary::Equal, other.value(), false)
    }

    /// `self != other`. `x.ne(&x)` marks the NaNs.
    pub fn ne(&self, other: impl Operand) -> Result<Self> {
        self.compare("ne", Binary::NotEqual, other.value(), false)
    }

    /// `self < other`.
    pub fn lt(&self, other: impl Operand) -> Result<Self> {
        self.compare("lt", Binary::Less, other.value(), false)
    }

    /// `self <= other`.
    pub fn le(&self, other: impl Operand) -> Result<Self> {
        self.compare("le", Binary::LessEqual, other.value(), false)
    }

    /// `self > other`.
    pub fn gt(&self, other: impl Operand) -> Result<Self> {
        self.compare("gt", Binary::Less, other.value(), true)
    }

    /// `self >= other`.
    pub fn ge(&self, other: impl Operand) -> Result<Self> {
        self.compare("ge", Binary::LessEqual, other.value(), true)
    }

    /// Whether an element is false, or 0.
    pub fn logical_not(&self) -> Result<Self> {
        self.eq(0.0)
    }

    /// Whether both elements are true, or not 0.
    pub fn logical_and(&self, other: &Self) -> Result<Self> {
        self.to_dtype(DType::Bool)?.extreme("logical_and", Binary::Min, &other.to_dtype(DType::Bool)?)
    }

    /// Whether either element is true, or not 0.
    pub fn logical_or(&self, other: &Self) -> Result<Self> {
        self.to_dtype(DType::Bool)?.extreme("logical_or", Binary::Max, &other.to_dtype(DType::Bool)?)
    }

    fn compare(&self, op: &'static str, function: Binary, other: Value, swapped: bool) -> Result<Self> {
        let (own, other) = match other {
            Value::Tensor(other) => (self.clone(), other.clone()),
            Value::Number(number) => self.beside_number(op, number)?,
        };
        let [a, b] = if swapped { [other, own] } else { [own, other] };
        cast(&a.pairwise(op, function, &b)?, DType::Bool).map(Self::constant)
    }

    /// The tensor and a number, in one dtype. Bytes are widened, so that no number wraps.
    fn beside_number(&self, op: &'static str, number: f64) -> Result<(Self, Self)> {
        let (dtype, is_whole) = (self.dtype(), number.fract() == 0.0 || number.is_infinite());
        ensure!(dtype.is_float() || is_whole, op, "{number} is not {dtype}; convert with to_dtype first");
        let own = if dtype.is_float() { self.clone() } else { self.widened()? };
        let number = Self::full(&[], number, own.options())?;
        Ok((own, number))
    }

    /// A function of two elements of any dtype.
    fn pairwise(&self, op: &'static str, function: Binary, other: &Self) -> Result<Array> {
        self.expect_alike(op, [other])?;
        elementwise::binary(
            function,
            &self.array,
            &other.array,
            &joint_shape(op, self.shape(), other.shape())?,
        )
    }
}

/// # Choosing elements
///
/// ```
/// # use oculograd::Tensor;
/// let x = Tensor::from_slice(&[-2f32, 0.5, 3.0], &[3])?;
/// assert_eq!(x.clamp(0.0, 1.0)?.to_vec::<f32>()?, [0.0, 0.5, 1.0]);
/// assert_eq!(x.maximum(&x.neg()?)?.to_vec::<f32>()?, [2.0, 0.5, 3.0]);
/// assert_eq!(x.gt(0.0)?.where_cond(&x, &x.square()?)?.to_vec::<f32>()?, [4.0, 0.5, 3.0]);
/// assert_eq!(x.masked_fill(&x.lt(0.0)?, 9.0)?.to_vec::<f32>()?, [9.0, 0.5, 3.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// The elements of `if_true` where this `bool` tensor is true, and else those of `if_false`: PyTorch's
    /// `torch.where(self, if_true, if_false)`. All three broadcast.
    pub fn where_cond(&self, if_true: &Self, if_false: &Self) -> Result<Self> {
        self.choose("where_cond", if_true, if_false)
    }

    /// The tensor with `value` wherever the `bool` tensor `mask`, which broadcasts to its shape, is true.
    pub fn masked_fill(&self, mask: &Self, value: f64) -> Result<Self> {
        const OP: &str = "masked_fill";
        let fits = *joint_shape(OP, self.shape(), mask.shape())? == *self.shape();
        ensure!(fits, OP, "the mask's shape {:?} does not broadcast to {:?}", mask.shape(), self.shape());
        mask.choose(OP, &Self::full(&[], value, self.options())?, self)
    }

    /// The larger of each pair of elements, or NaN if either is. Equal ones share the gradient.
    pub fn maximum(&self, other: &Self) -> Result<Self> {
        self.extreme("maximum", Binary::Max, other)
    }

    /// The smaller of each pair of elements, or NaN if either is. Equal ones share the gradient.
    pub fn minimum(&self, other: &Self) -> Result<Self> {
        self.extreme("minimum", Binary::Min, other)
    }

    /// Limits the elements to the range from `min` to `max`. For no limit on one side, make it infinite. On a
    /// limit the gradient is 0.
    pub fn clamp(&self, min: f64, max: f64) -> Result<Self> {
        const OP: &str = "clamp";
        ensure!(min <= max, OP, "the range from {min} to {max} is empty");
        let limit = |x: Self, (function, bound): (Binary, f64)| {
            let (x, bound) = x.beside_number(OP, bound)?;
            x.pairwise(OP, function, &bound).map(Self::constant)
        };
        let limited = [(Binary::Max, min), (Binary::Min, max)].into_iter().try_fold(self.detach(), limit)?;
        let y = limited.to_dtype(self.dtype())?;
        record_unary(OP, y.array.clone(), self, move |upstream| {
            upstream.masked_fill(&y.le(min)?.logical_or(&y.ge(max)?)?, 0.0)
        })
    }

    fn choose(&self, op: &'static str, if_true: &Self, if_false: &Self) -> Result<Self> {
        if_true.expect_alike(op, [if_false])?;
        if_true.expect_companion(op, "the condition", self, DType::Bool)?;
        let shapes = [if_true, if_false].map(|x| x.array.layout().shape);
        let (shape, condition) =
            (joint_shape(op, self.shape(), &joint_shape(op, &shapes[0], &shapes[1])?)?, self.clone());
        let result = elementwise::select(&self.array, &if_true.array, &if_false.array, &shape)?;
        record(op, result, [if_true, if_false].map(Some), move |upstream, wanted| {
            let zero = Self::zeros(&[], upstream.options())?;
            Ok([
                when(wanted[0], || condition.choose(op, &upstream, &zero)?.sum_to(&shapes[0]))?,
                when(wanted[1], || condition.choose(op, &zero, &upstream)?.sum_to(&shapes[1]))?,
            ])
        })
    }

    fn extreme(&self, op: &'static str, function: Binary, other: &Self) -> Result<Self> {
        let operands = [self, other].map(Self::detach);
        record(op, self.pairwise(op, function, other)?, [self, other].map(Some), move |upstream, wanted| {
            let [a, b] = &operands;
            let shared = a.eq(b)?.where_cond(&upstream.mul(0.5)?, &upstream)?;
            let gradient = |own: &Self, rival: &Self| {
                let lost = if matches!(function, Binary::Max) { own.lt(rival) } else { own.gt(rival) };
                shared.masked_fill(&lost?, 0.0)?.sum_to(own.shape())
            };
            Ok([when(wanted[0], || gradient(a, b))?, when(wanted[1], || gradient(b, a))?])
        })
    }
}
