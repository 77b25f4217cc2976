//! Arithmetic by method and by operator, with a tensor or a number on the other side.

use super::shapes::joint_shape;
use super::unary::UnaryOp;
use crate::device::{Array, Dims};
use crate::error::Result;
use crate::kernels::copy;
use crate::kernels::elementwise::{self, Binary, Unary};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Composite, DTypeRule, Op, Primitive, declare_op};

/// The other side of an arithmetic op or a comparison: a tensor, a reference to one, or a number.
pub trait Operand: sealed::Sealed {}

pub(super) mod sealed {
    pub enum Value<'a> {
        Tensor(&'a super::Tensor),
        Number(f64),
        /// One that `f64` would round.
        LargeInteger(i64),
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
numbers!(f64, f32, i32);

impl Value<'_> {
    fn of_integer(integer: i64) -> Self {
        match integer.unsigned_abs() >> f64::MANTISSA_DIGITS {
            0 => Self::Number(integer as f64),
            _ => Self::LargeInteger(integer),
        }
    }
}

impl Operand for i64 {}
impl Sealed for i64 {
    fn value(&self) -> Value<'_> {
        Value::of_integer(*self)
    }
}

impl Operand for usize {}
impl Sealed for usize {
    fn value(&self) -> Value<'_> {
        i64::try_from(*self).map_or(Value::Number(*self as f64), Value::of_integer)
    }
}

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
            Value::Tensor(other) => Arithmetic::Add.apply(&[self, other]),
            Value::LargeInteger(integer) => self.add(self.scalar_beside(integer)?),
            Value::Number(number) => {
                UnaryOp::new("add", Unary::AddScalar(number)).with("other", number).apply(&[self])
            }
        }
    }

    /// `self - other`.
    pub fn sub(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => Arithmetic::Sub.apply(&[self, other]),
            Value::LargeInteger(integer) => self.sub(self.scalar_beside(integer)?),
            Value::Number(number) => {
                UnaryOp::new("sub", Unary::AddScalar(-number)).with("other", number).apply(&[self])
            }
        }
    }

    /// `self * other`, element by element.
    pub fn mul(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => Arithmetic::Mul.apply(&[self, other]),
            Value::LargeInteger(integer) => self.mul(self.scalar_beside(integer)?),
            Value::Number(number) => {
                UnaryOp::new("mul", Unary::MultiplyBy(number)).with("other", number).apply(&[self])
            }
        }
    }

    /// `self / other`, for floating-point tensors.
    pub fn div(&self, other: impl Operand) -> Result<Self> {
        match other.value() {
            Value::Tensor(other) => Arithmetic::Div.apply(&[self, other]),
            Value::LargeInteger(integer) => self.div(integer as f64),
            Value::Number(number) => {
                UnaryOp::new("div", Unary::DivideBy(number)).with("other", number).apply(&[self])
            }
        }
    }

    /// `integer` as a scalar on this tensor's device: exact beside integers, and else in this tensor's dtype.
    pub(super) fn scalar_beside(&self, integer: i64) -> Result<Self> {
        if self.dtype().is_float() {
            Self::full(&[], integer as f64, self.options())
        } else {
            copy::integer(integer, self.device()).map(Self::constant)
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

            fn $method(self, tensor: $Type) -> Result<Tensor> {
                let $number = self;
                let $x: &Tensor = std::borrow::Borrow::borrow(&tensor);
                $number_first
            }
        }
    };
}
operators! {
    Add add: |number, x| x.add(number);
    Sub sub: |number, x| ReverseSub { minuend: number }.apply(&[x]);
    Mul mul: |number, x| x.mul(number);
    Div div: |number, x| UnaryOp::new("div", Unary::ReverseDivide(number)).with("dividend", number).apply(&[x]);
}

declare_op! {
    struct ReverseSub("sub", DTypeRule::NUMBERS) { minuend: f64 }
}

impl Composite for ReverseSub {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        inputs[0].neg()?.add(self.minuend)
    }
}

/// Between two tensors.
#[derive(Clone, Copy)]
enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

impl Arithmetic {
    fn function(self) -> Binary {
        match self {
            Self::Add => Binary::Add,
            Self::Sub => Binary::Sub,
            Self::Mul => Binary::Mul,
            Self::Div => Binary::Div,
        }
    }
}

impl Op for Arithmetic {
    fn name(&self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Sub => "sub",
            Self::Mul => "mul",
            Self::Div => "div",
        }
    }

    fn dtypes(&self) -> DTypeRule {
        if self.function().takes_integers() { DTypeRule::NUMBERS } else { DTypeRule::FLOATS }
    }
}

struct SavedOperands {
    op: Arithmetic,
    shapes: [Dims; 2],
    /// Each only if a gradient needs it.
    operands: [Option<Tensor>; 2],
}

impl Primitive for Arithmetic {
    type Results = Array;
    type Saved = SavedOperands;

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, SavedOperands)> {
        let [a, b] = [inputs[0], inputs[1]];
        let result = broadcast_binary(self.name(), self.function(), a, b)?;
        let [needs_a, needs_b] = match self {
            Self::Add | Self::Sub => [false, false],
            Self::Mul => [b.requires_grad(), a.requires_grad()],
            Self::Div => [b.requires_grad(), a.requires_grad() || b.requires_grad()],
        };
        let operands = [needs_a.then(|| a.clone()), needs_b.then(|| b.clone())];
        Ok((result, SavedOperands { op: *self, shapes: [a.owned_shape(), b.owned_shape()], operands }))
    }

    fn backward(saved: &SavedOperands, upstream: Tensor, context: &Backward) -> Result<GradientList> {
        let operand = |position: usize| saved.operands[position].as_ref().expect("saved for this gradient");
        // Before broadcasting is undone.
        let of_a = || match saved.op {
            Self::Add | Self::Sub => Ok(upstream.clone()),
            Self::Mul => upstream.mul(operand(1)),
            Self::Div => upstream.div(operand(1)),
        };
        let of_b = || match saved.op {
            Self::Add => Ok(upstream.clone()),
            Self::Sub => upstream.neg(),
            Self::Mul => upstream.mul(operand(0)),
            // In half precision the slope alone may overflow where the gradient does not.
            Self::Div => {
                let divisor = operand(1).widened()?;
                let slope = operand(0).widened()?.div(&divisor)?.div(&divisor)?;
                upstream.widened()?.mul(slope)?.neg()?.converted(upstream.dtype())
            }
        };
        Ok(vec![
            context.gradient(0, || of_a()?.sum_to(&saved.shapes[0]))?,
            context.gradient(1, || of_b()?.sum_to(&saved.shapes[1]))?,
        ])
    }
}

/// `function` of each pair of elements, once `a` and `b` are broadcast against each other.
pub(super) fn broadcast_binary(op: &'static str, function: Binary, a: &Tensor, b: &Tensor) -> Result<Array> {
    elementwise::binary(function, &a.array, &b.array, &joint_shape(op, a.shape(), b.shape())?)
}
