//! Dtypes, layouts, buffers, memory pools, SIMD dispatch and threads.

#![allow(unsafe_code)]

mod array;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod dims;
mod dtype;
mod host_memory;
mod isolation;
mod layout;
mod pool;
mod precision;
mod random;
pub(crate) mod simd;
mod strided_iter;
pub(crate) mod threads;

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::LocalKey;

pub(crate) use array::Array;
pub(crate) use dims::{Dims, MAX_RANK, Order};
pub use dtype::{DType, Element};
pub(crate) use dtype::{Number, with_number_type};
pub(crate) use host_memory::HostBuffer;
pub(crate) use isolation::isolated;
pub(crate) use layout::Layout;
pub use precision::Precision;
pub(crate) use random::PhiloxState;
pub use random::Rng;
pub(crate) use strided_iter::StridedIter;

use crate::error::{Error, Result};

/// Where a tensor's values live and its kernels run.
///
/// ```
/// # use oculograd::{Device, Tensor};
/// let device: Device = "auto".parse()?;
/// println!("{}", device.describe());
/// assert_eq!(Tensor::ones(&[2], device)?.device(), Device::best());
/// # Ok::<(), oculograd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The processor and its main memory.
    #[default]
    Cpu,
    /// The NVIDIA GPU with this number. It is opened on first use; [`Device::cuda`] does so at once.
    #[cfg(feature = "cuda")]
    Cuda(usize),
}

impl Device {
    /// The NVIDIA GPU with this number, or why it cannot be used.
    pub fn cuda(number: usize) -> Result<Self> {
        #[cfg(feature = "cuda")]
        return cuda::Gpu::open(number).map(|_| Self::Cuda(number));
        #[cfg(not(feature = "cuda"))]
        Err(Error::Cuda(format!("no device {number}: oculograd was built without its `cuda` feature")))
    }

    /// The first GPU if it can be used, else the CPU. [`why_no_gpu`](Self::why_no_gpu) has the reason.
    pub fn best() -> Self {
        Self::cuda(0).unwrap_or(Self::Cpu)
    }

    /// Why [`best`](Self::best) gives the CPU although an NVIDIA driver is installed, if it does.
    pub fn why_no_gpu() -> Option<Error> {
        #[cfg(feature = "cuda")]
        if cuda::is_driver_installed() {
            return Self::cuda(0).err();
        }
        None
    }

    /// A description of the hardware that kernels will use, for logs: `cpu (avx512, 2 threads)`.
    pub fn describe(self) -> String {
        match self {
            Self::Cpu => {
                let level = simd::level();
                let count = threads::count();
                let bf16 = if level.has_bf16() { " with bf16" } else { "" };
                let plural = if count == 1 { "" } else { "s" };
                format!("cpu ({}{bf16}, {count} thread{plural})", level.name())
            }
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => match cuda::Gpu::open(number) {
                Ok(gpu) => format!("{self} ({})", gpu.name),
                Err(error) => format!("{self} ({error})"),
            },
        }
    }

    /// Whether products can run at `precision` here. Where they cannot, they run in `f32`.
    pub fn supports(self, precision: Precision) -> bool {
        precision == Precision::F32
            || match self {
                Self::Cpu => precision == Precision::Bf16,
                #[cfg(feature = "cuda")]
                Self::Cuda(number) => cuda::Gpu::open(number).is_ok_and(|gpu| gpu.has_tensor_cores),
            }
    }

    /// Waits for the work that is queued here. Only timing needs this: reading a tensor waits by itself.
    pub fn synchronize(self) -> Result<()> {
        match self {
            Self::Cpu => Ok(()),
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => cuda::Gpu::open(number)?.synchronize(),
        }
    }

    /// Gives the memory that is kept for reuse back to the system.
    pub fn empty_cache(self) {
        match self {
            Self::Cpu => host_memory::empty_cache(),
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => cuda::Gpu::open(number).into_iter().for_each(cuda::Gpu::empty_cache),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => write!(f, "cuda:{number}"),
        }
    }
}

/// Opens `cpu`, `cuda`, `cuda:N`, or `auto`, which is [`Device::best`].
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "auto" => Ok(Self::best()),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Self::cuda(0),
            other => match other.strip_prefix("cuda:").and_then(|number| number.parse().ok()) {
                Some(number) => Self::cuda(number),
                None => {
                    Err(Error::invalid("device", format_args!("`{name}` is not auto, cpu, cuda or cuda:N")))
                }
            },
        }
    }
}

/// The dtype and device of a new tensor. A [`DType`], a [`Device`] or a pair of them converts into it;
/// what is left out is `f32` on the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TensorOptions {
    /// The type of the elements.
    pub dtype: DType,
    /// Where they live.
    pub device: Device,
}

impl From<DType> for TensorOptions {
    fn from(dtype: DType) -> Self {
        Self { dtype, ..Self::default() }
    }
}

impl From<Device> for TensorOptions {
    fn from(device: Device) -> Self {
        Self { device, ..Self::default() }
    }
}

impl From<(DType, Device)> for TensorOptions {
    fn from((dtype, device): (DType, Device)) -> Self {
        Self { dtype, device }
    }
}

/// Runs `work` with a thread-local setting changed to `value`, and restores it afterwards, even in a panic.
#[inline]
pub(crate) fn with_setting<S: Copy, T>(
    setting: &'static LocalKey<Cell<S>>,
    value: S,
    work: impl FnOnce() -> T,
) -> T {
    struct Restore<S: Copy + 'static>(&'static LocalKey<Cell<S>>, S);
    impl<S: Copy> Drop for Restore<S> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(setting, setting.replace(value));
    work()
}

/// Locks a mutex and ignores poisoning, so that a panic on one thread does not make the library unusable for others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
