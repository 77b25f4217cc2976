use bytemuck::{Pod, Zeroable};

use super::Operands;
use crate::device::Array;
use crate::device::cuda::{ByValue, Grid, Module, int};
use crate::error::Result;
use crate::kernels::floats;

static MODULE: Module = Module(include_str!("scan.ptx"));

// As in `scan.cu`.
const CHANNEL_BLOCK: usize = 64;
const CHUNK_STEPS: usize = 16;

/// `Scan` of `scan.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scan {
    operands: [u64; 7],
    batch: i32,
    time: i32,
    channels: i32,
    states: i32,
}

fn addresses(arrays: &[Array; 7]) -> Result<[u64; 7]> {
    let mut addresses = [0; 7];
    for (address, array) in addresses.iter_mut().zip(arrays) {
        *address = array.address()?;
    }
    Ok(addresses)
}

fn kernel_arguments(operands: &[Array; 7]) -> Result<(Grid, ByValue<Scan>)> {
    let [batch, time, channels] = operands[0].dims();
    let [_, states] = operands[2].dims();
    let scan = Scan {
        batch: int(batch)?,
        time: int(time)?,
        channels: int(channels)?,
        states: int(states)?,
        operands: addresses(operands)?,
    };
    Ok((Grid::blocks(batch * channels.div_ceil(CHANNEL_BLOCK)), ByValue(scan)))
}

pub(super) fn forward(operands: Operands) -> Result<[Array; 2]> {
    let operands = floats::row_major(operands)?;
    let [u, .., initial] = &operands;
    let (grid, scan) = kernel_arguments(&operands)?;
    let allocate = floats::allocator_on_device_of(u);
    let y = allocate(u.shape())?;
    let last = allocate(initial.shape())?;
    // SAFETY: all are row-major, with the shapes that the kernel indexes.
    unsafe { MODULE.launch("selective_scan", grid, &[&y, &last, &scan])? };
    Ok([y, last])
}

pub(super) fn backward(operands: Operands, upstream: [&Array; 2]) -> Result<[Array; 7]> {
    let operands = floats::row_major(operands)?;
    let [dy, d_last] = floats::row_major(upstream)?;
    let [u, .., initial] = &operands;
    let (grid, scan) = kernel_arguments(&operands)?;
    let [batch, time, channels] = u.dims();
    let states = initial.shape()[2];
    let allocate = floats::allocator_on_device_of(u);
    let partial_sums_shape = [channels.div_ceil(CHANNEL_BLOCK), batch, time, states];
    let checkpoints = allocate(&[batch, time.div_ceil(CHUNK_STEPS), channels, states])?;
    let sequence_shape = u.shape();
    let state_shape = initial.shape();
    // In the order of the operands. Those of `a`, `b`, `c` and `d` are partial sums.
    let gradients = [
        allocate(sequence_shape)?,
        allocate(sequence_shape)?,
        allocate(state_shape)?,
        allocate(&partial_sums_shape)?,
        allocate(&partial_sums_shape)?,
        allocate(&[batch, channels])?,
        allocate(state_shape)?,
    ];
    let out = ByValue(addresses(&gradients)?);
    // SAFETY: all are row-major, with the shapes that the kernel indexes.
    unsafe { MODULE.launch("selective_scan_backward", grid, &[&checkpoints, &dy, &d_last, &scan, &out])? };
    super::sum_partial_gradients(gradients)
}
