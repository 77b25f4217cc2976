//! Mistakes that running all work at once would hide.

use cudarc::driver::{CudaStream, DevicePtr, result};

use crate::harness::*;

#[test]
fn streams_need_an_event_between_them() -> Outcome {
    let (first, second) = (stream(), stream());
    let add = kernel(&first, PLAIN, "add")?;
    let hand_over = |order: &dyn Fn() -> Outcome| {
        let values = first.alloc_zeros::<f32>(32)?;
        order()?;
        let outcome = launch!(second, add, shape(1, 32), &values, &1f32);
        second.synchronize().and(outcome)
    };
    assert_fault(hand_over(&|| Ok(())), "kernel add: race with another stream, which wrote");
    hand_over(&|| second.wait(&first.record_event(None)?))?;
    hand_over(&|| first.synchronize())
}

#[test]
fn a_buffer_is_not_overwritten_while_another_stream_reads_it() -> Outcome {
    let (first, second) = (stream(), stream());
    let (mut values, mut copy) = (first.alloc_zeros::<f32>(8)?, unwritten::<f32>(&second, 4)?);
    second.wait(&first.record_event(None)?)?;
    first.memset_zeros(&mut values.slice_mut(4..))?;
    second.memcpy_dtod(&values.slice(..4), &mut copy)?;
    assert_fault(first.memset_zeros(&mut values), "race with another stream, which read");
    second.synchronize()
}

/// Starts an upload from a pinned buffer, and calls `then` with that buffer.
fn upload(then: impl FnOnce(&CudaStream, *mut u8) -> Outcome) -> Outcome {
    let stream = stream();
    let device = unwritten::<u8>(&stream, 16)?;
    // SAFETY: the pinned buffer has 16 bytes, which the simulator fills with zeros.
    unsafe {
        let pinned = result::malloc_host(16, 0)?.cast::<u8>();
        let source = std::slice::from_raw_parts(pinned, 16);
        result::memcpy_htod_async(device.device_ptr(&stream).0, source, stream.cu_stream())?;
        then(&stream, pinned)
    }
}

#[test]
fn a_pinned_buffer_is_left_alone_until_its_upload_is_waited_for() -> Outcome {
    // SAFETY: the buffer is live.
    let rewrite = |pinned: *mut u8| unsafe { pinned.write(1) };
    // SAFETY: the buffer is live, and not used again.
    let free = |pinned: *mut u8| unsafe { result::free_host(pinned.cast()) };
    let too_early = upload(|stream, pinned| {
        rewrite(pinned);
        stream.synchronize()
    });
    assert_fault(too_early, "rewritten before its upload was waited for");
    assert_fault(upload(|_, pinned| free(pinned)), "freed before its copy was waited for");
    upload(|stream, pinned| {
        stream.record_event(None)?.synchronize()?;
        rewrite(pinned);
        stream.synchronize().and(free(pinned))
    })
}

#[test]
fn a_pinned_download_arrives_with_the_wait() -> Outcome {
    let stream = stream();
    let device = stream.clone_htod(&[7u8])?;
    // SAFETY: the pinned buffer has one byte, and is freed after its last use.
    unsafe {
        let pinned = result::malloc_host(1, 0)?.cast::<u8>();
        let destination = std::slice::from_raw_parts_mut(pinned, 1);
        result::memcpy_dtoh_async(destination, device.device_ptr(&stream).0, stream.cu_stream())?;
        assert_eq!(pinned.read_volatile(), 0);
        stream.synchronize()?;
        assert_eq!(pinned.read_volatile(), 7);
        result::free_host(pinned.cast())
    }
}
