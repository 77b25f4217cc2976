//! Checking gradients against finite differences.

use crate::device::{DType, Rng};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

const OP: &str = "check_gradients";

/// Checks the gradients of `function` at `inputs` with the default [`GradientCheck`].
///
/// ```
/// use oculograd::{DType, Rng, Tensor, check_gradients};
///
/// let x = Tensor::randn(&[2, 3], DType::F64, &mut Rng::new(0))?;
/// check_gradients(|x| x[0].tanh()?.matmul(&x[0].t()?), &[x.clone()])?;
/// // Detaching hides a path from the backward pass, and the checker notices.
/// assert!(check_gradients(|x| x[0].mul(x[0].detach()), &[x]).is_err());
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn check_gradients(function: impl Fn(&[Tensor]) -> Result<Tensor>, inputs: &[Tensor]) -> Result<()> {
    GradientCheck::default().run(function, inputs)
}

/// A comparison of the backward pass with central differences.
///
/// The result is weighted with fixed random numbers and summed, and each element of each input is moved in
/// turn, so a check takes two calls of the function for each element. A function that calls
/// [`Tensor::grad`] gets its second derivatives checked.
///
/// ```
/// # use oculograd::{DType, GradientCheck, Tensor};
/// let second_derivative = |x: &[Tensor]| x[0].tanh()?.sum()?.grad([&x[0]]).map(|[slope]| slope);
/// GradientCheck { step: 1e-5, tolerance: 1e-8 }.run(second_derivative, &[Tensor::ones(&[2], DType::F64)?])?;
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct GradientCheck {
    /// How far an element is moved each way; 1e-6 by default.
    pub step: f64,
    /// The difference allowed, relative to the gradient where that is above 1; 1e-6 by default.
    pub tolerance: f64,
}

impl Default for GradientCheck {
    fn default() -> Self {
        Self { step: 1e-6, tolerance: 1e-6 }
    }
}

impl GradientCheck {
    /// Gives an error that names the first element whose gradient is off. The inputs must be `f64`.
    pub fn run(&self, function: impl Fn(&[Tensor]) -> Result<Tensor>, inputs: &[Tensor]) -> Result<()> {
        ensure!(
            inputs.iter().all(|input| input.dtype() == DType::F64),
            OP,
            "needs f64 inputs, got {inputs:?}"
        );
        let variables = inputs.iter().map(|input| input.detach().with_grad()).collect::<Result<Vec<_>>>()?;
        let result = function(&variables)?;
        let weights = Tensor::randn(result.shape(), result.options(), &mut Rng::new(0))?;
        let gradients =
            if result.requires_grad() { result.backward_with(&weights)? } else { Default::default() };

        for (number, variable) in variables.iter().enumerate() {
            let values = variable.to_vec::<f64>()?;
            let analytic = match gradients.get(variable) {
                Some(gradient) => {
                    let fits = gradient.shape() == variable.shape();
                    ensure!(fits, OP, "input {number} is {variable:?}, but its gradient is {gradient:?}");
                    gradient.to_vec()?
                }
                None => vec![0.0; values.len()],
            };
            for (element, analytic) in analytic.into_iter().enumerate() {
                let perturbed = |by: f64| {
                    let mut inputs = variables.clone();
                    let mut values = values.clone();
                    values[element] += by;
                    inputs[number] = Tensor::from_slice(&values, variable.shape())?.with_grad()?;
                    // Not under `no_grad`: the function may take gradients itself.
                    function(&inputs).map(|result| result.detach())
                };
                let numerical =
                    perturbed(self.step)?.sub(perturbed(-self.step)?)?.mul(&weights)?.sum()?.item()?
                        / (2.0 * self.step);
                ensure!(
                    (analytic - numerical).abs() <= self.tolerance * numerical.abs().max(1.0),
                    OP,
                    "element {element} of input {number}: backward gives {analytic:e}, finite differences {numerical:e}"
                );
            }
        }
        Ok(())
    }
}
