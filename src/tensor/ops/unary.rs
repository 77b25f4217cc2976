//! Functions of one element.

use std::f64::consts::{FRAC_2_PI, TAU};

use crate::device::Array;
use crate::error::Result;
use crate::kernels::elementwise::{self, Binary, Unary};
use crate::tensor::Tensor;
use crate::tensor::graph::{Backward, GradientList};
use crate::tensor::op::{Attribute, Composite, DTypeRule, Op, Primitive, declare_op};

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
        UnaryOp::new("neg", Unary::Neg).apply(&[self])
    }

    /// `|x|`, with gradient 0 at 0.
    pub fn abs(&self) -> Result<Self> {
        UnaryOp::new("abs", Unary::Abs).apply(&[self])
    }

    /// -1, 0 or 1.
    pub fn sign(&self) -> Result<Self> {
        UnaryOp::new("sign", Unary::Sign).apply(&[self])
    }

    /// `e^x`.
    pub fn exp(&self) -> Result<Self> {
        UnaryOp::new("exp", Unary::Exp).apply(&[self])
    }

    /// The natural logarithm.
    pub fn log(&self) -> Result<Self> {
        UnaryOp::new("log", Unary::Log).apply(&[self])
    }

    /// The square root.
    pub fn sqrt(&self) -> Result<Self> {
        UnaryOp::new("sqrt", Unary::Sqrt).apply(&[self])
    }

    /// `x²`.
    pub fn square(&self) -> Result<Self> {
        self.pow(2.0)
    }

    /// `x` to a power.
    pub fn pow(&self, exponent: f64) -> Result<Self> {
        UnaryOp::new("pow", Unary::Pow(exponent)).with("exponent", exponent).apply(&[self])
    }

    /// `1 / x`.
    pub fn reciprocal(&self) -> Result<Self> {
        UnaryOp::new("reciprocal", Unary::ReverseDivide(1.0)).apply(&[self])
    }

    /// The sine of radians.
    pub fn sin(&self) -> Result<Self> {
        UnaryOp::new("sin", Unary::Sin).apply(&[self])
    }

    /// The cosine of radians.
    pub fn cos(&self) -> Result<Self> {
        UnaryOp::new("cos", Unary::Cos).apply(&[self])
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Result<Self> {
        UnaryOp::new("tanh", Unary::Tanh).apply(&[self])
    }

    /// `1 / (1 + e^-x)`.
    pub fn sigmoid(&self) -> Result<Self> {
        UnaryOp::new("sigmoid", Unary::Sigmoid).apply(&[self])
    }

    /// `x · sigmoid(x)`.
    pub fn silu(&self) -> Result<Self> {
        UnaryOp::new("silu", Unary::Silu).apply(&[self])
    }

    /// `x · Φ(x)`, where Φ is the normal distribution function.
    pub fn gelu(&self) -> Result<Self> {
        UnaryOp::new("gelu", Unary::Gelu).apply(&[self])
    }

    /// The approximation of [`gelu`](Self::gelu) that GPT-2 uses: PyTorch's `approximate="tanh"`.
    pub fn gelu_tanh(&self) -> Result<Self> {
        GeluTanh {}.apply(&[self])
    }

    /// `ln(1 + e^x)`, without overflow.
    pub fn softplus(&self) -> Result<Self> {
        UnaryOp::new("softplus", Unary::Softplus).apply(&[self])
    }

    /// `max(x, 0)`.
    pub fn relu(&self) -> Result<Self> {
        UnaryOp::new("relu", Unary::LeakyRelu(0.0)).apply(&[self])
    }

    /// `x`, times `slope` where it is negative.
    pub fn leaky_relu(&self, slope: f64) -> Result<Self> {
        UnaryOp::new("leaky_relu", Unary::LeakyRelu(slope)).with("slope", slope).apply(&[self])
    }
}

/// Any function that the elementwise kernel has. Arithmetic with a number is one too.
pub(super) struct UnaryOp {
    name: &'static str,
    function: Unary,
    attribute: Option<(&'static str, f64)>,
}

impl UnaryOp {
    pub(super) fn new(name: &'static str, function: Unary) -> Self {
        Self { name, function, attribute: None }
    }

    /// With the number that the caller gave, as its attribute.
    pub(super) fn with(self, name: &'static str, number: f64) -> Self {
        Self { attribute: Some((name, number)), ..self }
    }
}

impl Op for UnaryOp {
    fn name(&self) -> &'static str {
        self.name
    }

    fn dtypes(&self) -> DTypeRule {
        if self.function.takes_integers() { DTypeRule::NUMBERS } else { DTypeRule::FLOATS }
    }

    fn attributes(&self) -> Vec<(&'static str, Attribute)> {
        self.attribute.into_iter().map(|(name, number)| (name, Attribute::Float(number))).collect()
    }
}

/// What a function's derivative is computed from.
pub(super) enum SavedValue {
    Nothing,
    Input(Tensor),
    Result(Array),
}

