//! Allocations, copies and fills. The calls without a stream use the legacy stream.

use super::{Out, exports, give};
use crate::driver::status::{Outcome, Status};
use crate::driver::streams::LEGACY;
use crate::driver::work::Work;
use crate::driver::{Driver, Handle, device};

/// Returns whether the source is pinned.
///
/// # Safety
/// `from` points to `size` bytes.
unsafe fn upload(
    driver: &mut Driver,
    to: u64,
    from: *const u8,
    size: usize,
    stream: Handle,
) -> Outcome<bool> {
    let span = from as usize..from as usize + size;
    let is_pinned = driver.pinned.holds(&span)?;
    if is_pinned {
        driver.submit(stream, Work::UploadPinned { to, from: span })?;
    } else if size > 0 {
        // SAFETY: by the caller's promise.
        driver.upload(stream, to, unsafe { std::slice::from_raw_parts(from, size) })?;
    }
    Ok(is_pinned)
}

/// Returns whether the destination is pinned.
///
/// # Safety
/// `to` has room for `size` bytes.
unsafe fn download(
    driver: &mut Driver,
    to: *mut u8,
    from: u64,
    size: usize,
    stream: Handle,
) -> Outcome<bool> {
    let span = to as usize..to as usize + size;
    let is_pinned = driver.pinned.holds(&span)?;
    if is_pinned {
        driver.submit(stream, Work::DownloadPinned { to: span, from })?;
    } else if size > 0 {
        let bytes = driver.download(stream, from, size)?;
        // SAFETY: by the caller's promise.
        unsafe { to.copy_from(bytes.as_ptr(), size) };
    }
    Ok(is_pinned)
}

fn fill(driver: &mut Driver, to: u64, pattern: &[u8], count: usize, stream: Handle) -> Outcome {
    Status::InvalidValue
        .unless(to.is_multiple_of(pattern.len() as u64), || "the fill is misaligned".into())?;
    driver
        .submit(stream, Work::Fill { to, pattern: pattern.into(), size: count.saturating_mul(pattern.len()) })
}

/// Work on the legacy stream would run at once, and be missing from the graph.
fn legacy(driver: &mut Driver) -> Outcome<Handle> {
    driver.forbid_while_capturing("a call without a stream", false).map(|()| LEGACY)
}

exports! { Context, driver:
    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        give(free, driver.free_memory()?)?;
        give(total, device()?.memory)
    }

    fn cuMemAlloc_v2(address: Out<u64>, size: usize) {
        driver.forbid_while_capturing("allocating memory", false)?;
        Status::InvalidValue.unless(size > 0, || "an allocation cannot be empty".into())?;
        give(address, driver.allocate(size)?)
    }

    fn cuMemAllocAsync(address: Out<u64>, size: usize, stream: Handle) {
        let stream = driver.streams.resolve(stream)?;
        driver.forbid_on_captured(stream, "allocating memory")?;
        give(address, if size == 0 { 0 } else { driver.allocate(size)? })
    }

    fn cuMemFree_v2(address: u64) {
        driver.forbid_while_capturing("freeing memory", false)?;
        if address == 0 { Ok(()) } else { driver.free(address) }
    }

    fn cuMemFreeAsync(address: u64, stream: Handle) {
        if address == 0 { Ok(()) } else { driver.free_on(stream, address) }
    }

    fn cuMemHostAlloc(address: Out<usize>, size: usize, _flags: u32) {
        driver.forbid_while_capturing("allocating pinned memory", false)?;
        driver.count(|activity| &mut activity.allocations);
        give(address, driver.pinned.allocate(size)?)
    }

    fn cuMemFreeHost(address: usize) {
        driver.forbid_while_capturing("freeing pinned memory", false)?;
        driver.pinned.free(address)
    }

    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) {
        let stream = legacy(driver)?;
        // The call waits for the stream first, but for its own copy only if the source is pinned.
        driver.synchronize_stream(stream)?;
        // SAFETY: the caller passes `size` bytes.
        if unsafe { upload(driver, to, from, size, stream)? } {
            let clock = driver.streams.clock(stream);
            driver.finish(&clock)?;
        }
        Ok(())
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: Handle) {
        // SAFETY: the caller passes `size` bytes.
        unsafe { upload(driver, to, from, size, stream) }.map(drop)
    }

    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) {
        let stream = legacy(driver)?;
        // SAFETY: the caller gives room for `size` bytes.
        let is_pinned = unsafe { download(driver, to, from, size, stream)? };
        if is_pinned { driver.synchronize_stream(stream) } else { Ok(()) }
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: Handle) {
        // SAFETY: the caller gives room for `size` bytes.
        unsafe { download(driver, to, from, size, stream) }.map(drop)
    }

    fn cuMemcpyDtoD_v2(to: u64, from: u64, size: usize) {
        legacy(driver).and_then(|stream| driver.submit(stream, Work::Copy { to, from, size }))
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: Handle) {
        driver.submit(stream, Work::Copy { to, from, size })
    }

    fn cuMemsetD8_v2(to: u64, value: u8, count: usize) {
        legacy(driver).and_then(|stream| fill(driver, to, &[value], count, stream))
    }

    fn cuMemsetD16_v2(to: u64, value: u16, count: usize) {
        legacy(driver).and_then(|stream| fill(driver, to, &value.to_le_bytes(), count, stream))
    }

    fn cuMemsetD32_v2(to: u64, value: u32, count: usize) {
        legacy(driver).and_then(|stream| fill(driver, to, &value.to_le_bytes(), count, stream))
    }

    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle) {
        fill(driver, to, &[value], count, stream)
    }

    fn cuMemsetD16Async(to: u64, value: u16, count: usize, stream: Handle) {
        fill(driver, to, &value.to_le_bytes(), count, stream)
    }

    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) {
        fill(driver, to, &value.to_le_bytes(), count, stream)
    }
}
