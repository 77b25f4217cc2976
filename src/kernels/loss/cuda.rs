use bytemuck::{Pod, Zeroable};

use super::{Loss, Pair, Target};
use crate::device::cuda::{Grid, Module, Plain, int};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::sum_parts;

static MODULE: Module = Module(include_str!("loss.ptx"));

/// The terms that one thread sums.
const CHAIN: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelPair {
    prediction: u64,
    target: u64,
    constant: f32,
    loss: i32,
    terms: i32,
    term_len: i32,
}

fn for_kernel(loss: Loss, pair: &Pair) -> Result<Plain<KernelPair>> {
    let (target, constant) = match pair.target {
        Target::Values(ref values) => (values.address()?, 0.0),
        Target::Constant(value) => (0, value as f32),
    };
    let prediction = pair.prediction.address()?;
    let terms = int(pair.terms)?;
    let term_len = int(pair.term_len)?;
    Ok(Plain(KernelPair { prediction, target, constant, loss: loss as i32, terms, term_len }))
}

pub(super) fn forward(loss: Loss, prediction: &Array, target: &Target) -> Result<Array> {
    let pair = Pair::new(loss, prediction, target)?;
    let grid = Grid::threads(pair.terms.div_ceil(CHAIN).max(1));
    let parts = floats::outputs_beside(prediction)(&[grid.blocks])?;
    // SAFETY: the pair is dense, and there is a part for each block.
    unsafe { MODULE.launch("loss_parts", grid, &[&parts, &for_kernel(loss, &pair)?])? };
    sum_parts(&parts)
}

pub(super) fn backward(loss: Loss, prediction: &Array, target: &Target, upstream: &Array) -> Result<Array> {
    let pair = Pair::new(loss, prediction, target)?;
    let upstream = floats::dense(upstream, Order::RowMajor)?;
    let gradient = floats::output_beside(prediction, prediction.shape(), pair.order)?;
    // SAFETY: the pair and the gradient are dense in one order.
    unsafe {
        MODULE.launch(
            "loss_backward",
            Grid::threads(pair.terms),
            &[&gradient, &upstream, &for_kernel(loss, &pair)?],
        )?
    };
    Ok(gradient)
}
