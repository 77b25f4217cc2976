//! Functions of one element, and arithmetic between two with broadcasting.

use std::f64::consts::{FRAC_2_PI, TAU};

use super::checks::joint_shape;
use crate::device::{Array, DType};
use crate::error::{Result, ensure};
use crate::kernels::elementwise::{self, Binary, Unary};
use crate::tensor::Tensor;
use crate::tensor::record::{record, record_saving_result, record_unary};

/// # Functions of each element
///
/// ```
/// # use oculograd::Tensor;
/// let x = Tensor::from_slice(&[-4f32, 0.0, 9.0], &[3])?;
/// assert_eq!(x.abs()?.sqrt()?.to_vec::<f32>()?, [2.0, 0.0, 3.0]);
/// assert_eq!(x.relu()?.square()?.to_vec::<f32>()?, [0.0, 0.0, 81.0]);
/// assert_eq!(x.leaky_relu(0.5)?.neg()?.to_vec::<f32>()?, [2.0, 0.0, -9.0]);
/// assert!(x.exp()?.log()?.l1_loss(&x)?.item()? < 1e-6);
/// for activation in [Tensor::tanh, Tensor::silu, Tensor::gelu, Tensor::gelu_tanh, Tensor::sin] {
///     assert_eq!(activation(&x)?.select(0, 1)?.item()?, 0.0);
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Tensor {
    /// `-x`.
    pub fn neg(&self) -> Result<Self> {
        self.linear_map("neg", Unary::Neg)
    }

    /// `|x|`, with gradient 0 at 0.
    pub fn abs(&self) -> Result<Self> {
        self.map_saving_input("abs", Unary::Abs, |x| x.sign())
    }

    /// -1, 0 or 1.
    pub fn sign(&self) -> Result<Self> {
        let result = self.map("sign", Unary::Sign)?;
        record_unary("sign", result, self, |upstream| Self::zeros(upstream.shape(), upstream.options()))
    }

    /// `e^x`.
    pub fn exp(&self) -> Result<Self> {
        self.map_saving_result("exp", Unary::Exp, Ok)
    }

    /// The natural logarithm.
    pub fn log(&self) -> Result<Self> {
        self.map_saving_input("log", Unary::Log, |x| x.reciprocal())
    }

    /// The square root.
    pub fn sqrt(&self) -> Result<Self> {
        self.map_saving_result("sqrt", Unary::Sqrt, |y| 0.5 / y)
    }

    /// `x²`.
    pub fn square(&self) -> Result<Self> {
        self.pow(2.0)
    }

    /// `x` to a power.
    pub fn pow(&self, exponent: f64) -> Result<Self> {
        // The constant x^0 has slope 0 even where x^-1 is infinite.
        let lowered = if exponent == 0.0 { 0.0 } else { exponent - 1.0 };
        self.map_saving_input("pow", Unary::Pow(exponent), move |x| x.pow(lowered)? * exponent)
    }

    /// `1 / x`.
    pub fn reciprocal(&self) -> Result<Self> {
        self.divide_number(1.0)
    }

    /// The sine of radians.
    pub fn sin(&self) -> Result<Self> {
        self.map_saving_input("sin", Unary::Sin, Self::cos)
    }

    /// The cosine of radians.
    pub fn cos(&self) -> Result<Self> {
        self.map_saving_input("cos", Unary::Cos, |x| x.sin()?.neg())
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Result<Self> {
        self.map_saving_result("tanh", Unary::Tanh, |y| 1.0 - y.square()?)
    }

    /// `1 / (1 + e^-x)`.
    pub fn sigmoid(&self) -> Result<Self> {
        self.map_saving_result("sigmoid", Unary::Sigmoid, |y| (1.0 - &y)? * y)
    }

    /// `x · sigmoid(x)`.
    pub fn silu(&self) -> Result<Self> {
        self.map_saving_input("silu", Unary::Silu, |x| {
            x.neg()?.sigmoid()?.mul(x)?.add(1.0)?.mul(x.sigmoid()?)
        })
    }

    /// `x · Φ(x)`, where Φ is the normal distribution function.
    pub fn gelu(&self) -> Result<Self> {
        self.map_saving_input("gelu", Unary::Gelu, |x| {
            x.map_saving_input("gelu", Unary::GeluDerivative, |x| {
                let square = x.square()?;
                square.mul(-0.5)?.exp()?.mul((2.0 - square)?)? / TAU.sqrt()
            })
        })
    }

    /// The approximation of [`gelu`](Self::gelu) that GPT-2 uses: PyTorch's `approximate="tanh"`.
    pub fn gelu_tanh(&self) -> Result<Self> {
        self.expect_floats("gelu_tanh", [])?;
        // (1 + tanh(z)) / 2 is sigmoid(2z).
        let (x, scale) = (self.widened()?, 2.0 * FRAC_2_PI.sqrt());
        x.square()?.mul(0.044_715 * scale)?.add(scale)?.mul(&x)?.sigmoid()?.mul(&x)?.to_dtype(self.dtype())
    }

    /// `ln(1 + e^x)`, without overflow.
    pub fn softplus(&self) -> Result<Self> {
        self.map_saving_input("softplus", Unary::Softplus, |x| x.sigmoid())
    }

    /// `max(x, 0)`.
    pub fn relu(&self) -> Result<Self> {
        self.rectify("relu", 0.0)
    }

    /// `x`, times `slope` where it is negative.
    pub fn leaky_relu(&self, slope: f64) -> Result<Self> {
        self.rectify("leaky_relu", slope)
    }

    fn rectify(&self, op: &'static str, slope: f64) -> Result<Self> {
        let result = self.map(op, Unary::LeakyRelu(slope))?;
        // The next layer keeps the result anyway, and it has the input's sign unless the slope is negative.
        let gate = Self::constant(if slope >= 0.0 { result.clone() } else { self.array.clone() });
        record_unary(op, result, self, move |upstream| upstream.gated(gate.clone(), slope))
    }

    /// `self`, times `slope` where `gate` is not positive.
    fn gated(&self, gate: Self, slope: f64) -> Result<Self> {
        let result = self.zip("gate", Binary::LeakyReluBackward(slope), &gate)?;
        record_unary("gate", result, self, move |upstream| upstream.gated(gate.clone(), slope))
    }

    pub(super) fn add_number(&self, number: f64) -> Result<Self> {
        record_unary("add", self.map("add", Unary::AddScalar(number))?, self, Ok)
    }

    /// `number / self`.
    pub(super) fn divide_number(&self, number: f64) -> Result<Self> {
        self.map_saving_input("div", Unary::ReverseDivide(number), move |x| x.divide_number(-number)? / x)
    }

    /// A function that multiplies by a constant, and so is its own gradient rule.
    pub(super) fn linear_map(&self, op: &'static str, function: Unary) -> Result<Self> {
        record_unary(op, self.map(op, function)?, self, move |upstream| upstream.linear_map(op, function))
    }

    pub(super) fn add_tensor(&self, other: &Self) -> Result<Self> {
        self.combine("add", Binary::Add, other, passed_on, passed_on)
    }

    pub(super) fn sub_tensor(&self, other: &Self) -> Result<Self> {
        self.combine("sub", Binary::Sub, other, passed_on, |upstream| upstream.neg())
    }

    pub(super) fn mul_tensor(&self, other: &Self) -> Result<Self> {
        let (a, b) = (self.clone(), other.clone());
        self.combine("mul", Binary::Mul, other, move |upstream| upstream * &b, move |upstream| upstream * &a)
    }

    pub(super) fn div_tensor(&self, other: &Self) -> Result<Self> {
        let (a, b, divisor) = (self.clone(), other.clone(), other.clone());
        self.combine(
            "div",
            Binary::Div,
            other,
            move |upstream| upstream / &divisor,
            move |upstream| upstream.mul(a.div(&b)?.div(&b)?)?.neg(),
        )
    }

    /// A binary op from each operand's gradient before broadcasting is undone.
    pub(super) fn combine(
        &self,
        op: &'static str,
        function: Binary,
        other: &Self,
        left: impl Fn(&Self) -> Result<Self> + Send + Sync + 'static,
        right: impl Fn(&Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Result<Self> {
        let shapes = [self, other].map(|x| x.array.layout().shape);
        // A rule that will not run is dropped now, with what it saved.
        let (left, right) = (self.requires_grad().then_some(left), other.requires_grad().then_some(right));
        record(op, self.zip(op, function, other)?, [Some(self), Some(other)], move |upstream, wanted| {
            let left = left.as_ref().filter(|_| wanted[0]).map(|rule| rule(&upstream)?.sum_to(&shapes[0]));
            let right = right.as_ref().filter(|_| wanted[1]).map(|rule| rule(&upstream)?.sum_to(&shapes[1]));
            Ok([left.transpose()?, right.transpose()?])
        })
    }

    /// A function whose slope follows from its input.
    fn map_saving_input(
        &self,
        op: &'static str,
        function: Unary,
        slope: impl Fn(&Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Result<Self> {
        let x = self.clone();
        record_unary(op, self.map(op, function)?, self, move |upstream| upstream * slope(&x)?)
    }

    /// A function whose slope follows from its result.
    fn map_saving_result(
        &self,
        op: &'static str,
        function: Unary,
        slope: fn(Self) -> Result<Self>,
    ) -> Result<Self> {
        record_saving_result(op, self.map(op, function)?, self, move |upstream, y| upstream * slope(y)?)
    }

    fn map(&self, op: &'static str, function: Unary) -> Result<Array> {
        self.expect_number(op, function.takes_integers())?;
        elementwise::unary(function, &self.array)
    }

    pub(super) fn zip(&self, op: &'static str, function: Binary, other: &Self) -> Result<Array> {
        self.expect_alike(op, [other])?;
        self.expect_number(op, function.takes_integers())?;
        let shape = joint_shape(op, self.shape(), other.shape())?;
        elementwise::binary(function, &self.array, &other.array, &shape)
    }

    fn expect_number(&self, op: &'static str, takes_integers: bool) -> Result<()> {
        let dtype = self.dtype();
        let fits = dtype.is_float() || (takes_integers && dtype != DType::Bool);
        ensure!(fits, op, "the result would not be {dtype}; convert with to_dtype first");
        Ok(())
    }
}

fn passed_on(upstream: &Tensor) -> Result<Tensor> {
    Ok(upstream.clone())
}
