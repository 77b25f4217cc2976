//! Adam's update of many parameters, in place and in one pass.

mod cpu;
mod reference;

use super::Path;
use super::copy::{arrange, cast, make_writable};
use crate::device::Array;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub learning_rate: f64,
    pub betas: [f64; 2],
    pub eps: f64,
    pub weight_decay: f64,
}

/// One parameter with what Adam keeps for it. The moments have the [widened](crate::DType::widened) dtype.
pub(crate) struct Slot<'a> {
    pub weight: &'a mut Array,
    pub gradient: Array,
    pub mean: &'a mut Array,
    pub square: &'a mut Array,
    /// The number of this update, from 1.
    pub step: u64,
}

impl Settings {
    /// What each moment is divided by to make up for having started at 0.
    fn corrections(&self, step: u64) -> [f64; 2] {
        self.betas.map(|beta| 1.0 - beta.powf(step as f64))
    }
}

pub(crate) fn update(settings: &Settings, slots: &mut [Slot]) -> Result<()> {
    let dtypes: Vec<_> = slots.iter().map(|slot| slot.weight.dtype()).collect();
    let mut on_cpu = Vec::new();
    for slot in slots.iter_mut().filter(|slot| slot.weight.numel() > 0) {
        let (order, dtype) = (slot.weight.layout().order(), slot.weight.dtype().widened());
        slot.gradient = arrange(&cast(&slot.gradient, dtype)?, order)?;
        for array in [&mut *slot.weight, &mut *slot.mean, &mut *slot.square] {
            *array = cast(array, dtype)?;
            make_writable(array, order)?;
        }
        match Path::of(&[slot.weight]) {
            Path::Reference => reference::update(settings, slot),
            Path::Cpu => on_cpu.push(slot),
        }
    }
    cpu::update(settings, on_cpu);
    for (slot, dtype) in slots.iter_mut().zip(dtypes) {
        *slot.weight = cast(slot.weight, dtype)?;
    }
    Ok(())
}
