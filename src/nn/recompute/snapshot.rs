//! The parameters as a recomputed block first saw them, so that its second run computes the same values even if
//! they were updated, loaded or frozen in between.
//!
//! `Param` passes every read through [`read()`], and during a recomputation diverts writes to [`write()`]. Here a
//! parameter is only an `Arc` whose address identifies it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::device::isolated;
use crate::tensor::Tensor;

thread_local! {
    /// A frame for each block that is running on this thread, the innermost last.
    static STACK: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

struct Frame {
    snapshot: Snapshot,
    /// Whether this is the block's second run, in the backward pass.
    is_recomputation: bool,
}

/// The value of each parameter that a block has read, by the parameter's address.
pub(super) type Snapshot = HashMap<usize, SavedParam>;

#[derive(Clone)]
pub(super) struct SavedParam {
    /// Keeps the address from being reused by another parameter.
    _param: Arc<dyn Send + Sync>,
    value: Tensor,
}

/// Runs a block for the first time, and returns its result with the parameters that it read.
pub(super) fn record<T>(block: impl FnOnce() -> T) -> (T, Snapshot) {
    run(Frame { snapshot: Snapshot::new(), is_recomputation: false }, block)
}

/// Runs a block again, with the parameters of its first run.
pub(super) fn replay<T>(snapshot: &Snapshot, block: impl FnOnce() -> T) -> T {
    let (result, _) = run(Frame { snapshot: snapshot.clone(), is_recomputation: true }, block);
    result
}

fn run<T>(frame: Frame, block: impl FnOnce() -> T) -> (T, Snapshot) {
    /// Pops the frame even in a panic.
    struct FrameGuard;
    impl Drop for FrameGuard {
        fn drop(&mut self) {
            STACK.with_borrow_mut(Vec::pop);
        }
    }
    STACK.with_borrow_mut(|stack| stack.push(frame));
    let _guard = FrameGuard;
    let result = isolated(block);
    let snapshot =
        STACK.with_borrow_mut(|stack| stack.last_mut().map(|frame| std::mem::take(&mut frame.snapshot)));
    (result, snapshot.unwrap_or_default())
}

/// The value that the running code is to see for `param`: what the innermost recomputation has saved, and otherwise
/// `current`. Blocks that are nested in that recomputation save it in turn, as do all blocks if there is none.
pub(in crate::nn) fn read(param: &Arc<impl Send + Sync + 'static>, current: Tensor) -> Tensor {
    let key = Arc::as_ptr(param).addr();
    STACK.with_borrow_mut(|stack| {
        let recomputation = stack.iter().rposition(|frame| frame.is_recomputation);
        let saved = recomputation.and_then(|depth| stack[depth].snapshot.get(&key));
        let value = saved.map_or(current, |saved| saved.value.clone());
        for frame in &mut stack[recomputation.unwrap_or(0)..] {
            frame
                .snapshot
                .entry(key)
                .or_insert_with(|| SavedParam { _param: param.clone(), value: value.clone() });
        }
        value
    })
}

/// Whether a block is running for the second time, and so must change no parameter.
pub(in crate::nn) fn is_recomputing() -> bool {
    STACK.with_borrow(|stack| stack.iter().any(|frame| frame.is_recomputation))
}

/// Overrides the value of `param` until the innermost recomputation ends. The parameter itself does not change.
pub(in crate::nn) fn write(param: &Arc<impl Send + Sync + 'static>, value: Tensor) {
    STACK.with_borrow_mut(|stack| {
        if let Some(frame) = stack.iter_mut().rfind(|frame| frame.is_recomputation) {
            frame.snapshot.insert(Arc::as_ptr(param).addr(), SavedParam { _param: param.clone(), value });
        }
    });
}