impl Primitive for UnaryOp {
    type Results = Array;
    type Saved = (Unary, SavedValue);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let x = inputs[0];
        let y = elementwise::unary(self.function, &x.array)?;
        let value = match self.function {
            _ if !x.requires_grad() => SavedValue::Nothing,
            Unary::Neg | Unary::Sign | Unary::AddScalar(_) | Unary::MultiplyBy(_) | Unary::DivideBy(_) => {
                SavedValue::Nothing
            }
            Unary::Exp | Unary::Sqrt | Unary::Tanh | Unary::Sigmoid => SavedValue::Result(y.clone()),
            // The next layer keeps the result anyway, and it has the input's sign unless the slope is negative.
            Unary::LeakyRelu(slope) if slope >= 0.0 => SavedValue::Result(y.clone()),
            _ => SavedValue::Input(x.clone()),
        };
        Ok((y, (self.function, value)))
    }

    fn backward(
        (function, value): &Self::Saved,
        upstream: Tensor,
        context: &Backward,
    ) -> Result<GradientList> {
        let value = || match value {
            SavedValue::Input(x) => x.clone(),
            SavedValue::Result(y) => context.result(y),
            SavedValue::Nothing => unreachable!("the forward pass saves what the derivative needs"),
        };
        let gradient = match *function {
            Unary::AddScalar(_) => upstream,
            Unary::Sign => Tensor::zeros(upstream.shape(), upstream.options())?,
            // A linear function is its own gradient rule.
            Unary::Neg | Unary::MultiplyBy(_) | Unary::DivideBy(_) => {
                Self::new("mul", *function).apply(&[&upstream])?
            }
            Unary::LeakyRelu(slope) => LeakyReluBackward { slope }.apply(&[&upstream, &value().detach()])?,
            // In half precision the derivative alone may overflow where the gradient does not.
            _ => {
                let derivative = derivative(*function, value().widened()?)?;
                upstream.widened()?.mul(derivative)?.converted(upstream.dtype())?
            }
        };
        Ok(vec![Some(gradient)])
    }
}

/// The derivative of a curved function, from the value that its forward pass has saved.
fn derivative(function: Unary, saved: Tensor) -> Result<Tensor> {
    match (function, saved) {
        (Unary::Exp, y) => Ok(y),
        (Unary::Sqrt, y) => 0.5 / y,
        (Unary::Tanh, y) => 1.0 - y.square()?,
        (Unary::Sigmoid, y) => (1.0 - &y)? * y,
        (Unary::Abs, x) => x.sign(),
        (Unary::Log, x) => x.reciprocal(),
        (Unary::Sin, x) => x.cos(),
        (Unary::Cos, x) => x.sin()?.neg(),
        (Unary::Softplus, x) => x.sigmoid(),
        (Unary::Silu, x) => x.neg()?.sigmoid()?.mul(&x)?.add(1.0)?.mul(x.sigmoid()?),
        (Unary::Gelu, x) => UnaryOp::new("gelu", Unary::GeluDerivative).apply(&[&x]),
        (Unary::GeluDerivative, x) => {
            let square = x.square()?;
            square.mul(-0.5)?.exp()?.mul((2.0 - square)?)? / TAU.sqrt()
        }
        (Unary::Pow(exponent), x) => {
            // The constant x^0 has slope 0 even where x^-1 is infinite.
            let lowered = if exponent == 0.0 { 0.0 } else { exponent - 1.0 };
            x.pow(lowered)? * exponent
        }
        (Unary::ReverseDivide(dividend), x) => (-dividend / &x)? / x,
        (
            Unary::Neg
            | Unary::Sign
            | Unary::AddScalar(_)
            | Unary::MultiplyBy(_)
            | Unary::DivideBy(_)
            | Unary::LeakyRelu(_),
            _,
        ) => unreachable!("a piecewise linear function has a rule of its own"),
    }
}

declare_op! {
    /// Its first input, times `slope` where its second, a constant of the same shape, is not positive.
    struct LeakyReluBackward("leaky_relu_backward", DTypeRule::FLOATS) { slope: f64 }
    struct GeluTanh("gelu_tanh", DTypeRule::FLOATS.widening()) {}
}

impl Primitive for LeakyReluBackward {
    type Results = Array;
    /// The slope, and the second input.
    type Saved = (f64, Tensor);

    fn forward(&self, inputs: &[&Tensor]) -> Result<(Array, Self::Saved)> {
        let [gradient, signs] = [inputs[0], inputs[1]];
        let function = Binary::LeakyReluBackward(self.slope);
        let result = elementwise::binary(function, &gradient.array, &signs.array, signs.shape())?;
        Ok((result, (self.slope, signs.clone())))
    }

    fn backward((slope, signs): &Self::Saved, upstream: Tensor, _: &Backward) -> Result<GradientList> {
        Ok(vec![Some(Self { slope: *slope }.apply(&[&upstream, signs])?), None])
    }
}

impl Composite for GeluTanh {
    type Results = Tensor;

    fn compose(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let x = inputs[0];
        // (1 + tanh(z)) / 2 is sigmoid(2z).
        let scale = 2.0 * FRAC_2_PI.sqrt();
        let twice_z = x.square()?.mul(0.044_715 * scale)?.add(scale)?.mul(x)?;
        twice_z.sigmoid()?.mul(x)
    }
}
