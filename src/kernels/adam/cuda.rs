use bytemuck::{Pod, Zeroable};

use super::{Settings, Slot};
use crate::device::cuda::{ByValue, Cost, Grid, Module, int};
use crate::error::Result;

static MODULE: Module = Module(include_str!("adam.ptx"));

// As in `adam.cu`. The table of slots must fit in the 4 KB of a launch's parameters.
const MAX_SLOTS: usize = 64;
const BLOCK_LEN: usize = 8 * Grid::BLOCK;

/// `Slot` of `adam.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelSlot {
    weight: u64,
    exp_avg: u64,
    exp_avg_sq: u64,
    gradient: u64,
    step: u64,
    len: i32,
    first_block: i32,
}

pub(super) fn update(settings: &Settings, slots: &[&mut Slot]) -> Result<()> {
    let Settings { learning_rate, betas: [beta1, beta2], eps, weight_decay, decoupled_decay } = *settings;
    // `Settings` of `adam.cu`.
    let kernel_settings = ByValue(
        [beta1, beta2, 1.0 - beta1, 1.0 - beta2, beta1.ln(), beta2.ln(), eps, weight_decay, decoupled_decay]
            .map(|x| x as f32),
    );
    for slots in slots.chunks(MAX_SLOTS) {
        let mut table = ByValue([KernelSlot::zeroed(); MAX_SLOTS]);
        let mut blocks = 0;
        for (entry, slot) in table.0.iter_mut().zip(slots) {
            let len = slot.weight.numel();
            *entry = KernelSlot {
                weight: slot.weight.address()?,
                exp_avg: slot.exp_avg.address()?,
                exp_avg_sq: slot.exp_avg_sq.address()?,
                gradient: slot.gradient.address()?,
                step: slot.step.address()?,
                len: int(len)?,
                first_block: int(blocks)?,
            };
            blocks += len.div_ceil(BLOCK_LEN);
        }
        // The launch sees only addresses, so it is told the size of the weights, gradients and both moments.
        let floats: usize = slots.iter().map(|slot| 4 * slot.weight.numel()).sum();
        let cost = Cost { bytes: floats * size_of::<f32>(), ..Cost::default() };
        // SAFETY: each slot's arrays are dense in one order, and all but the gradient are writable.
        unsafe {
            MODULE.launch("adam_count", Grid::blocks(1), &[learning_rate, &table, &slots.len()])?;
            MODULE.launch_with_cost(
                "adam_update",
                Grid::blocks(blocks),
                cost,
                &[learning_rate, &table, &slots.len(), &kernel_settings],
            )?;
        }
    }
    Ok(())
}
