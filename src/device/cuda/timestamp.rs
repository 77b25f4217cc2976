//! Reading a GPU's own clock, through events.

use std::time::Duration;

use cudarc::driver::result::event;
use cudarc::driver::sys::{self, CUevent_flags};

use super::{During, Gpu};
use crate::error::Result;

/// The moment at which a GPU gets to a place in its queue.
pub(crate) struct Timestamp {
    gpu: &'static Gpu,
    event: sys::CUevent,
}

impl Timestamp {
    /// The end of all that is queued so far. This does not wait.
    pub(crate) fn now(gpu: &'static Gpu) -> Result<Self> {
        let stream = gpu.eager_stream("timing")?;
        let event = event::create(CUevent_flags::CU_EVENT_DEFAULT).during("creating an event")?;
        let timestamp = Self { gpu, event };
        // SAFETY: the event is alive, and the GPU's stream is never destroyed.
        unsafe { event::record(event, stream) }.during("recording an event")?;
        Ok(timestamp)
    }

    /// Waits until the GPU has got here. `earlier` is of the same GPU.
    pub(crate) fn time_since(&self, earlier: &Self) -> Result<Duration> {
        self.gpu.bind()?;
        // SAFETY: both events are alive.
        let milliseconds = unsafe {
            event::synchronize(self.event).and_then(|()| event::elapsed(earlier.event, self.event))
        };
        Ok(Duration::from_secs_f64(f64::from(milliseconds.during("a kernel")?.max(0.0)) / 1000.0))
    }
}

impl Drop for Timestamp {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: the event is this value's own; the driver lets one that is still queued finish.
            let _ = unsafe { event::destroy(self.event) };
        }
    }
}
