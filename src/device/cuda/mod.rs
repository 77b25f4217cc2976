//! NVIDIA GPUs, through the driver alone.
//!
//! All of a GPU's kernels run in order on one stream, whichever thread launches them. So memory can be used
//! again as soon as the host lets go of it, and nothing waits until a result is read.

mod assertions;
mod capture;
mod gpu;
mod launch;
mod memory;
mod timestamp;
mod trace;
mod transfer;

pub(crate) use assertions::Assertion;
pub(crate) use capture::{Graph, is_running as is_capturing};
pub(crate) use gpu::{Gpu, is_driver_installed};
pub(crate) use launch::{Argument, Divisor, Grid, Module, Plain, int};
pub(crate) use memory::CudaBuffer;
pub(crate) use timestamp::Timestamp;
pub(crate) use trace::{Cost, is_tracing};
pub use trace::{KernelLaunch, trace_kernels};
pub(crate) use transfer::{download, upload};

use cudarc::driver::DriverError;

use crate::error::{Error, Result};

/// Says what the driver was asked to do when it failed.
trait During<T> {
    fn during(self, doing: impl std::fmt::Display) -> Result<T>;
}

impl<T> During<T> for Result<T, DriverError> {
    fn during(self, doing: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let cause = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
            Error::Cuda(format!("{doing} failed: {cause} ({:?})", error.0))
        })
    }
}

/// One of the driver's opaque pointers.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`; the driver does its own locking.
unsafe impl<T> Sync for Handle<*mut T> {}
