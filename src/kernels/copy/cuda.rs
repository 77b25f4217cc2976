use crate::device::cuda::{ByValue, Grid, Module};
use crate::device::{Array, DType, Layout, Order};
use crate::error::Result;
use crate::kernels::strided::Strided;

static MODULE: Module = Module(include_str!("copy.ptx"));

/// `element` holds the bytes of one element.
pub(super) fn fill(out: &mut Array, element: &[u8]) -> Result<()> {
    let mut bits = [0; 8];
    let count = out.numel();
    bits[..element.len()].copy_from_slice(element);
    let bits = ByValue(u64::from_le_bytes(bits));
    // SAFETY: `out` is dense.
    unsafe { MODULE.launch("fill", Grid::threads(count), &[out, &bits, &element.len(), &count]) }
}

pub(super) fn arange(out: &mut Array) -> Result<()> {
    let count = out.numel();
    // SAFETY: `out` is dense, and holds `i64`.
    unsafe { MODULE.launch("arange", Grid::threads(count), &[out, &count]) }
}

/// Both arrays are dense in the same order.
pub(super) fn convert(out: &mut Array, x: &Array) -> Result<()> {
    let count = x.numel();
    let to = out.dtype();
    let from = x.dtype();
    if (to, from) == (DType::BF16, DType::F32)
        && count.is_multiple_of(4)
        && x.layout().offset.is_multiple_of(4)
    {
        // SAFETY: both are dense, and aligned to four elements.
        return unsafe { MODULE.launch("cast_to_bf16_4", Grid::threads(count / 4), &[out, x, &(count / 4)]) };
    }
    // SAFETY: both are dense, and the kernel numbers the dtypes as `DType` does.
    unsafe {
        MODULE.launch("cast", Grid::threads(count), &[out, &(to as usize), x, &(from as usize), &count])
    }
}

pub(super) fn copy_into(out: &mut Array, destination: &Layout, x: &Array, order: Order) -> Result<()> {
    let destination = out.view(*destination);
    let element_size = x.dtype().size();
    // A thread moves up to 16 bytes in one access.
    let (views, lanes) = Strided::new([&destination, x], order, 16 / element_size)?;
    // SAFETY: the strides are those of these two views.
    unsafe {
        MODULE.launch(
            "copy",
            views.grid(),
            &[&destination, x, &ByValue(views), &element_size, &(lanes * element_size)],
        )
    }
}
