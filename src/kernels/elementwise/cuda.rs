use super::{Binary, Unary, broadcast, result_order};
use crate::device::Array;
use crate::device::cuda::{ByValue, Module};
use crate::error::Result;
use crate::kernels::copy::{cast, contiguous};
use crate::kernels::floats::for_lanes;
use crate::kernels::strided::Strided;

static MODULE: Module = Module(include_str!("elementwise.ptx"));

impl Unary {
    /// The function's value in `enum Unary` of `elementwise.cu`, and its scalar argument.
    fn opcode(self) -> (usize, f64) {
        match self {
            Self::Neg => (0, 0.0),
            Self::Abs => (1, 0.0),
            Self::Sign => (2, 0.0),
            Self::Exp => (3, 0.0),
            Self::Log => (4, 0.0),
            Self::Sqrt => (5, 0.0),
            Self::Tanh => (6, 0.0),
            Self::Sigmoid => (7, 0.0),
            Self::Silu => (8, 0.0),
            Self::Softplus => (9, 0.0),
            Self::LeakyRelu(slope) => (10, slope),
            Self::Pow(exponent) => (11, exponent),
            Self::AddScalar(scalar) => (12, scalar),
            Self::MultiplyBy(scalar) => (13, scalar),
            Self::DivideBy(scalar) => (14, scalar),
            Self::ReverseDivide(scalar) => (15, scalar),
            Self::Gelu => (16, 0.0),
            Self::GeluDerivative => (17, 0.0),
            Self::Sin => (18, 0.0),
            Self::Cos => (19, 0.0),
        }
    }
}

impl Binary {
    /// The function's value in `enum Binary` of `elementwise.cu`, and its scalar argument.
    fn opcode(self) -> (usize, f64) {
        match self {
            Self::Add => (0, 0.0),
            Self::Sub => (1, 0.0),
            Self::Mul => (2, 0.0),
            Self::Div => (3, 0.0),
            Self::LeakyReluBackward(slope) => (4, slope),
            Self::Equal => (5, 0.0),
            Self::NotEqual => (6, 0.0),
            Self::Less => (7, 0.0),
            Self::LessEqual => (8, 0.0),
            Self::Max => (9, 0.0),
            Self::Min => (10, 0.0),
        }
    }
}

fn widened(x: &Array) -> Result<Array> {
    cast(x, x.dtype().widened())
}

fn max_lanes(x: &Array) -> usize {
    if x.dtype().is_float() { 4 } else { 1 }
}

pub(super) fn unary(function: Unary, x: &Array) -> Result<Array> {
    let order = x.layout().order();
    let x = widened(x)?;
    let (opcode, scalar) = function.opcode();
    let y = Array::empty(x.shape(), order, x.options())?;
    let (views, lanes) = Strided::new([&x, &x], order, max_lanes(&x))?;
    // SAFETY: `views` describes `x`, and `y` is dense in its order.
    unsafe {
        match x.dtype().is_float() {
            true if matches!(function, Unary::Sin | Unary::Cos) => {
                MODULE.launch("trigonometric", views.grid(), &[&y, &x, &ByValue(views), &opcode, &lanes])
            }
            true => MODULE.launch(
                &for_lanes("unary", lanes),
                views.grid(),
                &[&y, &x, &ByValue(views), &opcode, &scalar],
            ),
            false => MODULE.launch(
                "unary_integers",
                views.grid(),
                &[&y, &x, &ByValue(views), &opcode, &ByValue(scalar as i64)],
            ),
        }?;
    }
    Ok(y)
}

pub(super) fn binary(function: Binary, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let a = broadcast(&widened(a)?, shape);
    let b = broadcast(&widened(b)?, shape);
    let order = result_order(&a, &b);
    let (opcode, slope) = function.opcode();
    let y = Array::empty(shape, order, a.options())?;
    let (views, lanes) = Strided::new([&a, &b], order, max_lanes(&a))?;
    // SAFETY: `views` describes `a` and `b`, and `y` is dense in its order.
    unsafe {
        match a.dtype().is_float() {
            true => MODULE.launch(
                &for_lanes("binary", lanes),
                views.grid(),
                &[&y, &a, &b, &ByValue(views), &opcode, &slope],
            ),
            false => MODULE.launch("binary_integers", views.grid(), &[&y, &a, &b, &ByValue(views), &opcode]),
        }?;
    }
    Ok(y)
}

pub(super) fn select(condition: &Array, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let a = broadcast(&widened(a)?, shape);
    let b = broadcast(&widened(b)?, shape);
    let order = result_order(&a, &b);
    let y = Array::empty(shape, order, a.options())?;
    let (views, _) = Strided::new([&a, &b], order, 1)?;
    let condition = contiguous(&broadcast(condition, shape), order)?;
    // SAFETY: `views` describes `a` and `b`, and the other two are dense in its order.
    unsafe {
        MODULE.launch(
            "select",
            views.grid(),
            &[&y, &condition, &a, &b, &ByValue(views), &a.dtype().size()],
        )?
    };
    Ok(y)
}
