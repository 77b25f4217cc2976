use super::{Kind, Mask};
use crate::device::Array;
use crate::device::cuda::{Grid, Module};
use crate::error::Result;
use crate::kernels::floats;

static MODULE: Module = Module(include_str!("softmax.ptx"));

pub(super) fn forward(kind: Kind, x: &Array, Mask { first, period, len }: Mask) -> Result<Array> {
    let y = floats::allocator_on_device_of(x)(x.shape())?;
    let lines = x.numel() / len.max(1);
    let is_log = kind == Kind::Log;
    let may_be_fully_masked = matches!(kind, Kind::Attention { .. });
    // SAFETY: both are row-major.
    unsafe {
        MODULE.launch(
            "softmax",
            Grid::warps(lines),
            &[&y, x, &lines, &len, &first, &period, &is_log, &may_be_fully_masked],
        )?
    };
    Ok(y)
}

pub(super) fn backward(is_log: bool, y: &Array, upstream: &Array) -> Result<Array> {
    let dx = floats::allocator_on_device_of(y)(y.shape())?;
    let [_, len] = y.dims();
    let lines = y.numel() / len.max(1);
    // SAFETY: all are row-major.
    unsafe {
        MODULE.launch("softmax_backward", Grid::warps(lines), &[&dx, y, upstream, &lines, &len, &is_log])?
    };
    Ok(dx)
}
