//! Opening a GPU, with a clear reason when that is not possible.

use std::sync::{Arc, Mutex};

use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use super::assertions::UnreadAssertions;
use super::launch::Kernels;
use super::memory::Memory;
use super::transfer::Uploads;
use super::{During, Handle, capture};
use crate::device::{Device, lock};
use crate::error::{Error, Result};

/// What the shipped PTX was compiled with, and for.
const OLDEST_DRIVER: i32 = 12_000;
const OLDEST_CARD: (i32, i32) = (6, 1);
const FIRST_WITH_TENSOR_KERNELS: (i32, i32) = (8, 0);

/// An open GPU. It stays open until the process ends.
pub(crate) struct Gpu {
    pub name: String,
    pub multiprocessors: usize,
    pub has_tensor_cores: bool,
    context: Arc<CudaContext>,
    stream: Handle<sys::CUstream>,
    pub(super) memory: Mutex<Memory>,
    pub(super) kernels: Mutex<Kernels>,
    pub(super) uploads: Mutex<Uploads>,
    pub(super) unread_assertions: Mutex<UnreadAssertions>,
}

impl Gpu {
    pub(crate) fn open(number: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.iter().find(|gpu| gpu.context.ordinal() == number) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::new(number)?));
        open.push(gpu);
        Ok(gpu)
    }

    fn new(number: usize) -> Result<Self> {
        match count_devices()? {
            0 => return Err(Error::Cuda("the NVIDIA driver finds no GPU".into())),
            count if number >= count => {
                return Err(Error::Cuda(format!(
                    "there is no device {number}; the last is cuda:{}",
                    count - 1
                )));
            }
            _ => {}
        }
        let context = CudaContext::new(number).during("opening the device")?;
        let attribute = |attribute| context.attribute(attribute).during("asking about the device");
        let name = context.name().during("asking about the device")?;
        let capability @ (major, minor) = (
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        if capability < OLDEST_CARD {
            return Err(Error::Cuda(format!(
                "{name} has compute capability {major}.{minor}; 6.1 or later is needed"
            )));
        }
        Ok(Self {
            name,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            has_tensor_cores: capability >= FIRST_WITH_TENSOR_KERNELS,
            stream: new_stream()?,
            memory: Mutex::new(Memory::new()),
            kernels: Mutex::default(),
            uploads: Mutex::new(Uploads::new()?),
            unread_assertions: Mutex::default(),
            context,
        })
    }

    pub(crate) fn device(&self) -> Device {
        Device::Cuda(self.context.ordinal())
    }

    /// Makes this GPU the one that the thread's driver calls go to.
    pub(super) fn bind(&self) -> Result<()> {
        self.context.bind_to_thread().during("selecting the device")
    }

    /// The stream for a launch: the one being captured, if this thread is capturing.
    pub(super) fn launch_stream(&self) -> Result<sys::CUstream> {
        self.bind()?;
        Ok(capture::stream(self)?.unwrap_or(self.stream.0))
    }

    /// The stream for what a graph cannot replay, such as `doing`.
    pub(super) fn live_stream(&self, doing: &str) -> Result<sys::CUstream> {
        if capture::is_running() {
            return Err(Error::invalid("capture", format_args!("{doing} cannot be part of a captured step")));
        }
        self.bind()?;
        Ok(self.stream.0)
    }

    /// Waits for all that is queued, and fails if an [assertion](super::assertions) in it did.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.wait_for_kernels()?;
        lock(&self.unread_assertions).check(self)
    }

    pub(super) fn wait_for_kernels(&self) -> Result<()> {
        let stream = self.live_stream("waiting for the GPU")?;
        // SAFETY: the stream is never destroyed.
        unsafe { stream::synchronize(stream) }.during("a kernel")
    }

    /// Makes a call for which the driver needs memory of its own. If there is none, the pool gives way.
    pub(super) fn with_room<T>(
        &self,
        mut call: impl FnMut() -> Result<T, DriverError>,
    ) -> Result<T, DriverError> {
        match call() {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                self.empty_cache();
                call()
            }
            outcome => outcome,
        }
    }

    pub(crate) fn empty_cache(&self) {
        lock(&self.memory).empty_cache();
    }
}

/// A stream that does not wait for the legacy default stream, which could not be captured.
pub(super) fn new_stream() -> Result<Handle<sys::CUstream>> {
    stream::create(StreamKind::NonBlocking).map(Handle).during("creating a stream")
}

/// Every other call into the driver panics unless this holds.
pub(crate) fn is_driver_installed() -> bool {
    // SAFETY: this loads NVIDIA's library, whose start-up code we trust.
    unsafe { sys::is_culib_present() }
}

fn count_devices() -> Result<usize> {
    if !is_driver_installed() {
        return Err(Error::Cuda("no NVIDIA driver is installed".into()));
    }
    // First the version: an old driver may lack functions that we call.
    let mut version = 0;
    // SAFETY: the pointer is to a live `int`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().during("starting the NVIDIA driver")?;
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return Err(Error::Cuda(format!(
            "the driver supports CUDA {major}.{minor}; update it to one for 12.0 or later"
        )));
    }
    match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => return Ok(0),
        outcome => outcome.during("starting the NVIDIA driver")?,
    }
    Ok(result::device::get_count().during("counting devices")? as usize)
}
