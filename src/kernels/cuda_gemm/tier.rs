//! Which arithmetic a product uses, and getting its operands into the form that the kernels read.

use crate::device::{Array, DType, Dims, Order, Precision};
use crate::error::Result;
use crate::kernels::copy::{arrange, cast, full, write_part};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::kernels) enum Tier {
    Plain,
    Tf32,
    Bf16,
}

impl Tier {
    /// Narrow dtypes go to the tensor cores whatever the precision, since nothing is lost on the way:
    /// TF32 holds every `f16`.
    pub(in crate::kernels) fn of(x: &Array) -> Self {
        match (x.dtype(), Precision::current()) {
            _ if !x.cuda_buffer().gpu().has_tensor_cores => Self::Plain,
            (DType::BF16, _) | (DType::F32, Precision::Bf16) => Self::Bf16,
            (DType::F32, Precision::F32) => Self::Plain,
            _ => Self::Tf32,
        }
    }

    fn dtype(self) -> DType {
        if self == Self::Bf16 { DType::BF16 } else { DType::F32 }
    }

    /// The elements in 16 bytes, the unit of every read.
    pub(in crate::kernels) fn chunk(self) -> usize {
        16 / self.dtype().size()
    }

    /// `x` in this tier's dtype with its last axis in whole, aligned chunks and no stride negative: as it is if
    /// it can be, else row-major with zeros added.
    pub(in crate::kernels) fn prepare(self, x: &Array) -> Result<Array> {
        let x = cast(x, self.dtype())?;
        let (layout, last) = (x.layout(), x.shape().len() - 1);
        let in_chunks = |axis: usize| {
            let stride = usize::try_from(layout.strides[axis]);
            layout.shape[axis] == 1 || stride.is_ok_and(|stride| stride.is_multiple_of(self.chunk()))
        };
        let aligned = layout.strides[last] == 1
            && layout.offset.is_multiple_of(self.chunk())
            && (0..last).all(in_chunks);
        match aligned && layout.shape[last].is_multiple_of(self.chunk()) {
            true => Ok(x),
            false => self.copy_padded(&x, &[last]),
        }
    }

    /// `x` in this tier's dtype and row-major, with zeros added to make each of `axes` whole chunks.
    pub(in crate::kernels) fn prepare_dense(self, x: &Array, axes: &[usize]) -> Result<Array> {
        let x = cast(x, self.dtype())?;
        match axes.iter().all(|&axis| x.shape()[axis].is_multiple_of(self.chunk()))
            && x.layout().offset.is_multiple_of(self.chunk())
        {
            true => arrange(&x, Order::RowMajor),
            false => self.copy_padded(&x, axes),
        }
    }

    fn copy_padded(self, x: &Array, axes: &[usize]) -> Result<Array> {
        let pad = |shape: Dims, &axis: &usize| shape.with(axis, shape[axis].next_multiple_of(self.chunk()));
        let shape = axes.iter().fold(x.layout().shape, pad);
        let mut padded = match *shape == *x.shape() {
            true => Array::empty(&shape, Order::RowMajor, x.options())?,
            false => full(&shape, Order::RowMajor, 0.0, x.options())?,
        };
        let place = axes.iter().fold(*padded.layout(), |place, &axis| place.narrow(axis, 0, x.shape()[axis]));
        write_part(&mut padded, &place, x, Order::RowMajor)?;
        Ok(padded)
    }
}
