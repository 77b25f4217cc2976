//! A step of gradient descent with momentum, in place and in one pass.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{arrange, assign, cast};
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

/// The weight and the velocity are writable and lie in one order. The velocity has the
/// [widened](crate::DType::widened) dtype.
pub(crate) fn update(
    settings: Settings,
    weight: &mut Array,
    velocity: Option<&mut Array>,
    gradient: &Array,
) -> Result<()> {
    let wide = weight.dtype().widened();
    if weight.dtype() != wide {
        let mut copy = cast(weight, wide)?;
        update(settings, &mut copy, velocity, gradient)?;
        return assign(weight, &cast(&copy, weight.dtype())?);
    }
    let gradient = arrange(&cast(gradient, wide)?, weight.layout().order())?;
    match Path::of(&[weight]) {
        Path::Reference => reference::update(settings, weight, velocity, &gradient),
        Path::Cpu => cpu::update(settings, weight, velocity, &gradient),
        #[cfg(feature = "cuda")]
        Path::Cuda => cuda::update(settings, weight, velocity, &gradient)?,
    }
    Ok(())
}
