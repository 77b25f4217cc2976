//! One captured step: its graph, and the static memory in which the graph expects its inputs and parameters.

use crate::device::cuda::Graph;
use crate::device::{Array, DType, Device, Order, Rng};
use crate::error::{Result, ensure};
use crate::kernels::{copy, random};
use crate::nn::Param;
use crate::nn::param::tracking::{ParamTracker, UsedParam};
use crate::tensor::Tensor;

const OP: &str = "capture";

/// The user's closure.
pub(super) type StepFn<'a> = &'a mut dyn FnMut(&[Tensor], Rng) -> Result<Vec<Tensor>>;

pub(super) struct StepGraph {
    graph: Graph,
    /// The state of the replay's generator, which the graph's random kernels read.
    seed: Array,
    static_inputs: Vec<Array>,
    static_outputs: Vec<Array>,
    params: Vec<CapturedParam>,
}

/// What the graph assumes of a parameter.
struct CapturedParam {
    param: Param,
    address: u64,
    frozen: bool,
}

impl StepGraph {
    /// Records `step` without running it. The result [is valid](Self::is_valid).
    pub(super) fn capture(inputs: &[Tensor], rng: &Rng, step: StepFn) -> Result<Self> {
        let first = Self::capture_once(inputs, rng, step)?;
        if first.is_valid()? {
            return Ok(first);
        }
        // A tensor shares some parameter's memory, and must not see a replay change it. Only now do we know which
        // parameters the step uses, so move those to memory of their own, and capture again.
        for captured in &first.params {
            drop(Param::lock_writable([&captured.param])?);
        }
        drop(first);
        let second = Self::capture_once(inputs, rng, step)?;
        ensure!(second.is_valid()?, OP, "the step keeps a parameter's tensor after it ends");
        Ok(second)
    }

    fn capture_once(inputs: &[Tensor], rng: &Rng, step: StepFn) -> Result<Self> {
        let device = inputs[0].device();
        let seed = Array::empty(&[2], Order::RowMajor, (DType::I64, device))?;
        let empty_like = |x: &Tensor| Array::empty(x.shape(), x.array.layout().order(), x.options());
        let mut static_inputs = inputs.iter().map(empty_like).collect::<Result<Vec<_>>>()?;
        let record = || {
            let tracker = ParamTracker::start();
            let results =
                step(&static_inputs.iter().cloned().map(Tensor::constant).collect::<Vec<_>>(), rng.clone())?;
            ensure!(results.iter().all(|x| x.device() == device), OP, "all results must be on {device}");
            // A result may be a view, an input or a parameter. A copy has exactly one block of the arena.
            let outputs = results.iter().map(|x| dense_copy(&x.array)).collect::<Result<Vec<_>>>()?;
            let params = write_back(tracker.finish(), device)?;
            Ok((outputs, params))
        };
        let gpu = seed.cuda_buffer().gpu();
        let (graph, (static_outputs, params)) =
            Graph::capture(gpu, seed.address()?, rng.clone().draw(), record)?;

        // Replays would overwrite any tensor of the step's that is still alive.
        let allocated_outputs = static_outputs.iter().filter(|output| output.numel() > 0).count();
        let keeps_intermediate = graph.live_arrays() > allocated_outputs;
        let keeps_input = !static_inputs.iter_mut().all(|x| x.is_writable(x.layout().order()));
        ensure!(
            !keeps_intermediate && !keeps_input,
            OP,
            "the step keeps a tensor after it ends; return it, or hold it in a Param"
        );
        Ok(Self { graph, seed, static_inputs, static_outputs, params })
    }

    /// Whether the graph can be replayed: every parameter is at its captured address, is as frozen as it was, and
    /// shares its memory with no tensor.
    pub(super) fn is_valid(&self) -> Result<bool> {
        for CapturedParam { param, address, frozen } in &self.params {
            let mut state = param.lock();
            let is_in_place =
                state.value.device() == self.seed.device() && state.value.address()? == *address;
            if !(is_in_place && state.frozen == *frozen && state.is_writable()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn replay(&mut self, inputs: &[Tensor], mut rng: Rng) -> Result<Vec<Tensor>> {
        for (static_input, input) in self.static_inputs.iter_mut().zip(inputs) {
            copy::assign(static_input, &input.array)?;
        }
        random::write_seed(&mut self.seed, rng.draw())?;
        self.graph.launch()?;
        // The caller gets copies, since the next replay overwrites the static outputs.
        self.static_outputs.iter().map(|x| dense_copy(x).map(Tensor::constant)).collect()
    }
}

fn dense_copy(x: &Array) -> Result<Array> {
    copy::dense_copy(x, x.layout().order())
}

/// Records the graph's last kernels, which copy each parameter that the step rebound to new memory back to the
/// address at which the next replay reads it.
fn write_back(mut used: Vec<UsedParam>, device: Device) -> Result<Vec<CapturedParam>> {
    // A new value may be another parameter's old memory, so shared ones are copied before any is written.
    for new_value in used.iter_mut().filter_map(|used| used.new_value.as_mut()) {
        if !new_value.is_writable(new_value.layout().order()) {
            *new_value = dense_copy(new_value)?;
        }
    }
    let write = |UsedParam { param, was_frozen, new_value }| {
        let mut state = param.lock();
        let keeps_options = new_value.as_ref().is_none_or(|new| new.options() == state.value.options());
        ensure!(
            keeps_options && state.value.device() == device,
            OP,
            "all parameters must stay on {device} and keep their dtype"
        );
        ensure!(
            state.frozen == was_frozen,
            OP,
            "the step must leave parameters as frozen or thawed as it found them"
        );
        if let Some(new_value) = &new_value {
            copy::assign(&mut state.value, new_value)?;
        }
        Ok(CapturedParam { param: param.clone(), address: state.value.address()?, frozen: was_frozen })
    };
    used.into_iter().map(write).collect()
}
