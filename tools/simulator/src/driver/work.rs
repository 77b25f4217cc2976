//! What a stream can be asked to do, now or as part of a graph.

use std::ops::Range;

use super::status::{Outcome, Status};
use super::streams::Step;
use super::{Driver, Handle};
use crate::machine::{Job, Traffic};
use crate::memory::Buffer;
use crate::report::{Launch, Mode};

#[derive(Clone)]
pub enum Work {
    Launch { kernel: Handle, launch: Launch, parameters: Vec<u8> },
    Fill { to: u64, pattern: Vec<u8>, size: usize },
    Copy { to: u64, from: u64, size: usize },
    UploadPinned { to: u64, from: Range<usize> },
    DownloadPinned { to: Range<usize>, from: u64 },
}

impl Driver {
    /// Runs `work`, or records it if the stream is being captured.
    pub(super) fn submit(&mut self, stream: Handle, work: Work) -> Outcome {
        let stream = self.streams.resolve(stream)?;
        match self.streams.get(stream).capture {
            Some(capture) => {
                self.streams.advance(stream);
                self.add_to_capture(capture, work)
            }
            None => self.run_on(stream, |driver, step| driver.execute(&work, step)).map_err(|mut fault| {
                if let Work::Launch { launch, .. } = &work
                    && !fault.message.starts_with("kernel ")
                {
                    fault.message = format!("kernel {}: {}", launch.kernel, fault.message);
                }
                fault
            }),
        }
    }

    pub(super) fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Outcome {
        let (graph, stream) = (self.graphs.get(graph)?.clone(), self.streams.resolve(stream)?);
        self.forbid_on_captured(stream, "launching a graph")?;
        self.count(|activity| &mut activity.graph_launches);
        graph.iter().try_for_each(|work| self.submit(stream, work.clone()))
    }

    /// Runs `task` as the stream's next step, and checks what it touched against the other streams.
    fn run_on<T>(&mut self, stream: Handle, task: impl FnOnce(&mut Self, Step) -> Outcome<T>) -> Outcome<T> {
        let step = self.streams.advance(stream);
        let outcome = task(self, step);
        let footprint = self.machine.heap.take_footprint();
        let value = outcome?;
        self.streams.record(step, footprint)?;
        Ok(value)
    }

    /// Copies from pageable memory, which the driver has read by the time the call returns.
    pub(super) fn upload(&mut self, stream: Handle, to: u64, bytes: &[u8]) -> Outcome {
        let stream = self.streams.resolve(stream)?;
        self.forbid_on_captured(stream, "a copy from pageable memory")?;
        self.count_upload(bytes.len());
        self.run_on(stream, |driver, _| driver.write(to, bytes))
    }

    fn count_upload(&mut self, size: usize) {
        self.count(|activity| &mut activity.uploads);
        self.add(size, |activity| &mut activity.uploaded_bytes);
    }

    /// Copies to pageable memory, for which the host always waits.
    pub(super) fn download(&mut self, stream: Handle, from: u64, size: usize) -> Outcome<Vec<u8>> {
        let resolved = self.streams.resolve(stream)?;
        self.forbid_on_captured(resolved, "a copy to pageable memory")?;
        let bytes = self.run_on(resolved, |driver, _| driver.read(from, size))?;
        self.synchronize_stream(stream)?;
        Ok(bytes)
    }

    /// Frees in stream order, so no other stream may still be using the memory.
    pub(super) fn free_on(&mut self, stream: Handle, address: u64) -> Outcome {
        let stream = self.streams.resolve(stream)?;
        self.forbid_on_captured(stream, "freeing memory")?;
        let raced = self.run_on(stream, |driver, _| {
            let size = driver.machine.heap.touch(address, 0, true)?.0.size();
            Ok(driver.machine.heap.touch(address, size, true).map(drop)?)
        });
        self.free(address).and(raced)
    }

