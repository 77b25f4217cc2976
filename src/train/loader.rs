//! Batches, made ahead of time on a thread of their own.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{Builder, JoinHandle};

use crate::error::{Error, Result, ensure};
use crate::{Rng, Tensor};

/// The batches that may wait, beside the one being made.
const PREFETCH: usize = 1;
const ORDER_STREAM: u64 = 0;
const AUGMENTATION_STREAM: u64 = 1;

/// Numbered samples that can be put together as batches.
pub trait Dataset: Send + Sync {
    /// The number of samples.
    fn samples(&self) -> usize;

    /// The tensors of one step, on the CPU. They must depend on nothing but the arguments.
    fn batch(&self, indices: &[usize], rng: &mut Rng) -> Result<Vec<Tensor>>;
}

/// An iterator over shuffled batches. Each epoch holds every sample once, and a batch depends only on the
/// generator and the number of its step, so a loader can start at any step.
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
#[derive(Debug)]
pub struct Loader {
    batches: Option<Receiver<Result<Vec<Tensor>>>>,
    worker: Option<JoinHandle<()>>,
}

impl Loader {
    /// Starts making the batches of `steps`, counted from 0, with up to `batch` samples each.
    pub fn new(dataset: Arc<dyn Dataset>, batch: usize, steps: Range<u64>, rng: Rng) -> Result<Self> {
        let samples = dataset.samples();
        ensure!(samples > 0 && batch > 0, "loader", "cannot make batches of {batch} from {samples} samples");
        let steps_per_epoch = samples.div_ceil(batch) as u64;
        let (sender, batches) = sync_channel(PREFETCH);
        let work = move || {
            let mut order = Vec::new();
            for step in steps {
                let (epoch, place) = (step / steps_per_epoch, (step % steps_per_epoch) as usize);
                if place == 0 || order.is_empty() {
                    order = (0..samples).collect();
                    rng.fork(ORDER_STREAM).fork(epoch).shuffle(&mut order);
                }
                let rest = &order[place * batch..];
                let rng = &mut rng.fork(AUGMENTATION_STREAM).fork(step);
                if sender.send(dataset.batch(&rest[..batch.min(rest.len())], rng)).is_err() {
                    return;
                }
            }
        };
        let worker = Builder::new().name("loader".into()).spawn(work);
        let worker =
            worker.map_err(|error| Error::invalid("loader", format!("no thread for it: {error}")))?;
        Ok(Self { batches: Some(batches), worker: Some(worker) })
    }
}

impl Iterator for Loader {
    type Item = Result<Vec<Tensor>>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.batches.as_ref()?.recv().ok();
        // A panic in a data set must not pass for the end of the steps.
        if batch.is_none() {
            self.worker.take()?.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
        batch
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        // Hanging up is what ends the worker.
        self.batches = None;
        self.worker.take().map(JoinHandle::join);
    }
}
