//! Stream capture, and the calls that it forbids.

use super::status::{Outcome, Status};
use super::streams::{LEGACY, covers};
use super::work::Work;
use super::{Driver, Handle, this_thread};

// Of `CUstreamCaptureMode`. The one between them is thread-local.
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

pub struct Capture {
    origin: Handle,
    thread: Handle,
    mode: u32,
    is_valid: bool,
    work: Vec<Work>,
}

impl Driver {
    pub(super) fn begin_capture(&mut self, stream: Handle, mode: u32) -> Outcome {
        let origin = self.streams.resolve(stream)?;
        Status::InvalidValue.unless(mode <= RELAXED, || format!("there is no capture mode {mode}"))?;
        Status::CaptureUnsupported
            .unless(origin != LEGACY, || "the legacy stream cannot be captured".into())?;
        let slot = &mut self.streams.get(origin).capture;
        Status::IllegalState.unless(slot.is_none(), || "the stream is being captured already".into())?;
        let capture = Capture { origin, thread: this_thread(), mode, is_valid: true, work: Vec::new() };
        *slot = Some(self.captures.insert(capture));
        Ok(())
    }

    /// Returns the graph.
    pub(super) fn end_capture(&mut self, stream: Handle) -> Outcome<Handle> {
        let stream = self.streams.resolve(stream)?;
        let handle = self.streams.get(stream).capture;
        let handle =
            handle.ok_or_else(|| Status::IllegalState.because("the stream is not being captured"))?;
        let capture = self.captures.get(handle)?;
        Status::CaptureUnmatched
            .unless(capture.origin == stream, || "the capture began on another stream".into())?;
        let may_end = capture.mode == RELAXED || capture.thread == this_thread();
        Status::CaptureWrongThread.unless(may_end, || "the capture began on another thread".into())?;

        let (is_valid, work) = (capture.is_valid, std::mem::take(&mut capture.work));
        let end = self.streams.clock(stream);
        let mut members = self.streams.live.iter().filter(|(_, member)| member.capture == Some(handle));
        let all_joined =
            members.all(|(id, member)| member.clock.get(id).is_none_or(|&last| covers(&end, (*id, last))));
        self.abandon_capture(handle);
        Status::CaptureInvalidated.unless(is_valid, || "a forbidden call ended the capture".into())?;
        Status::CaptureUnjoined
            .unless(all_joined, || "a stream that forked from the capture never joined it".into())?;
        Ok(self.graphs.insert(work.into()))
    }

    pub(super) fn abandon_capture(&mut self, capture: Handle) {
        self.captures.0.remove(&capture);
        for stream in self.streams.live.values_mut() {
            stream.capture.take_if(|member_of| *member_of == capture);
        }
    }

    /// The stream's `CUstreamCaptureStatus`: none, active or invalidated.
    pub(super) fn capture_status(&mut self, stream: Handle) -> Outcome<u32> {
        let stream = self.streams.resolve(stream)?;
        let Some(capture) = self.streams.get(stream).capture else { return Ok(0) };
        Ok(if self.captures.get(capture)?.is_valid { 1 } else { 2 })
    }

    pub(super) fn add_to_capture(&mut self, capture: Handle, work: Work) -> Outcome {
        let capture = self.captures.get(capture)?;
        Status::CaptureInvalidated
            .unless(capture.is_valid, || "a forbidden call ended the capture".into())?;
        capture.work.push(work);
        Ok(())
    }

    /// A stream that waits for an event of a capture becomes part of it. No other wait may cross its edge.
    pub(super) fn join_capture(&mut self, stream: Handle, of_event: Option<Handle>) -> Outcome {
        let own = &mut self.streams.get(stream).capture;
        match (*own, of_event) {
            (None, Some(capture)) if self.captures.0.contains_key(&capture) && stream != LEGACY => {
                *own = of_event
            }
            (own, _) if own == of_event => {}
            (own, _) => {
                own.into_iter().for_each(|capture| self.invalidate(capture));
                return Err(Status::CaptureIsolation.because("the wait crosses the edge of a capture"));
            }
        }
        Ok(())
    }

    pub(super) fn invalidate(&mut self, capture: Handle) {
        if let Ok(capture) = self.captures.get(capture) {
            capture.is_valid = false;
        }
    }

    pub(super) fn forbid_on_captured(&mut self, stream: Handle, what: &str) -> Outcome {
        let Some(capture) = self.streams.get(stream).capture else { return Ok(()) };
        self.invalidate(capture);
        Err(Status::CaptureUnsupported.because(format!("{what} is forbidden during capture")))
    }

    /// Refuses a call while this thread captures, or any thread does in the global mode.
    pub(super) fn forbid_while_capturing(&mut self, what: &str, even_relaxed: bool) -> Outcome {
        let mut allowed = true;
        for capture in self.captures.0.values_mut() {
            if capture.mode == GLOBAL
                || capture.thread == this_thread() && (even_relaxed || capture.mode != RELAXED)
            {
                (capture.is_valid, allowed) = (false, false);
            }
        }
        Status::CaptureUnsupported.unless(allowed, || format!("{what} is forbidden during capture"))
    }
}