    fn execute(&mut self, work: &Work, step: Step) -> Outcome {
        match work {
            Work::Launch { kernel, launch, parameters } => self.launch(*kernel, launch, parameters),
            Work::Fill { to, pattern, size } => {
                if let Some((buffer, span)) = self.find(*to, *size, true)? {
                    buffer
                        .overwrite(span)
                        .iter_mut()
                        .zip(pattern.iter().cycle())
                        .for_each(|(to, from)| *to = *from);
                }
                Ok(())
            }
            Work::Copy { to, from, size } => self.copy(*to, *from, *size),
            Work::UploadPinned { to, from } => {
                self.count_upload(from.len());
                // A GPU's copy engine costs the host no time, so a dry run must not either.
                if self.dry_run_budget().is_some() {
                    return self.find(*to, from.len(), true).map(drop);
                }
                let streams = &self.streams;
                let bytes =
                    self.pinned.upload(from.clone(), step, |earlier| streams.precedes(earlier, step.0))?;
                let bytes = bytes.to_vec();
                self.write(*to, &bytes)
            }
            Work::DownloadPinned { to, from } => {
                let bytes = self.read(*from, to.len())?;
                self.pinned.download(to.clone(), step, bytes)
            }
        }
    }

    fn launch(&mut self, kernel: Handle, launch: &Launch, parameters: &[u8]) -> Outcome {
        let program = self.kernels.get(kernel)?.program.clone();
        let counted = if self.mode() == Mode::Profile { program.instructions.len() } else { 0 };
        let mut traffic = vec![Traffic::default(); counted];
        let probe_budget = self.dry_run_budget();
        if probe_budget.is_none() && !self.launched.contains(&launch.kernel) {
            self.launched.insert(launch.kernel.clone());
        }
        if probe_budget != Some(0) {
            self.machine.run(&Job { program: &program, launch, parameters, probe_budget }, &mut traffic)?;
        }
        self.log_launch(launch, &program, &traffic);
        Ok(())
    }

    /// What was never written may be copied, and counts as never written in its new place too.
    fn copy(&mut self, to: u64, from: u64, size: usize) -> Outcome {
        self.count(|activity| &mut activity.device_copies);
        Status::InvalidValue
            .unless(to.abs_diff(from) >= size as u64, || "the copy overlaps itself".into())?;
        let source = self.find(from, size, false)?;
        let source =
            source.map(|(buffer, span)| (span.start, buffer.gaps(&span), buffer.bytes[span].to_vec()));
        if let (Some((buffer, span)), Some((start, gaps, bytes))) = (self.find(to, size, true)?, source) {
            buffer.overwrite(span.clone()).copy_from_slice(&bytes);
            for gap in gaps {
                buffer.forget(&(gap.start - start + span.start..gap.end - start + span.start));
            }
        }
        Ok(())
    }

    fn write(&mut self, to: u64, bytes: &[u8]) -> Outcome {
        if let Some((buffer, span)) = self.find(to, bytes.len(), true)? {
            buffer.overwrite(span).copy_from_slice(bytes);
        }
        Ok(())
    }

    fn read(&mut self, from: u64, size: usize) -> Outcome<Vec<u8>> {
        self.count(|activity| &mut activity.downloads);
        let Some((buffer, span)) = self.find(from, size, false)? else { return Ok(vec![0; size]) };
        match buffer.gaps(&span).first() {
            Some(gap) => {
                Err(format!("the download reads memory that was never written, at offsets {gap:?}").into())
            }
            None => Ok(buffer.bytes[span].to_vec()),
        }
    }

    /// Checks the bounds of a copy or a fill. There is nothing more to do if it is empty or in a dry run.
    fn find(
        &mut self,
        address: u64,
        size: usize,
        writes: bool,
    ) -> Outcome<Option<(&mut Buffer, Range<usize>)>> {
        if size == 0 {
            return Ok(None);
        }
        let is_dry = self.dry_run_budget().is_some();
        let found = self.machine.heap.touch(address, size, writes);
        let (buffer, span) = found.map_err(|what| Status::InvalidValue.because(what))?;
        Status::InvalidValue
            .unless(is_dry || buffer.is_backed(), || "the memory was allocated in a dry run".into())?;
        Ok((!is_dry).then_some((buffer, span)))
    }
}
