//! Checks that kernels make inside a graph, where the host cannot look at any value.
//!
//! Each graph has a report in device memory, into which its first failed assertion writes. A replay does not wait
//! to read that. It is read with the next wait for the GPU, which then fails instead of giving a result that may
//! be wrong. Only the thread that replayed is told, or else the graph's next replay: other work on the same GPU
//! is not at fault.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use cudarc::driver::result;

use super::{CudaBuffer, During, Gpu, Plain, capture};
use crate::device::lock;
use crate::error::{Error, Result};

/// A condition that a kernel checks.
pub(crate) struct Assertion {
    pub op: &'static str,
    /// What is wrong, given the value that failed.
    pub problem: Box<dyn Fn(i64) -> String + Send + Sync>,
}

impl Assertion {
    /// Adds it to the graph that this thread is capturing, and gives an `Assertion` of `assertion.cuh`.
    pub(crate) fn into_argument(self) -> Plain<[u64; 2]> {
        Plain(capture::add_assertion(self))
    }
}

/// `Report` of `assertion.cuh`: the number of the assertion that failed, from 1, and the value that failed it.
type Report = [i64; 2];

/// The assertions of one graph.
pub(super) struct Assertions {
    list: Vec<Assertion>,
    report: CudaBuffer,
    /// Read from the report, and not yet told to anyone.
    failure: Mutex<Option<Error>>,
}

impl Assertions {
    pub(super) fn new(gpu: &'static Gpu) -> Result<Self> {
        let report = CudaBuffer::new(gpu, size_of::<Report>())?;
        let assertions = Self { list: Vec::new(), report, failure: Mutex::default() };
        assertions.clear_report()?;
        Ok(assertions)
    }

    /// Gives the kernel's parameter, `Assertion` of `assertion.cuh`.
    pub(super) fn add(&mut self, assertion: Assertion) -> [u64; 2] {
        self.list.push(assertion);
        [self.report.unretained_address(), self.list.len() as u64]
    }

    /// Fails once for each failure that a wait has found.
    pub(super) fn take_failure(&self) -> Result<()> {
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    fn clear_report(&self) -> Result<()> {
        let stream = self.report.gpu().live_stream("another capture")?;
        // SAFETY: the buffer holds a report.
        unsafe { result::memset_d8_async(self.report.address(), 0, size_of::<Report>(), stream) }
            .during("clearing memory")
    }

    fn read_report(&self, gpu: &Gpu) -> Result<()> {
        let stream = gpu.live_stream("waiting for the GPU")?;
        let mut report = Report::default();
        // SAFETY: the buffer holds a report, and we wait for the copy before it is looked at.
        unsafe { result::memcpy_dtoh_async(&mut report, self.report.address(), stream) }
            .during("copying from the GPU")?;
        gpu.wait_for_kernels()?;
        let [number, value] = report;
        if number == 0 {
            return Ok(());
        }
        let Assertion { op, problem } = &self.list[number as usize - 1];
        let error = Error::invalid(op, format_args!("{}, in a replayed step", problem(value)));
        lock(&self.failure).get_or_insert(error);
        self.clear_report()
    }
}

/// The graphs of one GPU that were replayed since their threads last waited.
#[derive(Default)]
pub(super) struct UnreadAssertions(Vec<Replayed>);

struct Replayed {
    assertions: Arc<Assertions>,
    thread: ThreadId,
    is_read: bool,
}

impl UnreadAssertions {
    /// Notes that this thread has queued a replay.
    pub(super) fn add(&mut self, assertions: &Arc<Assertions>) {
        if !assertions.list.is_empty() {
            self.0.retain(|earlier| !Arc::ptr_eq(&earlier.assertions, assertions));
            self.0.push(Replayed {
                assertions: assertions.clone(),
                thread: thread::current().id(),
                is_read: false,
            });
        }
    }

    /// Reads all reports, and fails if one of this thread's replays did.
    pub(super) fn check(&mut self, gpu: &Gpu) -> Result<()> {
        for replayed in self.0.iter_mut().filter(|replayed| !replayed.is_read) {
            replayed.assertions.read_report(gpu)?;
            replayed.is_read = true;
        }
        self.0.retain(|replayed| lock(&replayed.assertions.failure).is_some());
        let own = self.0.iter().find(|replayed| replayed.thread == thread::current().id());
        own.map_or(Ok(()), |replayed| replayed.assertions.take_failure())
    }
}
