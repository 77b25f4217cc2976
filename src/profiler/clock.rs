//! Timing an op on the device that runs it.
//!
//! A GPU works behind the host, so its ops are timed by timestamps in its queue, which are read later. Should that
//! fail, the host's time stands in: the GPU has then failed, and the work's own calls report that.

use std::time::{Duration, Instant};

use crate::device::Device;
#[cfg(feature = "cuda")]
use crate::device::cuda::{Gpu, Timestamp};
use crate::tensor::Tensor;

pub(super) struct Clock {
    start: Instant,
    /// One for each GPU that an op has used.
    #[cfg(feature = "cuda")]
    epochs: Vec<Epoch>,
}

/// The same moment on a GPU's clock and on the host's.
#[cfg(feature = "cuda")]
struct Epoch {
    gpu: &'static Gpu,
    timestamp: Timestamp,
    on_host: Duration,
}

/// An op that is running.
pub(super) struct Started {
    on_host: Duration,
    /// With the position of its epoch.
    #[cfg(feature = "cuda")]
    on_gpu: Option<(usize, Timestamp)>,
}

/// An op that has returned, and whose GPU may still be at work.
pub(super) struct Interval {
    on_host: Span,
    #[cfg(feature = "cuda")]
    on_gpu: Option<(usize, [Timestamp; 2])>,
}

/// When and where an op ran, counted from the start of the profile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub device: Device,
    pub start: Duration,
    pub duration: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            #[cfg(feature = "cuda")]
            epochs: Vec::new(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn start_op(&mut self, inputs: &[&Tensor]) -> Started {
        Started {
            #[cfg(feature = "cuda")]
            on_gpu: self.start_on_gpu(inputs),
            on_host: self.elapsed(),
        }
    }

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn end_op(&mut self, started: Started, inputs: &[&Tensor], results: &[Tensor]) -> Interval {
        let start = started.on_host;
        Interval {
            on_host: Span { device: Device::Cpu, start, duration: self.elapsed() - start },
            #[cfg(feature = "cuda")]
            on_gpu: self.end_on_gpu(started.on_gpu, inputs.iter().copied().chain(results)),
        }
    }

    /// Waits for the op's GPU, if it has one.
    pub fn resolve(&self, interval: Interval) -> Span {
        #[cfg(feature = "cuda")]
        if let Some((epoch, [start, end])) = &interval.on_gpu {
            let Epoch { gpu, timestamp, on_host } = &self.epochs[*epoch];
            if let (Ok(since_epoch), Ok(duration)) = (start.time_since(timestamp), end.time_since(start)) {
                return Span { device: gpu.device(), start: *on_host + since_epoch, duration };
            }
        }
        interval.on_host
    }
}

#[cfg(feature = "cuda")]
impl Clock {
    /// An op with no input on a GPU may yet put its result on one, most likely on the one that was met last.
    fn start_on_gpu(&mut self, inputs: &[&Tensor]) -> Option<(usize, Timestamp)> {
        let epoch = self.epoch_of(inputs.iter().copied()).or(self.epochs.len().checked_sub(1))?;
        Some((epoch, Timestamp::now(self.epochs[epoch].gpu).ok()?))
    }

    fn end_on_gpu<'a>(
        &mut self,
        started: Option<(usize, Timestamp)>,
        tensors: impl Iterator<Item = &'a Tensor>,
    ) -> Option<(usize, [Timestamp; 2])> {
        let epoch = self.epoch_of(tensors)?;
        let (_, start) = started.filter(|(started_on, _)| *started_on == epoch)?;
        Some((epoch, [start, Timestamp::now(self.epochs[epoch].gpu).ok()?]))
    }

    /// The position of the epoch of the first GPU among `tensors`. A GPU that is new gets one.
    fn epoch_of<'a>(&mut self, mut tensors: impl Iterator<Item = &'a Tensor>) -> Option<usize> {
        let gpu = tensors.find(|tensor| tensor.device() != Device::Cpu)?.array.cuda_buffer().gpu();
        if let Some(known) = self.epochs.iter().position(|epoch| epoch.gpu.device() == gpu.device()) {
            return Some(known);
        }
        let timestamp = Timestamp::now(gpu).ok()?;
        // Once the GPU has got to the timestamp, it is now on both clocks.
        timestamp.time_since(&timestamp).ok()?;
        self.epochs.push(Epoch { gpu, timestamp, on_host: self.elapsed() });
        Some(self.epochs.len() - 1)
    }
}
