//! Running a training step as a CUDA graph.

use std::fmt;

#[cfg(feature = "cuda")]
use super::replay::Replay;
use crate::device::Rng;
#[cfg(feature = "cuda")]
use crate::device::{Device, Precision, TensorOptions};
use crate::error::Result;
use crate::tensor::Tensor;

/// Each graph keeps the memory of a whole step, so further shapes of input run eagerly.
#[cfg(feature = "cuda")]
const MOST_GRAPHS: usize = 4;

pub(super) type Step<'a> = &'a mut dyn FnMut(&[Tensor], Rng) -> Result<Vec<Tensor>>;

/// What a graph is specific to.
#[cfg(feature = "cuda")]
type Signature = (Precision, Vec<(Vec<usize>, TensorOptions)>);

/// Runs a step again and again. On a GPU, the second run for each shape of input is recorded as a graph, and
/// later ones replay it with one launch. On the CPU the step is simply called.
///
/// A replay does not call the closure, so **everything that varies must come in through the inputs, the
/// generator or a [`Param`](super::Param)**. Set the learning rate before `run`, not inside. Use the generator
/// for dropout and random tensors only: single numbers drawn from it would be those of the recording. A step
/// that reads a tensor back, copies one to the GPU or keeps one is refused. If a parameter was loaded, frozen or
/// thawed in between, or a tensor still shares its memory, the step is recorded again.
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
    /// Without a replay after the first run, which loads the kernels and warms the memory pool.
    #[cfg(feature = "cuda")]
    seen: Vec<(Signature, Option<Replay>)>,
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
        if let Some(slot) = self.slot_for(&inputs)? {
            // A stale graph goes first, so that its memory serves the next.
            let current = match slot.take() {
                Some(replay) if replay.is_current()? => Some(replay),
                _ => None,
            };
            let replay = current.map_or_else(|| Replay::capture(&inputs, &rng, step), Ok)?;
            return slot.insert(replay).run(&inputs, rng);
        }
        Ok(step(&inputs, rng)?.iter().map(Tensor::detach).collect())
    }

    /// The place of the graph for these inputs, unless they are to run eagerly.
    #[cfg(feature = "cuda")]
    fn slot_for(&mut self, inputs: &[Tensor]) -> Result<Option<&mut Option<Replay>>> {
        let Some(device) = inputs.iter().map(Tensor::device).find(|&device| device != Device::Cpu) else {
            return Ok(None);
        };
        crate::error::ensure!(
            inputs.iter().all(|x| x.device() == device),
            "capture",
            "all inputs must be on {device}"
        );
        let signature =
            (Precision::current(), inputs.iter().map(|x| (x.shape().to_vec(), x.options())).collect());
        let known = self.seen.iter().position(|(seen, _)| *seen == signature);
        if known.is_none() && self.seen.len() < MOST_GRAPHS {
            self.seen.push((signature, None));
        }
        Ok(known.map(|position| &mut self.seen[position].1))
    }
}

impl fmt::Debug for CapturedStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CapturedStep").finish_non_exhaustive()
    }
}
