use super::{Distribution, Dropout};
use crate::device::cuda::{ByValue, Grid, Module};
use crate::device::{Array, Device, Order, PhiloxState};
use crate::error::Result;
use crate::kernels::floats;

static MODULE: Module = Module(include_str!("random.ptx"));

/// Stores the first draw of a CUDA graph's replay in `seed`, the two `i64` that its kernels read.
pub(crate) fn write_seed(seed: &mut Array, first: PhiloxState) -> Result<()> {
    assert_eq!(seed.numel() * seed.dtype().size(), 16);
    // SAFETY: `seed` has room for both words.
    unsafe {
        MODULE.launch("write_seed", Grid::blocks(1), &[seed, &ByValue(first.key), &ByValue(first.number)])
    }
}

pub(super) fn sample(
    shape: &[usize],
    distribution: Distribution,
    bits: u32,
    draw: PhiloxState,
    device: Device,
) -> Result<Array> {
    let out = Array::empty(shape, Order::RowMajor, device)?;
    let is_normal = matches!(distribution, Distribution::Normal);
    let grid = Grid::threads(out.numel().div_ceil(4));
    // SAFETY: `out` is dense.
    unsafe { MODULE.launch("sample", grid, &[&out, &out.numel(), &draw, &is_normal, &ByValue(bits)])? };
    Ok(out)
}

pub(super) fn integers(out: &mut Array, low: i64, choices: u64, draw: PhiloxState) -> Result<()> {
    let count = out.numel();
    let grid = Grid::threads(count.div_ceil(2));
    // SAFETY: `out` is dense.
    unsafe { MODULE.launch("integers", grid, &[out, &count, &draw, &ByValue(low), &ByValue(choices)]) }
}

pub(super) fn dropout(dropout: Dropout, x: &Array, order: Order) -> Result<Array> {
    let x = floats::dense(x, order)?;
    let threshold = ByValue(dropout.threshold());
    let y = floats::output_on_device_of(&x, x.shape(), order)?;
    let grid = Grid::threads(x.numel().div_ceil(4));
    // SAFETY: both are dense in one order, and aligned.
    unsafe {
        MODULE.launch("dropout", grid, &[&y, &x, &x.numel(), &dropout.draw, &threshold, &dropout.scale()])?
    };
    Ok(y)
}
