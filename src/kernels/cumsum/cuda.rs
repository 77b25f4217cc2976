use crate::device::cuda::{Grid, Module};
use crate::device::{Array, Order};
use crate::error::Result;

static MODULE: Module = Module(include_str!("cumsum.ptx"));

pub(super) fn cumsum(x: &Array) -> Result<Array> {
    let kernel = if x.dtype().is_float() { "cumsum_floats" } else { "cumsum_integers" };
    let sums = Array::empty(x.shape(), Order::RowMajor, x.options())?;
    let [lines, len] = x.dims();
    // SAFETY: both are row-major.
    unsafe { MODULE.launch(kernel, Grid::warps(lines), &[&sums, x, &lines, &len])? };
    Ok(sums)
}
