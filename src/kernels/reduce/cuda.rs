use crate::device::cuda::{Divisor, Grid, Module};
use crate::device::{Array, Order};
use crate::error::Result;

static MODULE: Module = Module(include_str!("reduce.ptx"));

/// The most values that one thread adds.
const FAN_IN: usize = 64;

/// Sums dense `f32` or `i64` of shape `[outer, len, inner]` to `[outer, inner]`.
pub(in crate::kernels) fn sum_rows(mut x: Array, mut len: usize, inner: usize) -> Result<Array> {
    let kernel = if x.dtype().is_float() { "sum_floats" } else { "sum_integers" };
    let outer = x.numel() / (len * inner).max(1);
    while len > 1 {
        let parts = len.div_ceil(FAN_IN);
        let out = Array::empty(&[outer, parts, inner], Order::RowMajor, x.options())?;
        let stride = Divisor::new(parts * inner)?;
        // SAFETY: both are dense, in the shapes described.
        unsafe {
            MODULE.launch(
                kernel,
                Grid::threads(out.numel()),
                &[&out, &x, &out.numel(), &(len * inner), &stride],
            )?
        };
        x = out;
        len = parts;
    }
    Ok(x)
}
