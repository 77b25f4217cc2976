//! Spreading a kernel's tasks over rayon's threads.
//!
//! A training step is thousands of short kernels, and waking a sleeping thread takes longer than many of them. So
//! the calling thread works too, and workers spin for a moment after a job, in case another follows. Unlike in
//! rayon's own `join`, the caller never steals unrelated jobs while it waits, so a kernel needs no
//! [isolation](super::isolated).

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(crate) use super::host_memory::with_scratch;
use super::lock;

/// How long a worker spins for the next job before it returns to rayon.
const SPIN_TIME: Duration = Duration::from_micros(300);

thread_local! {
    static QUEUE: Arc<JobQueue> = Arc::default();
    /// Set inside a task, so that nested parallel loops run serially.
    static IN_TASK: Cell<bool> = const { Cell::new(false) };
}

/// The threads that a kernel may use: those of the current rayon pool.
pub(crate) fn count() -> usize {
    rayon::current_num_threads()
}

/// Runs `work` on each item, in no fixed order.
pub(crate) fn for_each<I: ExactSizeIterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    let tasks = items.len();
    let items = Mutex::new(items);
    run(tasks, &|| {
        let item = lock(&items).next();
        work(item.expect("the iterator gave its length"));
    });
}

/// Runs `work(start, chunk)` on each chunk of `values`.
pub(crate) fn for_each_chunk<T: Send>(values: &mut [T], len: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    for_each(values.chunks_mut(len).enumerate(), |(index, chunk)| work(index * len, chunk));
}

/// The results of `work(0)` to `work(tasks - 1)`, in that order.
pub(crate) fn map<T: Send + Default>(tasks: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut results: Vec<T> = (0..tasks).map(|_| T::default()).collect();
    for_each(results.iter_mut().enumerate(), |(task, result)| *result = work(task));
    results
}

/// A mutable slice that tasks share, each writing disjoint ranges that need not be contiguous.
pub(crate) struct DisjointSlice<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: threads reach the elements only through `part`, whose callers keep to parts of their own.
unsafe impl<T: Send> Sync for DisjointSlice<'_, T> {}

impl<'a, T> DisjointSlice<'a, T> {
    pub(crate) fn new(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// Where an element would be, for a prefetch.
    #[inline(always)]
    pub(crate) fn address(&self, index: usize) -> *const T {
        self.start.wrapping_add(index)
    }

    /// # Safety
    /// No other part that overlaps this one may be alive.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub(crate) unsafe fn part(&self, start: usize, len: usize) -> &mut [T] {
        assert!(start <= self.len && len <= self.len - start);
        // SAFETY: in bounds by the check above, and unaliased by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(start), len) }
    }
}

/// Calls `task` `tasks` times, in parallel, and returns when all calls have finished.
fn run(tasks: usize, task: &(dyn Fn() + Sync)) {
    let threads = if tasks < 2 || IN_TASK.get() { 1 } else { count().min(tasks) };
    if threads == 1 {
        return (0..tasks).for_each(|_| task());
    }
    // SAFETY: only the lifetime changes. `Job::work` follows the pointer only for a task that it has claimed,
    // and this function does not return before every task is finished.
    let task = unsafe { std::mem::transmute::<*const (dyn Fn() + Sync), *const (dyn Fn() + Sync)>(task) };
    let job = Arc::new(Job {
        task,
        tasks,
        claimed: AtomicUsize::new(0),
        finished: AtomicUsize::new(0),
        panic: Mutex::new(None),
    });
    QUEUE.with(|queue| queue.submit(&job, threads - 1));
    job.work();
    spin_until(|| job.finished.load(Ordering::Acquire) == tasks);
    if let Some(panic) = lock(&job.panic).take() {
        resume_unwind(panic);
    }
}

/// One parallel loop.
struct Job {
    task: *const (dyn Fn() + Sync),
    tasks: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the closure behind the pointer is `Sync`, and the other fields are `Send` and `Sync`.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Job {
    /// Claims and runs tasks until none is left.
    fn work(&self) {
        let was_in_task = IN_TASK.replace(true);
        while self.claimed.fetch_add(1, Ordering::Relaxed) < self.tasks {
            debug_assert!(self.finished.load(Ordering::Relaxed) < self.tasks);
            // SAFETY: this task is unfinished, so `run` is still waiting and the closure is alive.
            let task = unsafe { &*self.task };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(task)) {
                *lock(&self.panic) = Some(panic);
            }
            self.finished.fetch_add(1, Ordering::Release);
        }
        IN_TASK.set(was_in_task);
    }
}

/// Hands the jobs of one calling thread to its workers. It holds only the latest job, since the caller finishes
/// each before it submits the next.
#[derive(Default)]
struct JobQueue {
    /// Counts the submitted jobs. It is outside the lock so that idle workers can spin on it.
    generation: AtomicUsize,
    state: Mutex<QueueState>,
}

#[derive(Default)]
struct QueueState {
    job: Option<Arc<Job>>,
    /// The workers that have been spawned and have not yet returned to rayon.
    workers: usize,
}

impl JobQueue {
    /// Publishes `job`, and spawns workers until there are at least `workers`.
    fn submit(self: &Arc<Self>, job: &Arc<Job>, workers: usize) {
        let mut state = lock(&self.state);
        let missing = workers.saturating_sub(state.workers);
        *state = QueueState { job: Some(job.clone()), workers: state.workers + missing };
        self.generation.fetch_add(1, Ordering::Release);
        drop(state);
        for _ in 0..missing {
            let queue = self.clone();
            rayon::spawn(move || queue.run_worker());
        }
    }

    /// Works on each new job, until none comes within [`SPIN_TIME`].
    fn run_worker(&self) {
        let mut last_generation = 0;
        loop {
            let mut state = lock(&self.state);
            let generation = self.generation.load(Ordering::Acquire);
            // A worker exits under the lock, so that `submit` never counts on one that has gone.
            let Some(job) = state.job.clone().filter(|_| generation != last_generation) else {
                state.workers -= 1;
                return;
            };
            drop(state);
            last_generation = generation;
            job.work();
            let idle_since = Instant::now();
            let has_new_job = || self.generation.load(Ordering::Acquire) != last_generation;
            spin_until(|| has_new_job() || idle_since.elapsed() > SPIN_TIME);
        }
    }
}

fn spin_until(done: impl Fn() -> bool) {
    for spins in 1u64.. {
        if done() {
            return;
        }
        // On a crowded machine, the thread that we wait for may need this core.
        if spins % 64 == 0 { std::thread::yield_now() } else { std::hint::spin_loop() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
    }

    #[test]
    fn every_task_runs_once_even_when_nested() {
        for threads in [1, 2, 7] {
            let sums =
                on_threads(threads, || map(100, |task| map(task, |inner| inner).iter().sum::<usize>()));
            assert_eq!(sums, (0..100).map(|task| (0..task).sum()).collect::<Vec<usize>>());
        }
    }

    #[test]
    fn a_panic_in_a_task_reaches_the_caller() {
        let outcome = on_threads(3, || catch_unwind(|| for_each(0..50, |task| assert_ne!(task, 40))));
        assert!(outcome.is_err());
    }
}
