//! Gradient clipping.

use crate::autograd::Gradients;
use crate::device::DType;
use crate::error::{Result, ensure};
use crate::nn::{Module, Param};
use crate::tensor::Tensor;

/// Scales the gradients of a module's parameters by one factor, so that their total L2 norm is at most `max_norm`.
/// Returns the norm before clipping, as a tensor, so nothing waits for a GPU.
///
/// ```
/// use oculograd::nn::Param;
/// use oculograd::{Tensor, optim::clip_grad_norm};
///
/// let model = Param::new(Tensor::from_slice(&[3f32, 4.0], &[2])?)?;
/// let mut gradients = model.tensor().square()?.sum()?.backward()?;
/// assert_eq!(clip_grad_norm(&mut gradients, &model, 1.0)?.item()?, 10.0);
/// assert!((gradients.get(&model.tensor()).unwrap().max()?.item()? - 0.8).abs() < 1e-6);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn clip_grad_norm(gradients: &mut Gradients, module: &dyn Module, max_norm: f64) -> Result<Tensor> {
    ensure!(max_norm > 0.0, "clip_grad_norm", "the limit must be positive, not {max_norm}");
    let variables = Vec::from_iter(module.parameters().iter().map(Param::tensor));
    let present = || variables.iter().filter_map(|variable| gradients.get(variable));
    if present().next().is_none() {
        return Tensor::zeros(&[], DType::F32);
    }
    let dtype = if present().any(|x| x.dtype() == DType::F64) { DType::F64 } else { DType::F32 };
    let squared_norm = |x: &Tensor| x.widened()?.square()?.sum()?.converted(dtype);
    let squared_norms = present().map(squared_norm).collect::<Result<Vec<_>>>()?;
    let norm = Tensor::stack(&squared_norms, 0)?.sum()?.sqrt()?;
    let factor = (max_norm / norm.add(1e-6)?)?.clamp(0.0, 1.0)?;
    let scaled = |x: &Tensor| {
        let widened = x.widened()?;
        widened.mul(factor.converted(widened.dtype())?)?.converted(x.dtype())
    };
    map_gradients(gradients, module, &scaled)?;
    Ok(norm)
}

/// Clamps each element of the gradients of a module's parameters to the range from `-limit` to `limit`.
///
/// ```
/// use oculograd::nn::Param;
/// use oculograd::{Tensor, optim::clip_grad_value};
///
/// let model = Param::new(Tensor::from_slice(&[-3f32, 0.25], &[2])?)?;
/// let mut gradients = model.tensor().square()?.sum()?.backward()?;
/// clip_grad_value(&mut gradients, &model, 1.0)?;
/// assert_eq!(gradients.get(&model.tensor()).unwrap().to_vec::<f32>()?, [-1.0, 0.5]);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn clip_grad_value(gradients: &mut Gradients, module: &dyn Module, limit: f64) -> Result<()> {
    ensure!(limit > 0.0, "clip_grad_value", "the limit must be positive, not {limit}");
    map_gradients(gradients, module, &|x| x.clamp(-limit, limit))
}

fn map_gradients(
    gradients: &mut Gradients,
    module: &dyn Module,
    transform: &dyn Fn(&Tensor) -> Result<Tensor>,
) -> Result<()> {
    for variable in module.parameters().iter().map(Param::tensor) {
        if let Some(gradient) = gradients.get(&variable) {
            gradients.insert(&variable, transform(gradient)?)?;
        }
    }
    Ok(())
}
