//! Device-side assertions: checks that kernels make inside a graph, where the host cannot look at any value.
//!
//! Each graph has a report in device memory, into which its first failed assertion writes. A replay does not wait
//! to read the report. The next synchronization reads it, and fails instead of returning a result that may be
//! wrong. The error goes to the thread that replayed the graph, or else to the graph's next replay, and never to
//! unrelated work on the same GPU.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use cudarc::driver::result;

use super::During;
use super::allocator::{Allocator, Block};
use super::context::Context;
use crate::device::lock;
use crate::error::{Error, Result};

/// A condition that a kernel checks.
pub(crate) struct Assertion {
    pub op: &'static str,
    /// The error message, given the value that failed.
    pub problem: Box<dyn Fn(i64) -> String + Send + Sync>,
}

/// `Report` of `assertion.cuh`: the number of the assertion that failed, from 1, and the value that failed it.
type Report = [i64; 2];

/// The assertions of one graph.
pub(super) struct GraphAssertions {
    context: &'static Context,
    list: Vec<Assertion>,
    report: Block,
    /// A failure that has been read from the report, but not yet returned to a caller.
    failure: Mutex<Option<Error>>,
}

impl GraphAssertions {
    pub(super) fn new(allocator: &'static Allocator) -> Result<Self> {
        let report = allocator.allocate(allocator.block_size(size_of::<Report>()))?;
        let assertions =
            Self { context: allocator.context(), list: Vec::new(), report, failure: Mutex::default() };
        assertions.clear_report()?;
        Ok(assertions)
    }

    /// Returns the kernel's parameter, `Assertion` of `assertion.cuh`: the report's address and the number.
    pub(super) fn add(&mut self, assertion: Assertion) -> [u64; 2] {
        self.list.push(assertion);
        [self.report.address(), self.list.len() as u64]
    }

    /// Returns the failure that a synchronization has found, if any, and forgets it.
    pub(super) fn take_failure(&self) -> Result<()> {
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    fn clear_report(&self) -> Result<()> {
        let stream = self.context.eager_stream("another capture")?;
        // SAFETY: the block holds a report.
        unsafe { result::memset_d8_async(self.report.address(), 0, size_of::<Report>(), stream) }
            .during("clearing memory")
    }

    /// Moves a failure from the report to `self.failure`.
    fn read_report(&self) -> Result<()> {
        let stream = self.context.eager_stream("waiting for the GPU")?;
        let mut report = Report::default();
        // SAFETY: the block holds a report, and we wait for the copy before it is looked at.
        unsafe { result::memcpy_dtoh_async(&mut report, self.report.address(), stream) }
            .during("copying from the GPU")?;
        self.context.wait_for_kernels()?;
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

/// The graphs of one GPU that were replayed, and whose report is unread or holds a failure still to be returned.
#[derive(Default)]
pub(super) struct PendingAssertions(Vec<PendingReplay>);

struct PendingReplay {
    assertions: Arc<GraphAssertions>,
    thread: ThreadId,
    is_read: bool,
}

impl PendingAssertions {
    /// Notes that this thread has queued a replay.
    pub(super) fn add(&mut self, assertions: &Arc<GraphAssertions>) {
        if !assertions.list.is_empty() {
            self.0.retain(|earlier| !Arc::ptr_eq(&earlier.assertions, assertions));
            let thread = thread::current().id();
            self.0.push(PendingReplay { assertions: assertions.clone(), thread, is_read: false });
        }
    }

    /// Reads all reports, and fails if one of this thread's replays did.
    pub(super) fn check(&mut self) -> Result<()> {
        for replay in self.0.iter_mut().filter(|replay| !replay.is_read) {
            replay.assertions.read_report()?;
            replay.is_read = true;
        }
        self.0.retain(|replay| lock(&replay.assertions.failure).is_some());
        let own = self.0.iter().find(|replay| replay.thread == thread::current().id());
        own.map_or(Ok(()), |replay| replay.assertions.take_failure())
    }
}
