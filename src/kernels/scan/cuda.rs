use bytemuck::{Pod, Zeroable};

use super::Operands;
use crate::device::Array;
use crate::device::cuda::{Grid, Module, Plain, int};
use crate::error::Result;
use crate::kernels::floats;
use crate::kernels::reduce::sum_parts;

static MODULE: Module = Module(include_str!("scan.ptx"));

// As in the kernels.
const SLAB: usize = 64;
const CHUNK: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scan {
    operands: [u64; 7],
    batch_time_channels_states: [i32; 4],
}

fn addresses(arrays: &[Array; 7]) -> Result<[u64; 7]> {
    let mut addresses = [0; 7];
    for (address, array) in addresses.iter_mut().zip(arrays) {
        *address = array.address()?;
    }
    Ok(addresses)
}

fn for_kernel(operands: &[Array; 7]) -> Result<(Grid, Plain<Scan>)> {
    let [batch, time, channels] = operands[0].dims();
    let [_, states] = operands[2].dims();
    let sizes = [int(batch)?, int(time)?, int(channels)?, int(states)?];
    let scan = Scan { operands: addresses(operands)?, batch_time_channels_states: sizes };
    Ok((Grid::blocks(batch * channels.div_ceil(SLAB)), Plain(scan)))
}

pub(super) fn forward(operands: Operands) -> Result<[Array; 2]> {
    let operands = floats::row_major(operands)?;
    let [u, .., initial] = &operands;
    let (grid, scan) = for_kernel(&operands)?;
    let new = floats::outputs_beside(u);
    let y = new(u.shape())?;
    let last = new(initial.shape())?;
    // SAFETY: all are row-major, with the shapes that the kernel indexes.
    unsafe { MODULE.launch("selective_scan", grid, &[&y, &last, &scan])? };
    Ok([y, last])
}

pub(super) fn backward(operands: Operands, upstream: [&Array; 2]) -> Result<[Array; 7]> {
    let operands = floats::row_major(operands)?;
    let [dy, d_last] = floats::row_major(upstream)?;
    let [u, .., initial] = &operands;
    let (grid, scan) = for_kernel(&operands)?;
    let [batch, time, channels] = u.dims();
    let states = initial.shape()[2];
    let new = floats::outputs_beside(u);
    let by_slab = [channels.div_ceil(SLAB), batch, time, states];
    let chunk_starts = new(&[batch, time.div_ceil(CHUNK), channels, states])?;
    let sequences = u.shape();
    let state = initial.shape();
    let gradients = [
        new(sequences)?,
        new(sequences)?,
        new(state)?,
        new(&by_slab)?,
        new(&by_slab)?,
        new(&[batch, channels])?,
        new(state)?,
    ];
    let out = Plain(addresses(&gradients)?);
    // SAFETY: all are row-major, with the shapes that the kernel indexes.
    unsafe { MODULE.launch("selective_scan_backward", grid, &[&chunk_starts, &dy, &d_last, &scan, &out])? };
    let [du, d_delta, da, db, dc, dd, d_initial] = gradients;
    Ok([du, d_delta, sum_parts(&da)?, sum_parts(&db)?, sum_parts(&dc)?, sum_parts(&dd)?, d_initial])
}
