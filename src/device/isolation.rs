//! Keeping other people's rayon jobs off a thread while it has a mode, such as no-grad.
//!
//! Modes are thread-local. A rayon worker that waits, as in a `join` whose other half was stolen, runs unrelated
//! jobs meanwhile, and those would see its modes. Rayon has no switch for that, but it documents the order in which
//! a worker looks for jobs: its own queue, newest first; then its broadcasts; and only then the other queues.
//!
//! So an isolated worker keeps a *blocker* in each of the first two. It reaches one only when all that it has
//! spawned itself is done or stolen. The blocker naps, and queues itself again, so the worker never gets past it.

use std::cell::Cell;
use std::time::Duration;

use super::with_setting;

/// Naps grow by an eighth each, so a worker wakes soon after a short wait, and rarely during a long one.
const FIRST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(5);

thread_local! {
    static IS_ISOLATED: Cell<bool> = const { Cell::new(false) };
    /// Whether this worker's broadcast blocker is queued. It stays so from one call to the next.
    static HAS_BROADCAST_BLOCKER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, during which this thread runs no rayon job that `work` has not spawned.
#[inline]
pub(crate) fn isolated<T>(work: impl FnOnce() -> T) -> T {
    if !IS_ISOLATED.get() {
        queue_blockers();
    }
    with_setting(&IS_ISOLATED, true, work)
}

fn queue_blockers() {
    // Any other thread sleeps while it waits.
    let Some(worker) = rayon::current_thread_index() else { return };
    // Thieves take the oldest job first, so if they take this blocker, nothing is left behind it.
    if rayon_core::current_thread_has_pending_tasks() == Some(true) {
        queue_local_blocker(FIRST_NAP);
    }
    if !HAS_BROADCAST_BLOCKER.replace(true) {
        queue_broadcast_blocker(worker, FIRST_NAP);
    }
}

fn queue_local_blocker(nap: Duration) {
    rayon::spawn(move || {
        if IS_ISOLATED.get() {
            queue_local_blocker(take_nap(nap));
        }
    });
}

fn queue_broadcast_blocker(worker: usize, nap: Duration) {
    rayon::spawn_broadcast(move |context| match (context.index() == worker, IS_ISOLATED.get()) {
        (true, true) => queue_broadcast_blocker(worker, take_nap(nap)),
        (true, false) => HAS_BROADCAST_BLOCKER.set(false),
        (false, _) => {}
    });
}

/// Returns the length of the next one.
fn take_nap(nap: Duration) -> Duration {
    std::thread::sleep(nap);
    LONGEST_NAP.min(nap + nap / 8)
}
