//! One captured step: its graph, and the places where the graph expects its inputs and parameters.

use super::Param;
use super::captured_step::Step;
use super::journal::Journal;
use crate::device::cuda::Graph;
use crate::device::{Array, DType, Device, Order, Rng};
use crate::error::{Result, ensure};
use crate::kernels::{copy, random};
use crate::tensor::Tensor;

const OP: &str = "capture";

pub(super) struct Replay {
    graph: Graph,
    seed: Array,
    inputs: Vec<Array>,
    outputs: Vec<Array>,
    /// With the address that each had, and whether it was frozen.
    params: Vec<(Param, u64, bool)>,
}

impl Replay {
    /// Records `step` without running it. The result [is current](Self::is_current).
    pub(super) fn capture(inputs: &[Tensor], rng: &Rng, step: Step) -> Result<Self> {
        let first = Self::record(inputs, rng, step)?;
        if first.is_current()? {
            return Ok(first);
        }
        // A tensor shares some parameter's memory, and must not see it change.
        first.params.iter().try_for_each(|(param, ..)| Param::lock_writable([param]).map(drop))?;
        drop(first);
        let second = Self::record(inputs, rng, step)?;
        ensure!(second.is_current()?, OP, "the step keeps a parameter's tensor after it ends");
        Ok(second)
    }

    fn record(inputs: &[Tensor], rng: &Rng, step: Step) -> Result<Self> {
        let device = inputs[0].device();
        let seed = Array::empty(&[2], Order::RowMajor, (DType::I64, device))?;
        let place = |x: &Tensor| Array::empty(x.shape(), x.array.layout().order(), x.options());
        let mut inputs = inputs.iter().map(place).collect::<Result<Vec<_>>>()?;
        let (graph, (outputs, params)) = Graph::capture(&seed, rng.clone().draw(), || {
            let journal = Journal::open();
            let results =
                step(&inputs.iter().cloned().map(Tensor::constant).collect::<Vec<_>>(), rng.clone())?;
            ensure!(results.iter().all(|x| x.device() == device), OP, "all results must be on {device}");
            let outputs = results.iter().map(|x| copy::duplicate(&x.array, x.array.layout().order()));
            Ok((outputs.collect::<Result<Vec<_>>>()?, write_back(journal.close(), device)?))
        })?;
        let kept = graph.live_arrays() > outputs.iter().filter(|output| output.numel() > 0).count()
            || !inputs.iter_mut().all(|x| x.is_writable(x.layout().order()));
        ensure!(!kept, OP, "the step keeps a tensor after it ends; return it, or hold it in a Param");
        Ok(Self { graph, seed, inputs, outputs, params })
    }

    /// Whether every parameter is where the graph has it, and nothing else would see it change.
    pub(super) fn is_current(&self) -> Result<bool> {
        for (param, address, frozen) in &self.params {
            let mut state = param.lock();
            let here = state.value.device() == self.seed.device() && state.value.address()? == *address;
            if !(here && state.frozen == *frozen && state.is_writable()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn run(&mut self, inputs: &[Tensor], mut rng: Rng) -> Result<Vec<Tensor>> {
        self.inputs
            .iter_mut()
            .zip(inputs)
            .try_for_each(|(place, input)| copy::assign(place, &input.array))?;
        random::write_seed(&mut self.seed, rng.draw())?;
        self.graph.launch()?;
        // Copies, since the next replay overwrites the graph's own.
        self.outputs.iter().map(|x| copy::duplicate(x, x.layout().order()).map(Tensor::constant)).collect()
    }
}

/// Ends a capture by copying each parameter that moved back to where the next replay reads it.
fn write_back(
    mut used: Vec<(Param, bool, Option<Array>)>,
    device: Device,
) -> Result<Vec<(Param, u64, bool)>> {
    // One parameter may have moved into another's memory, so all are read before any is written.
    for new in used.iter_mut().filter_map(|(.., moved_to)| moved_to.as_mut()) {
        if !new.is_writable(new.layout().order()) {
            *new = copy::duplicate(new, new.layout().order())?;
        }
    }
    let place = |(param, was_frozen, moved_to): (Param, bool, Option<Array>)| {
        let mut state = param.lock();
        let same_kind = moved_to.iter().all(|new| new.options() == state.value.options());
        ensure!(
            same_kind && state.value.device() == device,
            OP,
            "all parameters must stay on {device} and keep their dtype"
        );
        ensure!(
            state.frozen == was_frozen,
            OP,
            "the step must leave parameters as frozen or thawed as it found them"
        );
        moved_to.iter().try_for_each(|new| copy::assign(&mut state.value, new))?;
        Ok((param.clone(), state.value.address()?, was_frozen))
    };
    used.into_iter().map(place).collect()
}
