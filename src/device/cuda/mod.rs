//! The CUDA runtime, built on the driver API alone.
//!
//! All of a GPU's kernels run in order on one compute stream, whichever thread launches them. So a block of memory
//! can be reused as soon as the host drops it, and nothing waits until a result is read.
//!
//! Each file uses only those above it, and the two helpers at the end of this one:
//!
//! | File | Job |
//! |---|---|
//! | `index` | The limit of 32-bit indices, and division by a constant. |
//! | `context` | The driver's context, the compute stream, and the stream of a thread that is capturing. |
//! | `allocator` | The caching allocator. |
//! | `module_cache` | Loading PTX on first use. |
//! | `staging` | The pinned buffers and the copy stream that let uploads overlap with kernels. |
//! | `assertions` | Device-side assertions in graphs. |
//! | `gpu` | [`Gpu`], which opens a device and owns one of each of the above. |
//! | `capture` | Stream capture, and a [`Graph`] with its private memory. |
//! | `buffer` | [`CudaBuffer`], the storage of an [`Array`](super::Array). Only the files below know arrays. |
//! | `timestamp` | An event on the compute stream, for the profiler. |
//! | `trace` | Timing kernels with events. |
//! | `launch` | Packing arguments, and launching a kernel. |
//! | `transfer` | Copying arrays to and from the host. |
//!
//! A capture and a trace belong to the thread that started them. All other state is shared by the threads that use
//! a GPU, behind the locks in [`Gpu`]. The allocator's lock is the innermost: it may be taken while that of the
//! modules, the staging ring or the pending assertions is held, and no two of those three are held at once.

mod allocator;
mod assertions;
mod buffer;
mod capture;
mod context;
mod gpu;
mod index;
mod launch;
mod module_cache;
mod staging;
mod timestamp;
mod trace;
mod transfer;

pub(crate) use assertions::Assertion;
pub(crate) use buffer::CudaBuffer;
pub(crate) use capture::Graph;
pub(crate) use context::is_capturing;
pub(crate) use gpu::{Gpu, is_driver_installed};
pub(crate) use index::{Divisor, int};
pub(crate) use launch::{Argument, ByValue, Grid, Module};
pub(crate) use timestamp::Timestamp;
pub(crate) use trace::{Cost, is_tracing};
pub use trace::{KernelLaunch, trace_kernels};
pub(crate) use transfer::{download, upload};

use cudarc::driver::DriverError;

use crate::error::{Error, Result};

/// Converts a driver error into ours, naming the operation that failed.
trait During<T> {
    fn during(self, operation: impl std::fmt::Display) -> Result<T>;
}

impl<T> During<T> for Result<T, DriverError> {
    fn during(self, operation: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let cause = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
            Error::Cuda(format!("{operation} failed: {cause} ({:?})", error.0))
        })
    }
}

/// One of the driver's opaque pointers, made `Send` and `Sync`.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`; the driver does its own locking.
unsafe impl<T> Sync for Handle<*mut T> {}
