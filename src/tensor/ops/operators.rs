//! Arithmetic by method and by operator, with a tensor or a number on the other side.

use crate::error::Result;
use crate::kernels::elementwise::Unary;
use crate::tensor::Tensor;

/// The other side of an arithmetic op or a comparison: a tensor, a reference to one, or a number.
pub trait Operand: sealed::Sealed {}

pub(super) mod sealed {
    pub enum Value<'a> {
        Tensor(&'a super::Tensor),
        Number(f64),
    }

    pub trait Sealed {
        fn value(&self) -> Value<'_>;
    }
}
use sealed::{Sealed, Value};

impl Operand for Tensor {}
impl Sealed for Tensor {
    fn value(&self) -> Value<'_> {
        Value::Tensor(self)
    }
}

impl Operand for &Tensor {}
impl Sealed for &Tensor {
    fn value(&self) -> Value<'_> {
        Value::Tensor(self)
    }
}

macro_rules! numbers {
    ($($Number:ty),+) => {$(
        impl Operand for $Number {}
        impl Sealed for $Number {
            fn value(&self) -> Value<'_> {
                Value::Number(*self as f64)
            }
        }
    )+};
}
numbers!(f64, f32, i32, usize);

/// # Arithmetic
///
/// Two tensors broadcast against each other, and must have one dtype and device. The operators `+`, `-`, `*`
/// and `/` do the same as these methods, and also give a [`Result`].
///
/// ```
/// # use oculograd::Tensor;
/// let (column, row) = (Tensor::from_slice(&[10f32, 20.0], &[2, 1])?, Tensor::from_slice(&[1f32, 2.0], &[2])?);
/// assert_eq!(column.add(&row)?.mul(2)?.to_vec::<f32>()?, [22.0, 24.0, 42.0, 44.0]);
/// assert_eq!((1.0 - (&row / 2.0)?)?.to_vec::<f32>()?, [0.5, 0.0]);
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// `self + other`.
    pub fn add(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => self.add_tensor(other),
            Value::Number(number) => self.add_number(number),
        }
    }

    /// `self - other`.
    pub fn sub(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => self.sub_tensor(other),
            Value::Number(number) => self.add_number(-number),
        }
    }

    /// `self * other`, element by element.
    pub fn mul(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => self.mul_tensor(other),
            Value::Number(number) => self.linear_map("mul", Unary::MultiplyBy(number)),
        }
    }

    /// `self / other`, for floating-point tensors.
    pub fn div(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => self.div_tensor(other),
            Value::Number(number) => self.linear_map("div", Unary::DivideBy(number)),
        }
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident: |$number:ident, $x:ident| $number_first:expr;)+) => {$(
        operators!(@for Tensor, $Trait $method |$number, $x| $number_first);
        operators!(@for &Tensor, $Trait $method |$number, $x| $number_first);
    )+};
    (@for $Type:ty, $Trait:ident $method:ident |$number:ident, $x:ident| $number_first:expr) => {
        impl<Other: Operand> std::ops::$Trait<Other> for $Type {
            type Output = Result<Tensor>;

            fn $method(self, other: Other) -> Result<Tensor> {
                Tensor::$method(std::borrow::Borrow::borrow(&self), other)
            }
        }

        impl std::ops::$Trait<$Type> for f64 {
            type Output = Result<Tensor>;

            fn $method(self, $x: $Type) -> Result<Tensor> {
                let $number = self;
                $number_first
            }
        }
    };
}
operators! {
    Add add: |number, x| x.add_number(number);
    Sub sub: |number, x| x.neg()?.add_number(number);
    Mul mul: |number, x| x.linear_map("mul", Unary::MultiplyBy(number));
    Div div: |number, x| x.divide_number(number);
}
