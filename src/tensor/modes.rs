//! What a thread does around each op: record a graph, look for NaNs, tell observers.

use std::cell::Cell;

use super::graph::Origin;
use crate::device::{isolated, with_setting};
use crate::error::Result;

thread_local! {
    static MODES: Cell<Modes> = const {
        Cell::new(Modes { records_graph: true, detects_nan: false, is_observed: false, inside: None, composite: None })
    };
}

/// A thread's modes. The entry point of ops reads them, and no op does.
#[derive(Clone, Copy)]
pub(crate) struct Modes {
    pub records_graph: bool,
    pub detects_nan: bool,
    pub is_observed: bool,
    /// The outermost op that is running.
    pub inside: Option<Origin>,
    /// The op that is running, if it is a composite one.
    pub composite: Option<&'static str>,
}

impl Modes {
    #[inline]
    pub(crate) fn current() -> Self {
        MODES.get()
    }

    /// Runs the library's own `work` in these modes.
    #[inline]
    pub(super) fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        with_setting(&MODES, self, work)
    }

    /// The same for a user's `work`, which may call rayon.
    pub(super) fn isolated_scope<T>(self, work: impl FnOnce() -> T) -> T {
        isolated(|| self.scope(work))
    }

    /// Whether anything looks at each op, so that a replayed graph would hide ops from it.
    #[inline]
    pub(crate) fn is_watched(self) -> bool {
        self.detects_nan || self.is_observed
    }

    /// The modes inside an op, where nothing is watched.
    #[inline]
    pub(super) fn entering(self, origin: Origin) -> Self {
        Self { detects_nan: false, is_observed: false, inside: Some(origin), composite: None, ..self }
    }
}

/// Runs `work` without recording a graph, as evaluation wants: nothing is saved for a backward pass.
///
/// As in PyTorch, the mode belongs to the calling thread, so call this inside a closure that you hand to other
/// threads. It never reaches unrelated rayon jobs: a worker in a mode takes none while it waits.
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

pub(crate) fn with_recording<T>(records_graph: bool, work: impl FnOnce() -> T) -> T {
    Modes { records_graph, ..Modes::current() }.isolated_scope(work)
}

/// Whether this thread is outside [`no_grad`].
pub(crate) fn is_recording() -> bool {
    Modes::current().records_graph
}

/// Runs `work` with a check after each op, forward and backward. The first NaN is an
/// [`Error::NotANumber`](crate::Error::NotANumber) that names the op, and tells whether the op made it or was given it.
///
/// This is for debugging: each check reads a result once more, and waits for a GPU. Like [`no_grad`], the mode
/// belongs to the calling thread.
///
/// ```
/// use oculograd::{DType, Tensor, detect_nan};
///
/// let x = Tensor::zeros(&[3], DType::F32)?.with_grad()?;
/// let forward = detect_nan(|| x.sub(1.0)?.log()?.sum()).unwrap_err();
/// assert!(forward.to_string().starts_with("log made a NaN"));
///
/// // The root is fine at 0, but its slope is infinite, and that times the square's slope is NaN.
/// let backward = detect_nan(|| x.square()?.sqrt()?.sum()?.backward()).unwrap_err();
/// assert!(backward.to_string().starts_with("the gradient of pow made a NaN from an infinite"));
/// # Ok::<(), oculograd::Error>(())
/// ```
pub fn detect_nan<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    Modes { detects_nan: true, ..Modes::current() }.isolated_scope(work)
}
