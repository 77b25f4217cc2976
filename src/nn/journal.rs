//! Which parameters a step uses while it is captured, so that nobody has to list them.

use std::cell::RefCell;
use std::collections::HashMap;

use super::Param;
use crate::device::Array;

thread_local! {
    static JOURNAL: RefCell<Option<HashMap<usize, Entry>>> = const { RefCell::new(None) };
}

struct Entry {
    param: Param,
    was_frozen: bool,
    /// The value from before the capture, if the parameter has since moved to other memory.
    displaced: Option<Array>,
}

pub(super) fn note_used(param: &Param, was_frozen: bool) {
    JOURNAL.with_borrow_mut(|journal| {
        if let Some(journal) = journal {
            journal.entry(param.identity()).or_insert_with(|| Entry {
                param: param.clone(),
                was_frozen,
                displaced: None,
            });
        }
    });
}

pub(super) fn note_displaced(param: &Param, old: Array) {
    JOURNAL.with_borrow_mut(|journal| {
        if let Some(entry) = journal.as_mut().and_then(|journal| journal.get_mut(&param.identity())) {
            entry.displaced.get_or_insert(old);
        }
    });
}

/// The time during which this thread keeps a journal. Nothing runs during a capture, so at its end, even in a
/// panic, every parameter that moved goes back to the memory that holds its values.
pub(super) struct Journal(());

impl Journal {
    pub(super) fn open() -> Self {
        JOURNAL.set(Some(HashMap::new()));
        Self(())
    }

    /// Each parameter that was used, with whether it was frozen at first, and the array that it had moved to.
    pub(super) fn close(&self) -> Vec<(Param, bool, Option<Array>)> {
        let restore = |Entry { param, was_frozen, displaced }| {
            let moved_to = displaced.map(|old| std::mem::replace(&mut param.lock().value, old));
            (param, was_frozen, moved_to)
        };
        JOURNAL.take().into_iter().flat_map(HashMap::into_values).map(restore).collect()
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.close();
    }
}
