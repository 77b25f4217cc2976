//! Pinned host memory, whose copies a GPU makes some time between the call and the host's wait for it.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ops::Range;

use super::status::{Outcome, Status};
use super::streams::{Clock, Step, covers};
use super::{Handle, this_thread};

/// A copy that the host has not waited for.
struct Pending {
    step: Step,
    thread: Handle,
    span: Range<usize>,
    /// What an upload found in the buffer, or what a download will put there.
    bytes: Vec<u8>,
    is_download: bool,
}

#[derive(Default)]
pub struct Pinned {
    buffers: BTreeMap<usize, Layout>,
    /// Each lies within a live buffer.
    pending: Vec<Pending>,
    /// Threads whose buffer changed under an upload. They hear of it, not whoever waited first.
    culprits: Vec<Handle>,
}

impl Pinned {
    pub fn allocate(&mut self, size: usize) -> Outcome<usize> {
        let exhausted = || Status::OutOfMemory.because(format!("cannot pin {size} bytes"));
        let layout = Layout::from_size_align(size.max(1), 256).map_err(|_| exhausted())?;
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance();
        if address == 0 {
            return Err(exhausted());
        }
        self.buffers.insert(address, layout);
        Ok(address)
    }

    pub fn free(&mut self, address: usize) -> Outcome {
        let layout = self.buffers.remove(&address);
        let layout = layout.ok_or_else(|| Status::InvalidValue.because("the address is no pinned buffer"))?;
        let count = self.pending.len();
        self.pending.retain(|copy| !(address..address + layout.size()).contains(&copy.span.start));
        // SAFETY: `allocate` made this block with this layout, and nothing here refers to it any more.
        unsafe { alloc::dealloc(address as *mut u8, layout) };
        Status::LaunchFailed.unless(self.pending.len() == count, || {
            "a pinned buffer was freed before its copy was waited for".into()
        })
    }

    /// Whether `span` starts in a pinned buffer. It must then end there too.
    pub fn holds(&self, span: &Range<usize>) -> Outcome<bool> {
        let buffer = self.buffers.range(..=span.start).next_back();
        let end = buffer.map(|(start, layout)| start + layout.size()).filter(|&end| span.start < end);
        Status::InvalidValue.unless(end.is_none_or(|end| span.end <= end), || {
            "out of bounds: the copy runs past the end of its pinned buffer".into()
        })?;
        Ok(end.is_some())
    }

    fn require(&self, span: &Range<usize>) -> Outcome {
        Status::LaunchFailed.unless(self.holds(span)?, || "the pinned buffer was freed".into())
    }

    /// Reads the source of an upload, and remembers it to see whether it stays the same.
    pub fn upload(
        &mut self,
        span: Range<usize>,
        step: Step,
        precedes: impl Fn(Step) -> bool,
    ) -> Outcome<&[u8]> {
        self.require(&span)?;
        let overlaps = |copy: &Pending| copy.span.start < span.end && span.start < copy.span.end;
        self.complete(|copy| copy.is_download && overlaps(copy) && precedes(copy.step));
        // SAFETY: the span lies within a live buffer.
        let bytes = unsafe { host_bytes(&span) }.to_vec();
        self.pending.push(Pending { step, thread: this_thread(), span, bytes, is_download: false });
        Ok(&self.pending[self.pending.len() - 1].bytes)
    }

    /// Holds a download back until the host waits for it, so that reading too early gives the old contents.
    pub fn download(&mut self, span: Range<usize>, step: Step, bytes: Vec<u8>) -> Outcome {
        self.require(&span)?;
        self.pending.push(Pending { step, thread: this_thread(), span, bytes, is_download: true });
        Ok(())
    }

    pub fn settle(&mut self, finished: &Clock) -> Outcome {
        self.complete(|copy| covers(finished, copy.step));
        let count = self.culprits.len();
        self.culprits.retain(|&thread| thread != this_thread());
        Status::LaunchFailed.unless(self.culprits.len() == count, || {
            "a pinned buffer was rewritten before its upload was waited for".into()
        })
    }

    fn complete(&mut self, is_over: impl Fn(&Pending) -> bool) {
        for copy in self.pending.extract_if(.., |copy| is_over(copy)) {
            // SAFETY: the span lies within a live buffer, which is the driver's until the copy is over.
            let buffer = unsafe { host_bytes(&copy.span) };
            if copy.is_download {
                buffer.copy_from_slice(&copy.bytes);
            } else if *buffer != copy.bytes {
                self.culprits.push(copy.thread);
            }
        }
    }
}

/// # Safety
/// `span` is live host memory that nothing else uses meanwhile.
unsafe fn host_bytes<'a>(span: &Range<usize>) -> &'a mut [u8] {
    // SAFETY: by the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(span.start as *mut u8, span.len()) }
}
