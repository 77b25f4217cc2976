//! Comparisons and logic.

use super::arithmetic::broadcast_binary;
use super::arithmetic::sealed::Value;
use crate::device::{Array, DType, Order};
use crate::error::{Result, ensure};
use crate::kernels::copy;
use crate::kernels::elementwise::Binary;
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, attributes, declare_op};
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
        self.compare(Relation::Equal, other.value())
    }

    /// `self != other`. `x.ne(&x)` marks the NaNs.
    pub fn ne(&self, other: impl Operand) -> Result<Self> {
        self.compare(Relation::NotEqual, other.value())
    }

    /// `self < other`.
    pub fn lt(&self, other: impl Operand) -> Result<Self> {
        self.compare(Relation::Less, other.value())
    }

    /// `self <= other`.
    pub fn le(&self, other: impl Operand) -> Result<Self> {
        self.compare(Relation::LessEqual, other.value())
    }

    /// `self > other`.
    pub fn gt(&self, other: impl Operand) -> Result<Self> {
        self.compare(Relation::Greater, other.value())
    }

    /// `self >= other`.
    pub fn ge(&self, other: impl Operand) -> Result<Self> {
        self.compare(Relation::GreaterEqual, other.value())
    }

    /// Whether an element is false, or 0.
    pub fn logical_not(&self) -> Result<Self> {
        LogicalNot {}.apply(&[self])
    }

    /// Whether both elements are true, or not 0.
    pub fn logical_and(&self, other: &Self) -> Result<Self> {
        LogicalAnd {}.apply(&[self, other])
    }

    /// Whether either element is true, or not 0.
    pub fn logical_or(&self, other: &Self) -> Result<Self> {
        LogicalOr {}.apply(&[self, other])
    }

    fn compare(&self, relation: Relation, other: Value) -> Result<Self> {
        match other {
            Value::Tensor(other) => Compare { relation, number: None }.apply(&[self, other]),
            Value::LargeInteger(integer) => {
                let own = self.widened()?;
                own.compare(relation, Value::Tensor(&own.scalar_beside(integer)?))
            }
            Value::Number(number) => Compare { relation, number: Some(number) }.apply(&[self]),
        }
    }

    /// The tensor and a number as two tensors of one dtype. That is a wider one where the number would not fit.
    pub(super) fn paired_with_number(&self, op: &'static str, number: f64) -> Result<[Self; 2]> {
        let dtype = self.dtype();
        let is_whole = (number.fract() == 0.0 && DType::I64.holds(number)) || number.is_infinite();
        ensure!(dtype.is_float() || is_whole, op, "{number} is not {dtype}; convert with to_dtype first");
        let own = if dtype.is_float() && dtype.holds(number) { self.clone() } else { self.widened()? };
        // Beside integers, an infinity becomes the end of their range.
        let number = Self::constant(copy::full(&[], Order::RowMajor, number, own.options())?);
        Ok([own, number])
    }
}

#[derive(Clone, Copy)]
enum Relation {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

struct Compare {
    relation: Relation,
    /// The other side, unless that is a second input.
    number: Option<f64>,
}

impl Op for Compare {
    fn name(&self) -> &'static str {
        match self.relation {
            Relation::Equal => "eq",
            Relation::NotEqual => "ne",
            Relation::Less => "lt",
            Relation::LessEqual => "le",
            Relation::Greater => "gt",
            Relation::GreaterEqual => "ge",
        }
    }

    fn dtypes(&self) -> DTypeRule {
        DTypeRule::ANY
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        attributes(&[("other", &self.number)])
    }
}

impl Primitive for Compare {
    type Results = Array;
    type Saved = ();

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, ())> {
        let op = self.name();
        let [a, b] = &match self.number {
            Some(number) => inputs[0].paired_with_number(op, number)?,
            None => [inputs[0].clone(), inputs[1].clone()],
        };
        let ones_and_zeros = match self.relation {
            Relation::Equal => broadcast_binary(op, Binary::Equal, a, b),
            Relation::NotEqual => broadcast_binary(op, Binary::NotEqual, a, b),
            Relation::Less => broadcast_binary(op, Binary::Less, a, b),
            Relation::LessEqual => broadcast_binary(op, Binary::LessEqual, a, b),
            Relation::Greater => broadcast_binary(op, Binary::Less, b, a),
            Relation::GreaterEqual => broadcast_binary(op, Binary::LessEqual, b, a),
        }?;
        Ok((copy::cast(&ones_and_zeros, DType::Bool)?, ()))
    }
}

// They take any mix of dtypes, since they convert to `bool` first.
declare_op! {
    struct LogicalNot("logical_not", DTypeRule::ANY) {}
    struct LogicalAnd("logical_and", DTypeRule::UNCHECKED) {}
    struct LogicalOr("logical_or", DTypeRule::UNCHECKED) {}
}

impl Composite for LogicalNot {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        inputs[0].eq(0.0)
    }
}

impl Composite for LogicalAnd {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        inputs[0].converted(DType::Bool)?.minimum(&inputs[1].converted(DType::Bool)?)
    }
}

impl Composite for LogicalOr {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        inputs[0].converted(DType::Bool)?.maximum(&inputs[1].converted(DType::Bool)?)
    }
}
