use crate::device::Array;
use crate::device::cuda::{Grid, Module};
use crate::error::Result;
use crate::kernels::{floats, reduce};

static MODULE: Module = Module(include_str!("rms_norm.ptx"));

pub(super) fn forward(x: &Array, weight: &Array, eps: f64) -> Result<Array> {
    let [x, weight] = floats::row_major([x, weight])?;
    let (y, len) = (floats::outputs_beside(&x)(x.shape())?, weight.numel());
    let rows = x.numel() / len.max(1);
    // SAFETY: all are row-major.
    unsafe { MODULE.launch("rms_norm", Grid::threads(32 * rows), &[&y, &x, &weight, &rows, &len, &eps])? };
    Ok(y)
}

pub(super) fn backward(x: &Array, weight: &Array, eps: f64, upstream: &Array) -> Result<[Array; 2]> {
    let [x, weight, upstream] = floats::row_major([x, weight, upstream])?;
    let (new, len) = (floats::outputs_beside(&x), weight.numel());
    let rows = x.numel() / len.max(1);
    let (dx, terms, grid) = (new(x.shape())?, new(&[rows, len])?, Grid::threads(32 * rows));
    // SAFETY: all are row-major.
    unsafe {
        MODULE.launch("rms_norm_backward", grid, &[&dx, &terms, &x, &weight, &upstream, &rows, &len, &eps])?
    };
    Ok([dx, reduce::sum_parts(&terms)?])
}
