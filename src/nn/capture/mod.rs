//! Running a training step as a CUDA graph.
//!
//! A step launches thousands of short kernels, and a graph replays them all with one driver call. But a replay runs
//! no host code: every address, size and scalar is fixed at capture. This module makes a replay do exactly what
//! calling the step would have done, or else refuses the step.
//!
//! From the top: [`CapturedStep`] is the interface; `cache` decides between running eagerly, capturing and
//! replaying; `step_graph` is one captured step. They build on `param::tracking`, and on `device::cuda`'s `capture`
//! and `assertions`.
//!
//! 1. **Warm-up.** A graph is specific to a signature: the inputs' shapes, dtypes and device, the precision, and
//!    whether gradients are recorded. The first run with a signature is eager, which loads the kernels and fills
//!    the allocator's cache.
//! 2. **Capture.** The second run calls the step on static input buffers, while this thread's launches go to a
//!    capturing stream, which records them and runs nothing. Other threads are not affected. Whatever a graph cannot
//!    replay, such as an upload, a download or a wait, is an error. A capture that fails has changed nothing.
//! 3. **The arena.** Memory that the step allocates comes from an arena, which reuses blocks within the step and
//!    stays with the graph, so that no other tensor is ever given those addresses. Older blocks that the kernels
//!    touch are kept alive too. Afterwards only the static outputs may be alive in the arena, since a replay would
//!    overwrite any tensor that the step had kept.
//! 4. **Parameters.** Every `Param` that the step locks is tracked, including optimizer state and learning rates.
//!    Most are updated in place. One whose memory is shared at that moment is rebound to new memory instead, which
//!    the next replay would not read. So the parameter gets its old memory back, and the graph ends with a copy of
//!    the new value to there.
//! 5. **Seeds.** A random kernel is recorded with its offset from the state of the step's generator, and reads that
//!    state from device memory, where each replay writes its own. So a replay draws the numbers that an eager step
//!    would. A draw on the host, or from another generator, would be the same in every replay, and is refused.
//! 6. **Assertions.** The host cannot check indices that do not exist yet, so kernels check them, and write a failure
//!    to a report in device memory. The replaying thread's next synchronization returns it as an error.
//! 7. **Replay.** The inputs are copied to the static inputs, the seed is written, the graph is launched, and the
//!    static outputs are copied out. Nothing waits for the GPU. A capture is followed by its first replay at once.
//! 8. **Staleness.** Before a replay, each tracked parameter must still be at its address, be as frozen as it was,
//!    and share its memory with no tensor. Otherwise the graph is dropped, and the step is captured again.
//! 9. **Fallback.** The step runs eagerly on the CPU, while ops are observed, NaNs detected or kernels traced, and
//!    for signatures after the first four. A capture that runs out of memory is retried with the cache emptied.
//!    If that fails too, all graphs are dropped, and every later step is eager.

#[cfg(feature = "cuda")]
mod cache;
#[cfg(feature = "cuda")]
mod step_graph;

use std::fmt;

use crate::device::Rng;
use crate::error::Result;
use crate::tensor::Tensor;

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
/// let device = Device::best();
/// let mut rng = Rng::new(0);
/// let model = Linear::new(8, 8, &mut rng)?;
/// model.to_device(device)?;
/// let mut adam = Adam::new(model.parameters(), AdamConfig::default())?;
/// let mut captured = CapturedStep::new();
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
    graphs: cache::GraphCache,
}

impl CapturedStep {
    /// For one step: every call of [`run`](Self::run) must pass the same code, working on the same parameters.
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
        let inputs: Vec<Tensor> = inputs.iter().map(Tensor::detach).collect();
        #[cfg(feature = "cuda")]
        if let Some(results) = self.graphs.run(&inputs, &rng, &mut step)? {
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
