//! Elementwise functions of one or two operands, and `select` (PyTorch's `where`).
//!
//! Operands may have any strides, and are broadcast. The result is dense, in the memory order of the first
//! operand that is not broadcast. Gradients are built from these same kernels, and the two that would be slow
//! to compose have variants of their own: [`Unary::GeluDerivative`] and [`Binary::LeakyReluBackward`].

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod reference;

use super::Path;
use super::copy::cast;
use crate::device::{Array, DType, Order};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Neg,
    Abs,
    Sign,
    Exp,
    Log,
    Sqrt,
    Tanh,
    Sigmoid,
    Silu,
    Softplus,
    Gelu,
    GeluDerivative,
    Sin,
    Cos,
    /// Leaky ReLU with this slope; 0 is ReLU.
    LeakyRelu(f64),
    Pow(f64),
    AddScalar(f64),
    MultiplyBy(f64),
    DivideBy(f64),
    /// This number divided by the element.
    ReverseDivide(f64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// The first operand (a gradient), times this slope where the second (an activation) is 0 or less.
    LeakyReluBackward(f64),
    // Comparisons give 1 or 0 in the operands' dtype.
    Equal,
    NotEqual,
    Less,
    LessEqual,
    // Both propagate NaN.
    Max,
    Min,
}

impl Unary {
    pub(crate) fn takes_integers(self) -> bool {
        match self {
            Self::Neg | Self::Abs | Self::Sign => true,
            Self::AddScalar(scalar) | Self::MultiplyBy(scalar) => {
                scalar.fract() == 0.0 && DType::I64.holds(scalar)
            }
            _ => false,
        }
    }
}

impl Binary {
    pub(crate) fn takes_integers(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::Mul)
    }
}

pub(crate) fn unary(function: Unary, x: &Array) -> Result<Array> {
    let y = match Path::of(&[x]) {
        Path::Reference => reference::unary(function, x),
        Path::Cpu => cpu::unary(function, x),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::unary(function, x),
    };
    cast(&y?, x.dtype())
}

/// `a` and `b` are broadcast to `shape`.
pub(crate) fn binary(function: Binary, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let y = match Path::of(&[a, b]) {
        Path::Reference => reference::binary(function, a, b, shape),
        Path::Cpu => cpu::binary(function, a, b, shape),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::binary(function, a, b, shape),
    };
    cast(&y?, a.dtype())
}

/// `a` where the `bool` array `condition` is true, and else `b`. All are broadcast to `shape`.
pub(crate) fn select(condition: &Array, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let y = match Path::of(&[a, b, condition]) {
        Path::Reference => reference::select(condition, a, b, shape),
        Path::Cpu => cpu::select(condition, a, b, shape),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::select(condition, a, b, shape),
    };
    cast(&y?, a.dtype())
}

/// `total += x`, in place if nothing else holds the buffer of `total`.
pub(crate) fn accumulate(total: &mut Array, x: &Array) -> Result<()> {
    let order = total.layout().order();
    match Path::of(&[x]) {
        Path::Cpu if x.dtype() == x.dtype().widened() && total.is_writable(order) => {
            cpu::accumulate(total, x, order);
        }
        _ => *total = binary(Binary::Add, total, x, x.shape())?,
    }
    Ok(())
}

fn broadcast(x: &Array, shape: &[usize]) -> Array {
    if x.shape() == shape { x.clone() } else { x.view(x.layout().broadcast(shape)) }
}

fn result_order(a: &Array, b: &Array) -> Order {
    if a.layout().is_broadcast() { b.layout().order() } else { a.layout().order() }
}
