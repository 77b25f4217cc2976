//! Where the time goes, by op. The profiler is an [`Observer`] like any other.

mod clock;
mod report;

use std::collections::HashSet;

use clock::{Clock, Interval, Started};
use report::Call;
pub use report::{Profile, ProfileRow};

use crate::tensor::{Observer, OpCall, Phase, Tensor, observe};

/// The calls that may wait for a GPU to tell their times. Waiting for it after each would starve it.
const MOST_PENDING: usize = 8192;

/// Runs `work`, and gives the time, calls, shapes and bytes of each op that it applies on this thread.
///
/// An op on a GPU is timed there, from when the GPU gets to it until it is done. A
/// [`CapturedStep`](crate::nn::CapturedStep) runs eagerly meanwhile. To leave out the first use of memory and of
/// kernels, run the work once before.
///
/// ```
/// use oculograd::{Device, Phase, Tensor, profile};
///
/// let x = Tensor::ones(&[64, 64], Device::best())?.with_grad()?;
/// let (gradients, profile) = profile(|| x.matmul(&x)?.relu()?.sum()?.backward());
/// println!("{profile}");
///
/// let rows = profile.by_op();
/// let matmul = rows.iter().find(|row| row.op == "matmul" && row.phase == Phase::Forward).unwrap();
/// assert_eq!((matmul.calls, matmul.shapes.as_str()), (1, "f32[64, 64], f32[64, 64]"));
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("trace.json");
/// profile.write_chrome_trace(path)?; // For ui.perfetto.dev or chrome://tracing.
/// # gradients?;
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn profile<T>(work: impl FnOnce() -> T) -> (T, Profile) {
    let profiler = Profiler {
        clock: Clock::start(),
        running: None,
        pending: Vec::new(),
        backward_calls: HashSet::new(),
        profile: Profile::default(),
    };
    let (result, mut profiler) = observe(profiler, work);
    profiler.resolve_pending();
    profiler.profile.total = profiler.clock.elapsed();
    (result, profiler.profile)
}

struct Profiler {
    clock: Clock,
    running: Option<Started>,
    pending: Vec<(Call, Interval)>,
    /// The [ids](OpCall::id) that this backward pass has been through, so that an op in parts counts once.
    backward_calls: HashSet<(&'static str, u64)>,
    profile: Profile,
}

impl Observer for Profiler {
    fn before(&mut self, call: &OpCall) {
        self.running = Some(self.clock.start_op(call.inputs));
    }

    fn after(&mut self, call: &OpCall, results: &[Tensor]) {
        let Some(started) = self.running.take() else { return };
        let interval = self.clock.end_op(started, call.inputs, results);
        // Summing gradients is no node of the graph, and has no results.
        let is_new = match call.phase {
            Phase::Backward if !results.is_empty() => self.backward_calls.insert((call.name, call.id)),
            _ => true,
        };
        if call.phase == Phase::Forward && !self.backward_calls.is_empty() {
            self.backward_calls.clear();
        }
        self.pending.push((Call::new(call, results, is_new), interval));
        if self.pending.len() == MOST_PENDING {
            self.resolve_pending();
        }
    }
}

impl Profiler {
    fn resolve_pending(&mut self) {
        for (call, interval) in self.pending.drain(..) {
            self.profile.add(call, self.clock.resolve(interval));
        }
    }
}
