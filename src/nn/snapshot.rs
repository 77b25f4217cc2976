//! The parameters as a recomputed block first saw them, so that its second run gives the same values even if
//! they were updated, loaded or frozen in between.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Param;
use crate::tensor::Tensor;

thread_local! {
    /// The blocks that are running, the innermost last.
    static BLOCKS: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) };
}

/// By identity. The handle keeps that from passing to another parameter.
pub(super) type Snapshot = HashMap<usize, (Param, Tensor)>;

struct Block {
    snapshot: Snapshot,
    is_repeat: bool,
}

/// Runs a block for the first time, or again with the snapshot of that.
pub(super) fn run<T>(repeating: Option<&Snapshot>, work: impl FnOnce() -> T) -> (T, Snapshot) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            BLOCKS.with_borrow_mut(Vec::pop);
        }
    }
    let block = Block { snapshot: repeating.cloned().unwrap_or_default(), is_repeat: repeating.is_some() };
    BLOCKS.with_borrow_mut(|blocks| blocks.push(block));
    let (_leave, result) = (Leave, work());
    let snapshot =
        BLOCKS.with_borrow_mut(|blocks| blocks.last_mut().map(|block| std::mem::take(&mut block.snapshot)));
    (result, snapshot.unwrap_or_default())
}

/// What the running blocks are to see of a parameter whose value is `current`.
pub(super) fn read(param: &Param, current: Tensor) -> Tensor {
    BLOCKS.with_borrow_mut(|blocks| {
        let repeat = blocks.iter().rposition(|block| block.is_repeat);
        let earlier = repeat.and_then(|repeat| blocks[repeat].snapshot.get(&param.identity()));
        let value = earlier.map_or(current, |(_, value)| value.clone());
        for block in &mut blocks[repeat.unwrap_or(0)..] {
            block.snapshot.entry(param.identity()).or_insert_with(|| (param.clone(), value.clone()));
        }
        value
    })
}

/// Whether a block is running for the second time, and so must change no parameter.
pub(super) fn is_repeat() -> bool {
    BLOCKS.with_borrow(|blocks| blocks.iter().any(|block| block.is_repeat))
}

/// Gives a parameter another value for the rest of the repeated block alone.
pub(super) fn pretend(param: &Param, value: Tensor) {
    BLOCKS.with_borrow_mut(|blocks| {
        if let Some(block) = blocks.iter_mut().rfind(|block| block.is_repeat) {
            block.snapshot.insert(param.identity(), (param.clone(), value));
        }
    });
}
