//! The Adam and AdamW update of many parameters, in place and in one pass (a fused multi-tensor kernel).
//!
//! The update is elementwise, so a parameter may have any memory order that its moments share. The gradient
//! is copied to that order if it has another.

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
    /// A scalar on the parameters' device: `f64` on the CPU, else `f32`.
    pub learning_rate: &'a Array,
    pub betas: [f64; 2],
    pub eps: f64,
    /// Adam's L2 penalty: `gradient += weight_decay * weight`.
    pub weight_decay: f64,
    /// AdamW's decay: `weight *= 1 - learning_rate * decoupled_decay`.
    pub decoupled_decay: f64,
}

/// One parameter with its optimizer state. All but the gradient are writable, and dense in the same order.
pub(crate) struct Slot<'a> {
    /// In `f32` or `f64`.
    pub weight: &'a mut Array,
    pub gradient: Array,
    /// The first moment, in the weight's dtype.
    pub exp_avg: &'a mut Array,
    /// The second moment, in the same dtype.
    pub exp_avg_sq: &'a mut Array,
    /// An `i64` scalar: the updates so far.
    pub step: &'a mut Array,
}

impl Slot<'_> {
    /// Increments the step count on the CPU, and returns the bias correction `1 - beta^step` of each moment.
    fn increment_step(&mut self, settings: &Settings) -> [f64; 2] {
        let step = &mut self.step.host_mut::<i64>()[0];
        *step = step.saturating_add(1);
        settings.betas.map(|beta| 1.0 - beta.powf(*step as f64))
    }
}

pub(crate) fn update(settings: &Settings, slots: &mut [Slot]) -> Result<()> {
    let mut on_cpu = Vec::new();
    #[cfg(feature = "cuda")]
    let mut on_gpu = Vec::new();
    for slot in slots.iter_mut().filter(|slot| slot.weight.numel() > 0) {
        slot.gradient =
            contiguous(&cast(&slot.gradient, slot.weight.dtype())?, slot.weight.layout().order())?;
        match Path::of(&[slot.weight]) {
            Path::Reference => reference::update(settings, slot),
            Path::Cpu => on_cpu.push(slot),
            #[cfg(feature = "cuda")]
            Path::Cuda => on_gpu.push(slot),
        }
    }
    cpu::update(settings, on_cpu);
    #[cfg(feature = "cuda")]
    cuda::update(settings, &on_gpu)?;
    Ok(())
}
