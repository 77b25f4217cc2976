//! Dtypes, layouts, buffers, memory pools, SIMD dispatch and threads.

#![allow(unsafe_code)]

mod array;
mod dims;
mod dtype;
mod host_memory;
mod layout;
mod random;
pub(crate) mod simd;
pub(crate) mod threads;
mod walk;

use std::fmt;

pub(crate) use array::Array;
pub(crate) use dims::{Dims, MAX_RANK, Order};
pub use dtype::{DType, Element};
pub(crate) use dtype::{Number, with_number_type};
pub(crate) use host_memory::HostBuffer;
pub(crate) use layout::Layout;
pub(crate) use random::Draw;
pub use random::Rng;
pub(crate) use walk::Walk;

/// Where a tensor's values live and its kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The processor and its main memory.
    #[default]
    Cpu,
}

impl Device {
    /// What the kernels will use, for people: `cpu (avx512, 2 threads)`.
    pub fn describe(self) -> String {
        match self {
            Self::Cpu => {
                let count = threads::count();
                format!("cpu ({}, {count} thread{})", simd::level().name(), if count == 1 { "" } else { "s" })
            }
        }
    }

    /// Gives the memory that is kept for reuse back to the system.
    pub fn empty_cache(self) {
        match self {
            Self::Cpu => host_memory::empty_cache(),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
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
