//! Moving elements without arithmetic: fills, strided copies, casts, transfers and concatenation.
//!
//! Sources may have any dtype and any strides, and results are dense. There is no reference kernel and no
//! backward kernel: the gradient of a copy is another copy.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

pub(super) use cpu::gather;

use crate::device::{Array, DType, Device, Layout, Order, TensorOptions};
use crate::error::Result;

/// A dense array with `value` in every element.
pub(crate) fn full(shape: &[usize], order: Order, value: f64, options: TensorOptions) -> Result<Array> {
    let mut out = Array::empty(shape, order, options)?;
    match options.device {
        Device::Cpu => cpu::fill(&mut out, value),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => {
            let element = full(&[], Order::RowMajor, value, options.dtype.into())?;
            cuda::fill(&mut out, element.host())?
        }
    }
    Ok(out)
}

/// An `i64` scalar, which unlike [`full`]'s does not pass through `f64`.
pub(crate) fn integer(value: i64, device: Device) -> Result<Array> {
    let mut out = Array::empty(&[], Order::RowMajor, (DType::I64, device))?;
    match device {
        Device::Cpu => out.host_mut()[0] = value,
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::fill(&mut out, &value.to_ne_bytes())?,
    }
    Ok(out)
}

/// The integers `0..end`, as `i64`.
pub(crate) fn arange(end: usize, device: Device) -> Result<Array> {
    let mut out = Array::empty(&[end], Order::RowMajor, (DType::I64, device))?;
    match device {
        Device::Cpu => out.host_mut::<i64>().iter_mut().zip(0..).for_each(|(slot, number)| *slot = number),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::arange(&mut out)?,
    }
    Ok(out)
}

/// A dense copy of `x` in `order`, in a buffer of its own.
pub(crate) fn dense_copy(x: &Array, order: Order) -> Result<Array> {
    let mut out = Array::empty(x.shape(), order, x.options())?;
    assign(&mut out, x)?;
    Ok(out)
}

/// Overwrites `out`, which is [writable](Array::is_writable), with `x`, which has its shape, dtype and device.
pub(crate) fn assign(out: &mut Array, x: &Array) -> Result<()> {
    let whole = *out.layout();
    copy_into(out, &whole, x, whole.order())
}

/// `x` dense in `order`; a copy only if it is not that already.
pub(crate) fn contiguous(x: &Array, order: Order) -> Result<Array> {
    if x.layout().is_dense(order) { Ok(x.clone()) } else { dense_copy(x, order) }
}

/// `x` in another dtype, with its axes in the same order in memory.
pub(crate) fn cast(x: &Array, dtype: DType) -> Result<Array> {
    if x.dtype() == dtype {
        return Ok(x.clone());
    }
    let order = x.layout().order();
    let mut out = Array::empty(x.shape(), order, (dtype, x.device()))?;
    match x.device() {
        Device::Cpu => cpu::convert(&mut out, &contiguous(x, order)?),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::convert(&mut out, &contiguous(x, order)?)?,
    }
    Ok(out)
}

/// [`cast`] for each result of a kernel.
pub(super) fn cast_all<const N: usize>(mut arrays: [Array; N], dtype: DType) -> Result<[Array; N]> {
    for array in &mut arrays {
        *array = cast(array, dtype)?;
    }
    Ok(arrays)
}

/// `x` on `device`, with its axes in the same order in memory.
pub(crate) fn transfer(x: &Array, device: Device) -> Result<Array> {
    if x.device() == device {
        return Ok(x.clone());
    }
    let order = x.layout().order();
    let x = contiguous(x, order)?;
    let mut out = Array::empty(x.shape(), order, (x.dtype(), device))?;
    match (x.device(), device) {
        (Device::Cpu, Device::Cpu) => assign(&mut out, &x)?,
        #[cfg(feature = "cuda")]
        (Device::Cpu, Device::Cuda(_)) => crate::device::cuda::upload(&mut out, x.host())?,
        #[cfg(feature = "cuda")]
        (Device::Cuda(_), Device::Cpu) => crate::device::cuda::download(out.host_mut(), &x)?,
        #[cfg(feature = "cuda")]
        (Device::Cuda(_), Device::Cuda(_)) => {
            crate::device::cuda::upload(&mut out, transfer(&x, Device::Cpu)?.host())?
        }
    }
    Ok(out)
}

/// Concatenates `parts` along `axis` into an array of `shape`. It takes the memory order of the largest part
/// that is not broadcast.
pub(crate) fn concatenate(parts: &[&Array], axis: usize, shape: &[usize]) -> Result<Array> {
    let unbroadcast_layouts = parts.iter().map(|part| part.layout()).filter(|layout| !layout.is_broadcast());
    let order =
        unbroadcast_layouts.max_by_key(|layout| layout.numel()).map_or(Order::RowMajor, Layout::order);
    let mut out = Array::empty(shape, order, parts[0].options())?;
    let mut start = 0;
    for part in parts {
        let destination = out.layout().narrow(axis, start, part.shape()[axis]);
        copy_into(&mut out, &destination, part, order)?;
        start += part.shape()[axis];
    }
    Ok(out)
}

/// Copies `x` into `destination`, which is the layout of `out` or of a slice of it. `out` is dense in
/// `order`.
pub(super) fn copy_into(out: &mut Array, destination: &Layout, x: &Array, order: Order) -> Result<()> {
    match x.device() {
        Device::Cpu => cpu::copy_into(out, destination, x, order),
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::copy_into(out, destination, x, order)?,
    }
    Ok(())
}
