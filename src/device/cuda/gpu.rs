//! Opening a GPU, with a clear reason when that is not possible, and the state that the process keeps for it.

use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use super::During;
use super::allocator::Allocator;
use super::assertions::PendingAssertions;
use super::context::Context;
use super::module_cache::ModuleCache;
use super::staging::StagingRing;
use crate::device::{Device, lock};
use crate::error::{Error, Result};

/// The CUDA version that compiled the shipped PTX, as `1000 * major + 10 * minor`.
const MIN_DRIVER_VERSION: i32 = 12_000;
/// The compute capabilities that the PTX targets.
const MIN_CAPABILITY: (i32, i32) = (6, 1);
const MIN_TENSOR_CORE_CAPABILITY: (i32, i32) = (8, 0);

/// An open GPU. It stays open until the process ends.
pub(crate) struct Gpu {
    pub name: String,
    pub multiprocessors: usize,
    pub has_tensor_cores: bool,
    pub(super) context: Arc<Context>,
    pub(super) allocator: Allocator,
    pub(super) modules: Mutex<ModuleCache>,
    pub(super) staging: Mutex<StagingRing>,
    pub(super) pending_assertions: Mutex<PendingAssertions>,
}

impl Gpu {
    pub(crate) fn open(number: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.iter().find(|gpu| gpu.device() == Device::Cuda(number)) {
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
        let primary = CudaContext::new(number).during("opening the device")?;
        let attribute = |attribute| primary.attribute(attribute).during("asking about the device");
        let name = primary.name().during("asking about the device")?;
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let capability = (major, minor);
        if capability < MIN_CAPABILITY {
            return Err(Error::Cuda(format!(
                "{name} has compute capability {major}.{minor}; 6.1 or later is needed"
            )));
        }
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        let context = Arc::new(Context::new(primary)?);
        Ok(Self {
            name,
            multiprocessors,
            has_tensor_cores: capability >= MIN_TENSOR_CORE_CAPABILITY,
            allocator: Allocator::new(context.clone()),
            modules: Mutex::default(),
            staging: Mutex::new(StagingRing::new()?),
            pending_assertions: Mutex::default(),
            context,
        })
    }

    pub(crate) fn device(&self) -> Device {
        self.context.device()
    }

    /// See [`Context::bind`].
    pub(super) fn bind(&self) -> Result<()> {
        self.context.bind()
    }

    /// See [`Context::eager_stream`].
    pub(super) fn eager_stream(&self, operation: &str) -> Result<sys::CUstream> {
        self.context.eager_stream(operation)
    }

    /// Waits for all queued work, and fails if an [assertion](super::assertions) in it did.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.context.wait_for_kernels()?;
        lock(&self.pending_assertions).check()
    }

    pub(crate) fn empty_cache(&self) {
        self.allocator.empty_cache();
    }
}

/// Whether the driver's library can be loaded. If not, every other call into `cudarc` panics.
pub(crate) fn is_driver_installed() -> bool {
    // SAFETY: this loads NVIDIA's library, whose start-up code we trust.
    unsafe { sys::is_culib_present() }
}

fn count_devices() -> Result<usize> {
    if !is_driver_installed() {
        return Err(Error::Cuda("no NVIDIA driver is installed".into()));
    }
    // The version is checked first, since an old driver may lack functions that we call.
    let mut version = 0;
    // SAFETY: the pointer is to a live `int`.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().during("starting the NVIDIA driver")?;
    if version < MIN_DRIVER_VERSION {
        let major = version / 1000;
        let minor = version % 1000 / 10;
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
