//! Whether a thread records a graph.

use std::cell::Cell;

use crate::device::with_setting;

thread_local! {
    static RECORDING: Cell<bool> = const { Cell::new(true) };
}

/// Runs `work` without recording a graph, as evaluation wants: nothing is saved for a backward pass.
///
/// The mode belongs to the calling thread. The library's kernels never let it reach other work; a rayon call of
/// your own inside `work` can, if it is made on a rayon thread, which then picks up other jobs while it waits.
///
/// ```
/// use oculograd::{DType, Tensor, no_grad};
///
/// let x = Tensor::ones(&[2], DType::F32)?.with_grad()?;
/// assert!(x.exp()?.requires_grad());
/// assert!(!no_grad(|| x.exp())?.requires_grad());
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn no_grad<T>(work: impl FnOnce() -> T) -> T {
    with_recording(false, work)
}

pub(crate) fn with_recording<T>(on: bool, work: impl FnOnce() -> T) -> T {
    with_setting(&RECORDING, on, work)
}

/// Whether this thread is outside [`no_grad`].
pub(crate) fn is_recording() -> bool {
    RECORDING.get()
}
