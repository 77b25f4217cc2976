//! The graphs of one step by signature, and the choice between replaying, capturing and running eagerly.

use super::step_graph::{StepFn, StepGraph};
use crate::device::cuda::is_tracing;
use crate::device::{Device, Precision, Rng, TensorOptions};
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::modes::{Modes, is_recording};

/// Each graph keeps the memory of a whole step, so further shapes of input run eagerly.
const MAX_GRAPHS: usize = 4;

/// What a graph is specific to.
#[derive(PartialEq)]
struct Signature {
    precision: Precision,
    records_gradients: bool,
    inputs: Vec<(Vec<usize>, TensorOptions)>,
}

#[derive(Default)]
pub(super) struct GraphCache {
    /// A signature has no graph until its second run. The first is the eager warm-up.
    entries: Vec<(Signature, Option<StepGraph>)>,
    /// Set for good once a capture has not fit in memory.
    out_of_memory: bool,
}

impl GraphCache {
    /// The step's results, or `None` if it is to run eagerly.
    pub(super) fn run(&mut self, inputs: &[Tensor], rng: &Rng, step: StepFn) -> Result<Option<Vec<Tensor>>> {
        let gpu = inputs.iter().map(Tensor::device).find(|&device| device != Device::Cpu);
        let must_be_eager = self.out_of_memory || Modes::current().is_watched() || is_tracing();
        let Some(device) = gpu.filter(|_| !must_be_eager) else { return Ok(None) };
        ensure!(inputs.iter().all(|x| x.device() == device), "capture", "all inputs must be on {device}");
        let signature = Signature {
            precision: Precision::current(),
            records_gradients: is_recording(),
            inputs: inputs.iter().map(|x| (x.shape().to_vec(), x.options())).collect(),
        };
        let Some((_, slot)) = self.entries.iter_mut().find(|(known, _)| *known == signature) else {
            if self.entries.len() < MAX_GRAPHS {
                // An eager step that runs out of memory cannot be retried, since it may have updated parameters.
                // So the graphs release their memory before the warm-up, and are captured again later.
                self.entries.iter_mut().for_each(|(_, graph)| *graph = None);
                self.entries.push((signature, None));
            }
            return Ok(None);
        };
        // A stale graph is dropped before the new capture, which can then reuse its memory.
        let valid = match slot.take() {
            Some(graph) if graph.is_valid()? => Some(graph),
            _ => None,
        };
        match valid.map_or_else(|| capture_with_retry(inputs, rng, step), Ok) {
            Err(Error::OutOfMemory { .. }) => {
                *self = Self { entries: Vec::new(), out_of_memory: true };
                Ok(None)
            }
            graph => slot.insert(graph?).replay(inputs, rng.clone()).map(Some),
        }
    }
}

/// Nothing can be freed during a capture, so one that runs out of memory is tried again with the cache emptied.
fn capture_with_retry(inputs: &[Tensor], rng: &Rng, step: StepFn) -> Result<StepGraph> {
    match StepGraph::capture(inputs, rng, step) {
        // A capture that fails has changed nothing.
        Err(Error::OutOfMemory { .. }) => {
            inputs[0].device().empty_cache();
            StepGraph::capture(inputs, rng, step)
        }
        outcome => outcome,
    }
}
