//! Random arrays and dropout, from the counter-based generator Philox.
//!
//! Element `i` uses 32-bit word `i` of its [`PhiloxState`], whatever the dtype, strides, device or number of
//! threads. So dropout saves no mask: its backward pass applies the same [`Dropout`] to the gradient.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

#[cfg(feature = "cuda")]
pub(crate) use cuda::write_seed;

use super::Path;
use super::copy::cast;
use crate::device::{Array, DType, Device, Order, PhiloxState, TensorOptions};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Distribution {
    /// On `[0, 1)`.
    Uniform,
    /// Mean 0, variance 1.
    Normal,
}

/// A row-major array of independent samples.
pub(crate) fn sample(
    shape: &[usize],
    distribution: Distribution,
    draw: PhiloxState,
    options: TensorOptions,
) -> Result<Array> {
    // No more bits than the dtype has, or a uniform number could round up to 1.
    let bits = match options.dtype {
        DType::BF16 => half::bf16::MANTISSA_DIGITS,
        DType::F16 => half::f16::MANTISSA_DIGITS,
        _ => f32::MANTISSA_DIGITS,
    };
    let values = match options.device {
        Device::Cpu => cpu::sample(shape, distribution, bits, draw.on_host()),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::sample(shape, distribution, bits, draw, options.device),
    };
    cast(&values?, options.dtype)
}

/// A row-major `i64` array of `choices` equally likely values, from `low` on. Element `i` uses words `2 i` and
/// `2 i + 1` as a fraction of 64 bits.
pub(crate) fn integers(
    shape: &[usize],
    low: i64,
    choices: u64,
    draw: PhiloxState,
    device: Device,
) -> Result<Array> {
    let mut out = Array::empty(shape, Order::RowMajor, (DType::I64, device))?;
    match device {
        Device::Cpu => cpu::integers(out.host_mut(), low, choices, draw.on_host()),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::integers(&mut out, low, choices, draw)?,
    }
    Ok(out)
}

/// Zeroes each element with the given probability, and scales the rest to keep the mean.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dropout {
    pub probability: f64,
    pub draw: PhiloxState,
}

impl Dropout {
    pub(crate) fn apply(self, x: &Array) -> Result<Array> {
        // Elements are numbered in this order. For images it is channels-last, as convolutions leave them, to
        // save a copy.
        let order = if x.shape().len() == 4 { Order::ChannelsLast } else { Order::RowMajor };
        let y = match Path::of(&[x]) {
            Path::Reference => reference::dropout(self.on_host(), x, order),
            Path::Cpu => cpu::dropout(self.on_host(), x, order),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::dropout(self, x, order),
        };
        cast(&y?, x.dtype())
    }

    fn on_host(self) -> Self {
        Self { draw: self.draw.on_host(), ..self }
    }

    /// An element is kept if the top 24 bits of its word are at least this.
    fn threshold(self) -> u32 {
        (self.probability * f64::from(1 << 24)).round() as u32
    }

    fn scale(self) -> f64 {
        1.0 / (1.0 - self.probability)
    }
}
