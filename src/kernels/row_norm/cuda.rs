use super::{Gradients, RowNorm};
use crate::device::cuda::{Grid, Module};
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::{floats, reduce};

static MODULE: Module = Module(include_str!("row_norm.ptx"));

pub(super) fn forward(RowNorm { weight, bias, eps }: &RowNorm, x: &Array) -> Result<Array> {
    let [x, weight] = floats::row_major([x, weight])?;
    let bias = bias.as_ref().map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    let y = floats::allocator_on_device_of(&x)(x.shape())?;
    let len = weight.numel();
    let rows = x.numel() / len.max(1);
    // SAFETY: all are row-major.
    unsafe {
        MODULE.launch("row_norm", Grid::warps(rows), &[&y, &x, &weight, &bias.as_ref(), &rows, &len, eps])?
    };
    Ok(y)
}

pub(super) fn backward(
    RowNorm { weight, bias, eps }: &RowNorm,
    x: &Array,
    upstream: &Array,
    needs_bias_gradient: bool,
) -> Result<Gradients> {
    let [x, weight, upstream] = floats::row_major([x, weight, upstream])?;
    let allocate = floats::allocator_on_device_of(&x);
    let len = weight.numel();
    let rows = x.numel() / len.max(1);
    let dx = allocate(x.shape())?;
    let dw_terms = allocate(&[rows, len])?;
    let grid = Grid::warps(rows);
    // SAFETY: all are row-major.
    unsafe {
        MODULE.launch(
            "row_norm_backward",
            grid,
            &[&dx, &dw_terms, &x, &weight, &upstream, &rows, &len, eps, &bias.is_some()],
        )?
    };
    let db = || reduce::sum_partials(&floats::reinterpret(upstream, &[rows, len], Order::RowMajor)?);
    Ok(([dx, reduce::sum_partials(&dw_terms)?], needs_bias_gradient.then(db).transpose()?))
}
