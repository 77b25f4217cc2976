use std::f64::consts::{SQRT_2, TAU};

use super::{Binary, Unary, broadcast};
use crate::device::{Array, Number, Order};
use crate::error::Result;
use crate::kernels::copy::{cast, contiguous};

pub(super) fn unary(function: Unary, x: &Array) -> Result<Array> {
    if !x.dtype().is_float() {
        return map([x], |[x]: [i64; 1]| match function {
            Unary::Neg => x.wrapping_neg(),
            Unary::Abs => x.wrapping_abs(),
            Unary::Sign => x.signum(),
            Unary::AddScalar(scalar) => x.wrapping_add(scalar as i64),
            Unary::MultiplyBy(scalar) => x.wrapping_mul(scalar as i64),
            _ => unreachable!("{function:?} takes no integers"),
        });
    }
    map([x], |[x]: [f64; 1]| match function {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sign => f64::from(x > 0.0) - f64::from(x < 0.0),
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Sqrt => x.sqrt(),
        Unary::Tanh => x.tanh(),
        Unary::Sigmoid => sigmoid(x),
        Unary::Silu => x * sigmoid(x),
        Unary::Softplus => leaky_relu(x, 0.0) + (-x.abs()).exp().ln_1p(),
        Unary::Gelu => x * normal_cdf(x),
        Unary::GeluDerivative => normal_cdf(x) + x * (-x * x / 2.0).exp() / TAU.sqrt(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::LeakyRelu(slope) => leaky_relu(x, slope),
        Unary::Pow(exponent) => x.powf(exponent),
        Unary::AddScalar(scalar) => x + scalar,
        Unary::MultiplyBy(scalar) => x * scalar,
        Unary::DivideBy(scalar) => x / scalar,
        Unary::ReverseDivide(scalar) => scalar / x,
    })
}

pub(super) fn binary(function: Binary, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let operands = [&broadcast(a, shape), &broadcast(b, shape)];
    if !a.dtype().is_float() {
        return map(operands, |[a, b]: [i64; 2]| match function {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            _ => compare(function, a, b),
        });
    }
    map(operands, |[a, b]: [f64; 2]| match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::LeakyReluBackward(slope) => leaky_relu_backward(a, b, slope),
        _ => compare(function, a, b),
    })
}

/// The functions that need only an ordering, and so are the same for floats and integers.
fn compare<T: Number + PartialOrd>(function: Binary, a: T, b: T) -> T {
    let flag = |holds: bool| T::from_i64(holds.into());
    let is_nan = a.to_f64().is_nan();
    match function {
        Binary::Equal => flag(a == b),
        Binary::NotEqual => flag(a != b),
        Binary::Less => flag(a < b),
        Binary::LessEqual => flag(a <= b),
        Binary::Max if is_nan || a > b => a,
        Binary::Min if is_nan || a < b => a,
        Binary::Max | Binary::Min => b,
        _ => unreachable!("{function:?} takes no integers"),
    }
}

pub(super) fn select(condition: &Array, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let operands = [condition, a, b].map(|x| broadcast(x, shape));
    match a.dtype().is_float() {
        true => map(operands.each_ref(), |[condition, a, b]: [f64; 3]| if condition != 0.0 { a } else { b }),
        false => map(operands.each_ref(), |[condition, a, b]: [i64; 3]| if condition != 0 { a } else { b }),
    }
}

fn normal_cdf(x: f64) -> f64 {
    libm::erfc(-x / SQRT_2) / 2.0
}

pub(in crate::kernels) fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// A slope of 0 gives 0 even for an infinite `upstream`, where the product would be NaN.
pub(in crate::kernels) fn leaky_relu_backward(upstream: f64, x: f64, slope: f64) -> f64 {
    match x <= 0.0 {
        true if slope == 0.0 => 0.0,
        true => upstream * slope,
        false => upstream,
    }
}

pub(in crate::kernels) fn leaky_relu(x: f64, slope: f64) -> f64 {
    leaky_relu_backward(x, x, slope)
}

fn map<T: Number, const N: usize>(operands: [&Array; N], function: impl Fn([T; N]) -> T) -> Result<Array> {
    let mut out = Array::empty(operands[0].shape(), Order::RowMajor, T::DTYPE)?;
    let dense = operands.iter().map(|x| contiguous(&cast(x, T::DTYPE)?, Order::RowMajor));
    let dense = dense.collect::<Result<Vec<_>>>()?;
    let values: [&[T]; N] = std::array::from_fn(|operand| dense[operand].host());
    for (index, slot) in out.host_mut().iter_mut().enumerate() {
        *slot = function(values.map(|values| values[index]));
    }
    Ok(out)
}
