//! Random arrays and dropout. Element `i` uses word `i` of its draw, whatever the dtype, layout or threads.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

#[cfg(feature = "cuda")]
pub(crate) use cuda::write_seed;

use super::Path;
use super::copy::cast;
use crate::device::{Array, DType, Device, Draw, Order, TensorOptions};
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) enum Distribution {
    /// From 0 up to 1.
    Uniform,
    /// Mean 0, variance 1.
    Normal,
}

pub(crate) fn sample(
    shape: &[usize],
    from: Distribution,
    draw: Draw,
    options: TensorOptions,
) -> Result<Array> {
    // No more bits than the dtype has, or a uniform number could round up to 1.
    let bits = match options.dtype {
        DType::BF16 => half::bf16::MANTISSA_DIGITS,
        DType::F16 => half::f16::MANTISSA_DIGITS,
        _ => f32::MANTISSA_DIGITS,
    };
    let values = match options.device {
        Device::Cpu => cpu::sample(shape, from, bits, draw.on_host()),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::sample(shape, from, bits, draw, options.device),
    };
    cast(&values?, options.dtype)
}

/// Zeroes each element with the given probability, and scales the rest to keep the mean.
#[derive(Clone, Copy)]
pub(crate) struct Dropout {
    pub probability: f64,
    pub draw: Draw,
}

impl Dropout {
    pub(crate) fn apply(self, x: &Array) -> Result<Array> {
        // Images are numbered channels-last, which is how convolutions leave them.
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

    /// An element is kept if the top 24 bits of its word reach this.
    fn threshold(self) -> u32 {
        (self.probability * f64::from(1 << 24)).round() as u32
    }

    fn scale(self) -> f64 {
        1.0 / (1.0 - self.probability)
    }
}
