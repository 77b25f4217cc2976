//! Streams, events and graphs.

use super::{Out, exports, give};
use crate::driver::Handle;
use crate::driver::status::Status;
use crate::driver::streams::Event;

const NON_BLOCKING: u32 = 1;

exports! { Context, driver:
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) {
        give(stream, driver.streams.create(flags & NON_BLOCKING == 0))
    }

    fn cuStreamDestroy_v2(stream: Handle) {
        driver.destroy_stream(stream)
    }

    fn cuStreamSynchronize(stream: Handle) {
        driver.synchronize_stream(stream)
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) {
        driver.wait_for_event(stream, event)
    }

    fn cuEventCreate(event: Out<Handle>, _flags: u32) {
        give(event, driver.events.insert(Event::default()))
    }

    fn cuEventDestroy_v2(event: Handle) {
        driver.events.remove(event).map(drop)
    }

    fn cuEventRecord(event: Handle, stream: Handle) {
        driver.record_event(event, stream)
    }

    fn cuEventQuery(event: Handle) {
        driver.complete_event(event)
    }

    fn cuEventSynchronize(event: Handle) {
        driver.count(|activity| &mut activity.synchronisations);
        driver.complete_event(event)
    }

    fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
        let times = driver.events.get(start)?.time.zip(driver.events.get(end)?.time);
        let (start, end) = times.ok_or_else(|| Status::InvalidHandle.because("an event was never recorded"))?;
        give(milliseconds, (end - start).as_secs_f32() * 1000.0)
    }

    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) {
        driver.begin_capture(stream, mode)
    }

    fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) {
        give(graph, driver.end_capture(stream)?)
    }

    fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) {
        give(status, driver.capture_status(stream)?)
    }

    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) {
        let work = driver.graphs.get(graph)?.clone();
        give(executable, driver.graphs.insert(work))
    }

    fn cuGraphUpload(executable: Handle, stream: Handle) {
        driver.graphs.get(executable)?;
        driver.streams.resolve(stream).map(drop)
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        driver.launch_graph(executable, stream)
    }

    fn cuGraphDestroy(graph: Handle) {
        driver.graphs.remove(graph).map(drop)
    }

    fn cuGraphExecDestroy(executable: Handle) {
        driver.graphs.remove(executable).map(drop)
    }
}
