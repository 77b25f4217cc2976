use bytemuck::{Pod, Zeroable};

use super::{Loss, Operands, Target};
use crate::device::cuda::{ByValue, Grid, Module, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::sum_partials;

static MODULE: Module = Module(include_str!("loss.ptx"));

/// The terms that one thread sums.
const TERMS_PER_THREAD: usize = 16;

/// `Operands` of `loss.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelOperands {
    prediction: u64,
    target: u64,
    constant: f32,
    loss: i32,
    terms: i32,
    term_len: i32,
}

fn kernel_operands(loss: Loss, operands: &Operands) -> Result<ByValue<KernelOperands>> {
    let (target, constant) = match operands.target {
        Target::Values(ref values) => (values.address()?, 0.0),
        Target::Constant(value) => (0, value as f32),
    };
    let prediction = operands.prediction.address()?;
    let terms = int(operands.terms)?;
    let term_len = int(operands.term_len)?;
    Ok(ByValue(KernelOperands { prediction, target, constant, loss: loss as i32, terms, term_len }))
}

pub(super) fn forward(loss: Loss, prediction: &Array, target: &Target) -> Result<Array> {
    let operands = Operands::new(loss, prediction, target)?;
    let grid = Grid::threads(operands.terms.div_ceil(TERMS_PER_THREAD).max(1));
    let partial_sums = floats::allocator_on_device_of(prediction)(&[grid.blocks])?;
    // SAFETY: the operands are dense, and there is a partial sum for each block.
    unsafe { MODULE.launch("loss_parts", grid, &[&partial_sums, &kernel_operands(loss, &operands)?])? };
    sum_partials(&partial_sums)
}

pub(super) fn backward(loss: Loss, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
    let operands = Operands::new(loss, prediction, target)?;
    let upstream = floats::dense(upstream, Order::RowMajor)?;
    let gradient = floats::output_on_device_of(prediction, prediction.shape(), operands.order)?;
    // SAFETY: the operands and the gradient are dense in one order.
    unsafe {
        MODULE.launch(
            "loss_backward",
            Grid::threads(operands.terms),
            &[&gradient, &upstream, &kernel_operands(loss, &operands)?],
        )?
    };
    Ok(gradient)
}
