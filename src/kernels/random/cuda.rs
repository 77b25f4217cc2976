use super::{Distribution, Dropout};
use crate::device::cuda::{Grid, Module, Plain};
use crate::device::{Array, Device, Draw, Order};
use crate::error::Result;
use crate::kernels::floats;

static MODULE: Module = Module(include_str!("random.ptx"));

/// Stores the first draw of a CUDA graph's replay in `seed`, the two `i64` that its kernels read.
pub(crate) fn write_seed(seed: &mut Array, first: Draw) -> Result<()> {
    assert_eq!(seed.numel() * seed.dtype().size(), 16);
    // SAFETY: `seed` has room for both words.
    unsafe { MODULE.launch("write_seed", Grid::blocks(1), &[seed, &Plain(first.key), &Plain(first.number)]) }
}

pub(super) fn sample(
    shape: &[usize],
    distribution: Distribution,
    bits: u32,
    draw: Draw,
    device: Device,
) -> Result<Array> {
    let out = Array::empty(shape, Order::RowMajor, device)?;
    let is_normal = matches!(distribution, Distribution::Normal);
    let grid = Grid::threads(out.numel().div_ceil(4));
    // SAFETY: `out` is dense.
    unsafe { MODULE.launch("sample", grid, &[&out, &out.numel(), &draw, &is_normal, &Plain(bits)])? };
    Ok(out)
}

pub(super) fn dropout(dropout: Dropout, x: &Array, order: Order) -> Result<Array> {
    let x = floats::dense(x, order)?;
    let threshold = Plain(dropout.threshold());
    let y = floats::output_beside(&x, x.shape(), order)?;
    let grid = Grid::threads(x.numel().div_ceil(4));
    // SAFETY: both are dense in one order, and aligned.
    unsafe {
        MODULE.launch("dropout", grid, &[&y, &x, &x.numel(), &dropout.draw, &threshold, &dropout.scale()])?
    };
    Ok(y)
}
