//! Deciding, for each run of a step, whether to replay it, record it or leave it to run eagerly.

use super::captured_step::Step;
use super::replay::Replay;
use crate::device::cuda::is_tracing;
use crate::device::{Device, Precision, Rng, TensorOptions};
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::modes::{Modes, is_recording};

/// Each graph keeps the memory of a whole step, so further shapes of input run eagerly.
const MOST_GRAPHS: usize = 4;

/// What a graph is specific to.
#[derive(PartialEq)]
struct Signature {
    precision: Precision,
    records_gradients: bool,
    inputs: Vec<(Vec<usize>, TensorOptions)>,
}

#[derive(Default)]
pub(super) struct Replays {
    /// Without a replay after the first run, which loads the kernels and warms the memory pool.
    seen: Vec<(Signature, Option<Replay>)>,
    out_of_memory: bool,
}

impl Replays {
    /// The step's results, or `None` if it is to run eagerly.
    pub(super) fn run(&mut self, inputs: &[Tensor], rng: &Rng, step: Step) -> Result<Option<Vec<Tensor>>> {
        let gpu = inputs.iter().map(Tensor::device).find(|&device| device != Device::Cpu);
        let must_be_eager = self.out_of_memory || Modes::current().is_watched() || is_tracing();
        let Some(device) = gpu.filter(|_| !must_be_eager) else { return Ok(None) };
        ensure!(inputs.iter().all(|x| x.device() == device), "capture", "all inputs must be on {device}");
        let signature = Signature {
            precision: Precision::current(),
            records_gradients: is_recording(),
            inputs: inputs.iter().map(|x| (x.shape().to_vec(), x.options())).collect(),
        };
        let Some((_, slot)) = self.seen.iter_mut().find(|(seen, _)| *seen == signature) else {
            if self.seen.len() < MOST_GRAPHS {
                // An eager step cannot be tried again, so it gets the graphs' memory.
                self.seen.iter_mut().for_each(|(_, replay)| *replay = None);
                self.seen.push((signature, None));
            }
            return Ok(None);
        };
        // A stale graph goes first, so that its memory serves the next.
        let current = match slot.take() {
            Some(replay) if replay.is_current()? => Some(replay),
            _ => None,
        };
        match current.map_or_else(|| capture_with_room(inputs, rng, step), Ok) {
            Err(Error::OutOfMemory { .. }) => {
                *self = Self { seen: Vec::new(), out_of_memory: true };
                Ok(None)
            }
            replay => slot.insert(replay?).run(inputs, rng.clone()).map(Some),
        }
    }
}

/// Nothing can be freed during a capture, so one that runs out of memory is tried again with the pool emptied.
fn capture_with_room(inputs: &[Tensor], rng: &Rng, step: Step) -> Result<Replay> {
    match Replay::capture(inputs, rng, step) {
        // A capture that fails has changed nothing.
        Err(Error::OutOfMemory { .. }) => {
            inputs[0].device().empty_cache();
            Replay::capture(inputs, rng, step)
        }
        replay => replay,
    }
}
