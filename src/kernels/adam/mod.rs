//! Adam's update of many parameters, in place and in one pass.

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
    /// A scalar on the parameters' device: `f64` on the CPU, else `f32`.
    pub learning_rate: &'a Array,
    pub betas: [f64; 2],
    pub eps: f64,
    /// The share of a weight that is added to its gradient.
    pub weight_decay: f64,
    /// The share that, times the rate, is taken off it directly.
    pub decoupled_decay: f64,
}

/// One parameter with what Adam keeps for it. All but the gradient are writable, and lie in one order.
pub(crate) struct Slot<'a> {
    pub weight: &'a mut Array,
    pub gradient: Array,
    /// The moments have the weight's [widened](crate::DType::widened) dtype.
    pub mean: &'a mut Array,
    pub square: &'a mut Array,
    /// An `i64` scalar: the updates so far.
    pub step: &'a mut Array,
}

impl Slot<'_> {
    /// Counts an update on the CPU. Gives what each moment is divided by to make up for having started at 0.
    fn count_step(&mut self, settings: &Settings) -> [f64; 2] {
        let step = &mut self.step.host_mut::<i64>()[0];
        *step = step.saturating_add(1);
        settings.betas.map(|beta| 1.0 - beta.powf(*step as f64))
    }
}

pub(crate) fn update(settings: &Settings, slots: &mut [Slot]) -> Result<()> {
    // Narrow weights are set aside while a wide copy is updated.
    let mut narrow = Vec::new();
    for (index, slot) in slots.iter_mut().enumerate() {
        let dtype = slot.mean.dtype();
        slot.gradient = arrange(&cast(&slot.gradient, dtype)?, slot.weight.layout().order())?;
        if slot.weight.dtype() != dtype {
            narrow.push((index, cast(slot.weight, dtype)?));
        }
    }
    narrow.iter_mut().for_each(|(index, weight)| std::mem::swap(slots[*index].weight, weight));
    let outcome = update_wide(settings, slots);
    narrow.iter_mut().for_each(|(index, weight)| std::mem::swap(slots[*index].weight, weight));
    outcome?;
    narrow.iter().try_for_each(|(index, wide)| {
        let weight = &mut *slots[*index].weight;
        assign(weight, &cast(wide, weight.dtype())?)
    })
}

fn update_wide(settings: &Settings, slots: &mut [Slot]) -> Result<()> {
    let mut on_cpu = Vec::new();
    #[cfg(feature = "cuda")]
    let mut on_gpu = Vec::new();
    for slot in slots.iter_mut().filter(|slot| slot.weight.numel() > 0) {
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
