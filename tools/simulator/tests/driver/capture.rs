//! Graphs, and what is forbidden while one is captured.

use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags as Flags;
use cudarc::driver::sys::CUstreamCaptureMode::{self as Mode, *};
use cudarc::driver::{CudaGraph, CudaStream, result};

use crate::harness::*;

fn capture(stream: &Arc<CudaStream>, mode: Mode, work: impl FnOnce() -> Outcome) -> Outcome<CudaGraph> {
    stream.begin_capture(mode)?;
    let outcome = work();
    let graph = stream.end_capture(Flags(0));
    assert!(outcome.is_ok() || graph.is_err(), "a failed call must invalidate the capture");
    Ok(graph?.unwrap())
}

fn allocate() -> Outcome {
    // SAFETY: the memory is never used.
    unsafe { result::malloc_sync(4) }.map(drop)
}

#[test]
fn a_replay_uses_the_recorded_parameters_and_live_memory() -> Outcome {
    let stream = stream();
    let (add, values, mut amount) = (kernel(&stream, PLAIN, "add")?, stream.alloc_zeros::<f32>(4)?, 2f32);
    let graph = capture(&stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, || {
        for _ in 0..2 {
            launch!(stream, add, shape(1, 4), &values, &amount)?;
            amount *= 10.0;
        }
        Ok(())
    })?;
    assert_eq!(stream.clone_dtoh(&values)?, [0.0; 4]);
    graph.upload().and(graph.launch()).and(graph.launch())?;
    assert_eq!(stream.clone_dtoh(&values)?, [44.0; 4]);
    drop(values);
    assert_fault(graph.launch(), "memory that was freed");
    Ok(())
}

#[test]
fn forbidden_calls_end_the_capture() -> Outcome {
    let stream = stream();
    let (values, before) = (stream.alloc_zeros::<f32>(4)?, stream.record_event(None)?);
    let calls: [(&dyn Fn() -> Outcome, &str); 7] = [
        (&allocate, "allocating memory is forbidden"),
        (&|| unwritten::<u8>(&stream, 1).map(drop), "allocating memory is forbidden"),
        (&|| stream.synchronize(), "waiting for the stream is forbidden"),
        (&|| stream.context().synchronize(), "waiting for the device is forbidden"),
        (&|| stream.clone_dtoh(&values).map(drop), "pageable memory is forbidden"),
        (&|| stream.record_event(None)?.synchronize(), "recorded in a capture"),
        (&|| stream.wait(&before), "crosses the edge"),
    ];
    for (call, message) in calls {
        assert_fault(capture(&stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, call), message);
    }
    capture(&stream, CU_STREAM_CAPTURE_MODE_RELAXED, allocate)?;
    let legacy = stream.context().default_stream();
    assert_fault(legacy.begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED), "legacy stream");
    Ok(())
}

#[test]
fn a_forked_stream_must_join() -> Outcome {
    let (main, side) = (stream(), stream());
    let mut values = main.alloc_zeros::<f32>(4)?;
    let mut fork = |joins| {
        capture(&main, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, || {
            side.wait(&main.record_event(None)?)?;
            side.memset_zeros(&mut values)?;
            if joins { main.wait(&side.record_event(None)?) } else { Ok(()) }
        })
    };
    assert_fault(fork(false), "never joined");
    fork(true)?.launch()
}

#[test]
fn only_the_global_mode_binds_other_threads() {
    if is_own_process(&[]) {
        let stream = stream();
        let elsewhere = || {
            let context = stream.context().clone();
            std::thread::spawn(move || context.bind_to_thread().and_then(|()| allocate())).join().unwrap()
        };
        capture(&stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, elsewhere).unwrap();
        assert_fault(capture(&stream, CU_STREAM_CAPTURE_MODE_GLOBAL, elsewhere), "ended the capture");
    }
}
