//! The update of one parameter by SGD with momentum, in place and in one pass.
//!
//! `velocity` is PyTorch's momentum buffer, and is absent without momentum. The update is elementwise, so the
//! weight may have any memory order.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{cast, contiguous};
use crate::device::Array;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    /// A scalar on the weight's device: `f64` on the CPU, else `f32`.
    pub learning_rate: &'a Array,
    pub momentum: f64,
    pub nesterov: bool,
    pub weight_decay: f64,
}

/// The weight and the velocity are writable, dense in the same order, and both `f32` or both `f64`.
pub(crate) fn update(
    settings: Settings,
    weight: &mut Array,
    velocity: Option<&mut Array>,
    gradient: &Array,
) -> Result<()> {
    let gradient = contiguous(&cast(gradient, weight.dtype())?, weight.layout().order())?;
    match Path::of(&[weight]) {
        Path::Reference => reference::update(settings, weight, velocity, &gradient),
        Path::Cpu => cpu::update(settings, weight, velocity, &gradient),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::update(settings, weight, velocity, &gradient)?,
    }
    Ok(())
}
