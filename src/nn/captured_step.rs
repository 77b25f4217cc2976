//! Running a training step as a CUDA graph.

use std::fmt;

#[cfg(feature = "cuda")]
use super::replays::Replays;
use crate::device::Rng;
use crate::error::Result;
use crate::tensor::Tensor;

pub(super) type Step<'a> = &'a mut dyn FnMut(&[Tensor], Rng) -> Result<Vec<Tensor>>;

/// Runs a step again and again. On a GPU, the second run for each shape of input is recorded as a graph, and
/// later ones replay it with one launch. On the CPU the step is simply called.
///
/// A replay does not call the closure, so **everything that varies must come in through the inputs, the
/// generator or a [`Param`](super::Param)**. Set the learning rate before `run`, not inside.
///
/// - A step that reads a tensor back, copies one to the GPU, keeps one, or draws a random number on the host is
///   refused. Use the generator for dropout and for random tensors on the GPU.
/// - A replay does not wait to check its indices. If one was out of range, this thread's next wait for the GPU,
///   such as reading the loss, fails with the op's name.
/// - If a parameter was loaded, frozen or thawed in between, or a tensor still shares its memory, the step is
///   recorded again.
/// - If the graphs do not fit in memory, every step runs eagerly from then on.
///
/// ```
/// use oculograd::nn::{CapturedStep, Linear, Module};
/// use oculograd::optim::{Adam, AdamConfig};
/// use oculograd::{Device, Rng, Tensor};
///
/// let (device, mut rng) = (Device::best(), Rng::new(0));
/// let model = Linear::new(8, 8, &mut rng)?;
/// model.to_device(device)?;
/// let (mut adam, mut captured) = (Adam::new(model.parameters(), AdamConfig::default())?, CapturedStep::new());
/// for step in 0..5 {
///     let batch = Tensor::randn(&[4, 8], device, &mut rng)?;
///     let losses = captured.run(&[batch], rng.fork(step), |inputs, mut rng| {
///         let loss = model.forward(&inputs[0].dropout(0.1, &mut rng)?)?.mse_loss(&inputs[0])?;
///         adam.step(&loss.backward()?)?;
///         Ok(vec![loss])
///     })?;
///     assert!(losses[0].item()?.is_finite());
/// }
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Default)]
pub struct CapturedStep {
    #[cfg(feature = "cuda")]
    replays: Replays,
}

impl CapturedStep {
    /// For one step: every call of [`run`](Self::run) must bring the same code, working on the same parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Does what `step(inputs, rng)` does. Inputs and results are constants: no gradient crosses this call.
    pub fn run(
        &mut self,
        inputs: &[Tensor],
        rng: Rng,
        mut step: impl FnMut(&[Tensor], Rng) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        self.run_any(inputs, rng, &mut step)
    }

    fn run_any(&mut self, inputs: &[Tensor], rng: Rng, step: Step) -> Result<Vec<Tensor>> {
        let inputs: Vec<Tensor> = inputs.iter().map(Tensor::detach).collect();
        #[cfg(feature = "cuda")]
        if let Some(results) = self.replays.run(&inputs, &rng, step)? {
            return Ok(results);
        }
        Ok(step(&inputs, rng)?.iter().map(Tensor::detach).collect())
    }
}

impl fmt::Debug for CapturedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CapturedStep").finish_non_exhaustive()
    }
}
