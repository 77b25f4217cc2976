//! Gradients under the keys of their parameters.

use std::collections::HashMap;

use super::{Module, Weights};
use crate::autograd::Gradients;
use crate::error::Result;

/// Gradients by key, to log them, or to save a run that is in the middle of accumulating them.
///
/// ```
/// use oculograd::nn::Linear;
/// use oculograd::{DType, Gradients, Rng, Tensor};
///
/// let model = Linear::new(2, 1, &mut Rng::new(0))?;
/// let saved = model.forward(&Tensor::ones(&[2], DType::F32)?)?.backward()?.to_weights(&model);
/// assert_eq!(saved.tensors["bias"].item()?, 1.0);
/// assert!(Gradients::from_weights(&model, &saved)?.get(&model.weight.tensor()).is_some());
/// # Ok::<(), oculograd::Error>(())
/// ```
impl Gradients {
    /// The gradient of each parameter of `module` that has one. A sum of half-precision gradients is in `f32`.
    pub fn to_weights(&self, module: &dyn Module) -> Weights {
        module
            .state()
            .into_iter()
            .filter_map(|(key, param)| Some((key, self.get_unrounded(&param.tensor())?.clone())))
            .collect()
    }

    /// The inverse of [`to_weights`](Self::to_weights). The gradients are put on the module's device.
    pub fn from_weights(module: &dyn Module, weights: &Weights) -> Result<Self> {
        let params: HashMap<_, _> = module.state().into_iter().collect();
        let mut gradients = Self::default();
        for (key, gradient) in &weights.tensors {
            let param = params.get(key).ok_or_else(|| weights.refuse(format!("unexpected key: {key}")))?;
            let inserted = gradients.insert_unrounded(&param.tensor(), gradient);
            inserted.map_err(|error| weights.refuse(format!("{key}: {error}")))?;
        }
        Ok(gradients)
    }
}
