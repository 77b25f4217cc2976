//! Errors, devices and contexts. All devices share one memory.

use std::ffi::c_char;

use super::{Out, exports, give};
use crate::driver::status::{Outcome, Status, describe};
use crate::driver::{Handle, device};

fn check(ordinal: i32) -> Outcome {
    let exists = (ordinal as u32) < device()?.count;
    Status::InvalidDevice.unless(exists, || format!("there is no device {ordinal}"))
}

fn error_text(code: u32, which: usize, out: Out<*const c_char>) -> Outcome {
    let texts =
        describe(code).ok_or_else(|| Status::InvalidValue.because(format!("unknown error {code}")))?;
    give(out, texts[which].as_ptr())
}

exports! { Nothing, driver:
    fn cuInit(_flags: u32) {
        driver.initialised = device()?.count > 0;
        Status::NoDevice.unless(driver.initialised, || "there is no device".into())
    }

    fn cuDriverGetVersion(version: Out<u32>) {
        give(version, device()?.driver_version)
    }

    fn cuGetErrorName(code: u32, name: Out<*const c_char>) {
        error_text(code, 0, name)
    }

    fn cuGetErrorString(code: u32, description: Out<*const c_char>) {
        error_text(code, 1, description)
    }
}

exports! { Init, driver:
    fn cuDeviceGetCount(count: Out<u32>) {
        give(count, device()?.count)
    }

    fn cuDeviceGet(found: Out<i32>, ordinal: i32) {
        check(ordinal).and_then(|()| give(found, ordinal))
    }

    fn cuDeviceGetName(name: *mut u8, capacity: i32, ordinal: i32) {
        check(ordinal)?;
        Status::InvalidValue.unless(capacity > 0, || "there is no room for the name".into())?;
        let length = crate::DEVICE_NAME.len().min(capacity as usize - 1);
        // SAFETY: the caller gave room for `capacity` bytes, and `length` is below that.
        unsafe {
            name.copy_from(crate::DEVICE_NAME.as_ptr(), length);
            name.add(length).write(0);
        }
        Ok(())
    }

    fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, ordinal: i32) {
        check(ordinal).and_then(|()| give(value, device()?.attribute(attribute)?))
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, ordinal: i32) {
        check(ordinal).and_then(|()| give(bytes, device()?.memory))
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, ordinal: i32) {
        check(ordinal).and_then(|()| give(context, ordinal as Handle + 1))
    }

    fn cuDevicePrimaryCtxRelease_v2(ordinal: i32) {
        check(ordinal)
    }

    fn cuCtxGetCurrent(context: Out<Handle>) {
        give(context, driver.caller().context)
    }

    fn cuCtxSetCurrent(context: Handle) {
        let exists = context <= device()?.count as Handle;
        Status::InvalidContext.unless(exists, || "there is no such context".into())?;
        driver.caller().context = context;
        Ok(())
    }
}

exports! { Context, driver:
    fn cuCtxGetDevice(ordinal: Out<i32>) {
        give(ordinal, driver.caller().context as i32 - 1)
    }

    fn cuCtxSynchronize() {
        driver.forbid_while_capturing("waiting for the device", true)?;
        driver.synchronize_all()
    }
}
