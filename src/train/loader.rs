//! The data loader: shuffled batches, prefetched on worker threads.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::{fmt, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, ensure};
use crate::{Rng, Tensor};

/// However large batches are, one can be ready while the next is being made.
const MIN_PREFETCHED: usize = 2;
/// The memory budget for prefetching more batches than that.
const PREFETCH_BYTES: usize = 256 << 20;
const ORDER_STREAM: u64 = 0;
const AUGMENTATION_STREAM: u64 = 1;

/// Numbered samples that can be put together as batches.
pub trait Dataset: Send + Sync {
    /// The number of samples.
    fn samples(&self) -> usize;

    /// The tensors of one step, on the CPU. They must depend on nothing but the arguments.
    ///
    /// A [`Loader`] makes several batches at once, and rayon calls in here use its threads too. To make the samples
    /// of one batch in parallel, first give each a generator of its own with [`Rng::split`].
    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>>;
}

/// An iterator over shuffled batches. Each epoch holds every sample once, and a batch depends only on the
/// generator and the number of its step, so a loader can start at any step, and its threads change no bit.
///
/// It has as many threads as the current rayon pool, and prefetches a batch for each, within 256 MB.
///
/// ```
/// use oculograd::train::{Dataset, Loader};
/// use oculograd::{Result, Rng, Tensor};
///
/// struct Squares;
///
/// impl Dataset for Squares {
///     fn samples(&self) -> usize {
///         10
///     }
///
///     fn batch(&self, indices: &[usize], _: &mut Rng) -> Result<Vec<Tensor>> {
///         let x = Tensor::from_slice(&Vec::from_iter(indices.iter().map(|&i| i as f32)), &[indices.len()])?;
///         Ok(vec![x.square()?, x])
///     }
/// }
///
/// let one_epoch = Loader::new(std::sync::Arc::new(Squares), 4, 0..3, Rng::new(0))?;
/// let sizes = one_epoch.map(|batch| batch?[0].size(0)).collect::<Result<Vec<_>>>()?;
/// assert_eq!(sizes, [4, 4, 2]);
/// # Ok::<(), oculograd::Error>(())
/// ```
pub struct Loader {
    dataset: Arc<dyn Dataset>,
    sampler: Sampler,
    rng: Rng,
    /// The steps whose batches have not been started.
    steps: Range<u64>,
    /// Separate from the pool that kernels use, so that neither queues behind the other.
    workers: ThreadPool,
    /// The batches that have been started, in the order of their steps.
    prefetched: VecDeque<Receiver<thread::Result<Result<Vec<Tensor>>>>>,
}

impl Loader {
    /// Starts making the batches of `steps`, counted from 0, with up to `batch` samples each.
    pub fn new(dataset: Arc<dyn Dataset>, batch: usize, steps: Range<u64>, rng: Rng) -> Result<Self> {
        let samples = dataset.samples();
        ensure!(samples > 0 && batch > 0, "loader", "cannot make batches of {batch} from {samples} samples");
        let workers = ThreadPoolBuilder::new()
            .num_threads(rayon::current_num_threads())
            .thread_name(|number| format!("loader-{number}"))
            .build()
            .map_err(|error| Error::invalid("loader", format!("no threads for it: {error}")))?;
        let mut loader = Self {
            dataset,
            sampler: Sampler { samples, batch, rng: rng.fork(ORDER_STREAM), epoch: None, order: Vec::new() },
            rng: rng.fork(AUGMENTATION_STREAM),
            steps,
            workers,
            prefetched: VecDeque::new(),
        };
        loader.prefetch(MIN_PREFETCHED);
        Ok(loader)
    }

    /// Starts batches until this many are under way or waiting.
    fn prefetch(&mut self, count: usize) {
        while self.prefetched.len() < count
            && let Some(step) = self.steps.next()
        {
            let dataset = self.dataset.clone();
            let indices = self.sampler.indices(step).to_vec();
            let mut rng = self.rng.fork(step);
            let (sender, receiver) = channel();
            self.workers.spawn_fifo(move || {
                let batch = catch_unwind(AssertUnwindSafe(move || dataset.batch(&indices, &mut rng)));
                // The loader waits for every batch, even when it is dropped.
                let _ = sender.send(batch);
            });
            self.prefetched.push_back(receiver);
        }
    }
}

impl Iterator for Loader {
    type Item = Result<Vec<Tensor>>;

    fn next(&mut self) -> Option<Self::Item> {
        let outcome = self.prefetched.pop_front()?.recv().expect("every job sends a result");
        // Rethrown, so that a panic in the data set does not look like the end of the iterator.
        let batch = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        let bytes: usize = batch.iter().flatten().map(|tensor| tensor.numel() * tensor.dtype().size()).sum();
        let within_budget = PREFETCH_BYTES / bytes.max(1);
        self.prefetch(within_budget.clamp(MIN_PREFETCHED, self.workers.current_num_threads() + 1));
        Some(batch)
    }
}

impl Drop for Loader {
    /// Waits for the workers, so that no call into the data set outlives the loader.
    fn drop(&mut self) {
        self.prefetched.drain(..).for_each(|batch| drop(batch.recv()));
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("batch", &self.sampler.batch).finish_non_exhaustive()
    }
}

/// Which samples each step gets.
struct Sampler {
    samples: usize,
    batch: usize,
    rng: Rng,
    /// The epoch that `order` was shuffled for.
    epoch: Option<u64>,
    order: Vec<usize>,
}

impl Sampler {
    fn indices(&mut self, step: u64) -> &[usize] {
        let steps_per_epoch = self.samples.div_ceil(self.batch) as u64;
        let epoch = step / steps_per_epoch;
        if self.epoch.replace(epoch) != Some(epoch) {
            self.order = (0..self.samples).collect();
            self.rng.fork(epoch).shuffle(&mut self.order);
        }
        let rest = &self.order[(step % steps_per_epoch) as usize * self.batch..];
        &rest[..self.batch.min(rest.len())]
    }
}
