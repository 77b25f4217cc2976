use super::{Binary, Unary, broadcast, result_order};
use crate::device::Array;
use crate::device::cuda::{Module, Plain};
use crate::error::Result;
use crate::kernels::copy::{arrange, cast};
use crate::kernels::floats::for_lanes;
use crate::kernels::strided::Strided;

static MODULE: Module = Module(include_str!("elementwise.ptx"));

impl Unary {
    /// The kernel's number for the function, and the function's own number.
    fn code(self) -> (usize, f64) {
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
            Self::AddScalar(number) => (12, number),
            Self::MultiplyBy(number) => (13, number),
            Self::DivideBy(number) => (14, number),
            Self::ReverseDivide(number) => (15, number),
            Self::Gelu => (16, 0.0),
            Self::GeluDerivative => (17, 0.0),
            Self::Sin => (18, 0.0),
            Self::Cos => (19, 0.0),
        }
    }
}

impl Binary {
    fn code(self) -> (usize, f64) {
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

fn most_lanes(x: &Array) -> usize {
    if x.dtype().is_float() { 4 } else { 1 }
}

pub(super) fn unary(function: Unary, x: &Array) -> Result<Array> {
    let x = widened(x)?;
    let order = x.layout().order();
    let (code, number) = function.code();
    let y = Array::empty(x.shape(), order, x.options())?;
    let (views, lanes) = Strided::new([&x, &x], order, most_lanes(&x))?;
    // SAFETY: the walk is that of `x`, and `y` is dense in its order.
    unsafe {
        match x.dtype().is_float() {
            true if matches!(function, Unary::Sin | Unary::Cos) => {
                MODULE.launch("periodic", views.grid(), &[&y, &x, &Plain(views), &code, &lanes])
            }
            true => MODULE.launch(
                &for_lanes("unary", lanes),
                views.grid(),
                &[&y, &x, &Plain(views), &code, &number],
            ),
            false => MODULE.launch(
                "unary_integers",
                views.grid(),
                &[&y, &x, &Plain(views), &code, &Plain(number as i64)],
            ),
        }?;
    }
    Ok(y)
}

pub(super) fn binary(function: Binary, a: &Array, b: &Array, shape: &[usize]) -> Result<Array> {
    let a = broadcast(&widened(a)?, shape);
    let b = broadcast(&widened(b)?, shape);
    let order = result_order(&a, &b);
    let (code, slope) = function.code();
    let y = Array::empty(shape, order, a.options())?;
    let (views, lanes) = Strided::new([&a, &b], order, most_lanes(&a))?;
    // SAFETY: the walk is that of `a` and `b`, and `y` is dense in its order.
    unsafe {
        match a.dtype().is_float() {
            true => MODULE.launch(
                &for_lanes("binary", lanes),
                views.grid(),
                &[&y, &a, &b, &Plain(views), &code, &slope],
            ),
            false => MODULE.launch("binary_integers", views.grid(), &[&y, &a, &b, &Plain(views), &code]),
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
    let condition = arrange(&broadcast(condition, shape), order)?;
    // SAFETY: the walk is that of `a` and `b`, and the other two are dense in its order.
    unsafe {
        MODULE.launch("select", views.grid(), &[&y, &condition, &a, &b, &Plain(views), &a.dtype().size()])?
    };
    Ok(y)
}
