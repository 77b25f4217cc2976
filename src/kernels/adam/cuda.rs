use bytemuck::{Pod, Zeroable};

use super::{Settings, Slot};
use crate::device::cuda::{Cost, Grid, Module, Plain, int};
use crate::error::Result;

static MODULE: Module = Module(include_str!("adam.ptx"));

// As in the kernels. A table must fit the 4 KB of a launch's parameters.
const MAX_SLOTS: usize = 64;
const BLOCK_LEN: usize = 8 * Grid::BLOCK;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelSlot {
    weight_mean_square_gradient_step: [u64; 5],
    len: i32,
    first_block: i32,
}

pub(super) fn update(settings: &Settings, slots: &[&mut Slot]) -> Result<()> {
    let Settings { learning_rate, betas: [first, second], eps, weight_decay, decoupled_decay } = *settings;
    let numbers = Plain(
        [
            first,
            second,
            1.0 - first,
            1.0 - second,
            first.ln(),
            second.ln(),
            eps,
            weight_decay,
            decoupled_decay,
        ]
        .map(|x| x as f32),
    );
    for slots in slots.chunks(MAX_SLOTS) {
        let mut table = Plain([KernelSlot::zeroed(); MAX_SLOTS]);
        let mut blocks = 0;
        for (entry, slot) in table.0.iter_mut().zip(slots) {
            let addresses = [
                slot.weight.address()?,
                slot.mean.address()?,
                slot.square.address()?,
                slot.gradient.address()?,
                slot.step.address()?,
            ];
            let len = slot.weight.numel();
            *entry = KernelSlot {
                weight_mean_square_gradient_step: addresses,
                len: int(len)?,
                first_block: int(blocks)?,
            };
            blocks += len.div_ceil(BLOCK_LEN);
        }
        // The weight, its gradient and both moments are behind the table's addresses.
        let floats: usize = slots.iter().map(|slot| 4 * slot.weight.numel()).sum();
        let cost = Cost { bytes: floats * size_of::<f32>(), ..Cost::default() };
        // SAFETY: each slot's arrays are dense in one order, and all but the gradient are writable.
        unsafe {
            MODULE.launch("adam_count", Grid::blocks(1), &[learning_rate, &table, &slots.len()])?;
            MODULE.launch_with_cost(
                "adam_update",
                Grid::blocks(blocks),
                cost,
                &[learning_rate, &table, &slots.len(), &numbers],
            )?;
        }
    }
    Ok(())
}
