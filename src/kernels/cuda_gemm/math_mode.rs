//! Which arithmetic a GEMM uses, and bringing its operands to the dtype and alignment that the kernels read.

use crate::device::{Array, DType, Dims, Order, Precision};
use crate::error::Result;
use crate::kernels::copy::{cast, contiguous, copy_into, full};

/// All three accumulate in `f32`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::kernels) enum MathMode {
    /// Full `f32` on CUDA cores.
    Simt,
    /// Tensor cores, reading `f32` as TF32.
    Tf32,
    /// Tensor cores, reading bf16.
    Bf16,
}

impl MathMode {
    /// The mode for operands like `x`. `f32` follows the current [`Precision`]. Half-precision dtypes use
    /// tensor cores wherever the card has them, since nothing is lost on the way: TF32 holds every `f16`.
    pub(in crate::kernels) fn of(x: &Array) -> Self {
        match (x.dtype(), Precision::current()) {
            _ if !x.cuda_buffer().gpu().has_tensor_cores => Self::Simt,
            (DType::BF16, _) | (DType::F32, Precision::Bf16) => Self::Bf16,
            (DType::F32, Precision::F32) => Self::Simt,
            _ => Self::Tf32,
        }
    }

    fn dtype(self) -> DType {
        if self == Self::Bf16 { DType::BF16 } else { DType::F32 }
    }

    /// The elements in a chunk: 16 bytes, the unit of every load.
    pub(in crate::kernels) fn chunk_len(self) -> usize {
        16 / self.dtype().size()
    }

    /// `x` in this mode's dtype, with its last axis in whole, aligned chunks and with no negative stride. If
    /// `x` is not like that already, it is copied to row-major order and padded with zeros.
    pub(in crate::kernels) fn prepare(self, x: &Array) -> Result<Array> {
        let x = cast(x, self.dtype())?;
        let layout = x.layout();
        let last = x.shape().len() - 1;
        let in_chunks = |axis: usize| {
            let stride = usize::try_from(layout.strides[axis]);
            layout.shape[axis] == 1 || stride.is_ok_and(|stride| stride.is_multiple_of(self.chunk_len()))
        };
        let aligned = layout.strides[last] == 1
            && layout.offset.is_multiple_of(self.chunk_len())
            && (0..last).all(in_chunks);
        match aligned && layout.shape[last].is_multiple_of(self.chunk_len()) {
            true => Ok(x),
            false => self.copy_padded(&x, &[last]),
        }
    }

    /// `x` in this mode's dtype and row-major, with zeros added to make each of `axes` whole chunks.
    pub(in crate::kernels) fn prepare_dense(self, x: &Array, axes: &[usize]) -> Result<Array> {
        let x = cast(x, self.dtype())?;
        let whole_chunks = axes.iter().all(|&axis| x.shape()[axis].is_multiple_of(self.chunk_len()));
        match whole_chunks && x.layout().offset.is_multiple_of(self.chunk_len()) {
            true => contiguous(&x, Order::RowMajor),
            false => self.copy_padded(&x, axes),
        }
    }

    fn copy_padded(self, x: &Array, axes: &[usize]) -> Result<Array> {
        let pad =
            |shape: Dims, &axis: &usize| shape.with(axis, shape[axis].next_multiple_of(self.chunk_len()));
        let shape = axes.iter().fold(x.layout().shape, pad);
        let mut padded = match *shape == *x.shape() {
            true => Array::empty(&shape, Order::RowMajor, x.options())?,
            false => full(&shape, Order::RowMajor, 0.0, x.options())?,
        };
        let unpadded =
            axes.iter().fold(*padded.layout(), |unpadded, &axis| unpadded.narrow(axis, 0, x.shape()[axis]));
        copy_into(&mut padded, &unpadded, x, Order::RowMajor)?;
        Ok(padded)
    }
}
