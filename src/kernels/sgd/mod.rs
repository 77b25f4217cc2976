//! The update of one parameter by SGD with momentum, in place and in one pass.
//!
//! `velocity` is PyTorch's momentum buffer, and is absent without momentum. The update is elementwise, so the
//! weight may have any memory order.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{assign, cast, contiguous};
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

/// The weight and the velocity are writable, and dense in the same order. The velocity has the weight's
/// [widened](crate::DType::widened) dtype.
pub(crate) fn update(
    settings: Settings,
    weight: &mut Array,
    velocity: Option<&mut Array>,
    gradient: &Array,
) -> Result<()> {
    let widened_dtype = weight.dtype().widened();
    if weight.dtype() != widened_dtype {
        let mut widened_weight = cast(weight, widened_dtype)?;
        update(settings, &mut widened_weight, velocity, gradient)?;
        return assign(weight, &cast(&widened_weight, weight.dtype())?);
    }
    let gradient = contiguous(&cast(gradient, widened_dtype)?, weight.layout().order())?;
    match Path::of(&[weight]) {
        Path::Reference => reference::update(settings, weight, velocity, &gradient),
        Path::Cpu => cpu::update(settings, weight, velocity, &gradient),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::update(settings, weight, velocity, &gradient)?,
    }
    Ok(())
}
