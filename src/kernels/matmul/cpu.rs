//! A matmul as the simplest [`Problem`] of the CPU's GEMM: one row, repeated M times, with one segment of K.

use super::broadcast_batch;
use crate::device::{Array, DType, Device, Order, StridedIter};
use crate::error::{Error, Result};
use crate::kernels::copy::cast;
use crate::kernels::elementwise::{Binary, binary};
use crate::kernels::floats;
use crate::kernels::gemm::{BatchOffsets, Gemm, KSegment, LayoutB, Problem, RowGroup, RowOffsets, RowRepeat};

/// The least K for computing `Cᵀ = Bᵀ · Aᵀ`. That stores C one element at a time, which only a long sum makes
/// up for.
const MIN_K_TO_SWAP: usize = 256;

pub(super) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let a = broadcast_batch(&cast(a, DType::F32)?, shape);
    let b = broadcast_batch(&cast(b, DType::F32)?, shape);
    let row_axis = shape.len() - 2;
    let column_axis = shape.len() - 1;
    let batch_axes: Vec<usize> = (0..row_axis).collect();
    let m = shape[row_axis];
    let n = shape[column_axis];
    let k = a.shape()[column_axis];

    // A linear layer's weight is a column-major B, which packing has to transpose. If it is the larger
    // operand, compute `Cᵀ = Bᵀ · Aᵀ`, which reads the weight in place and packs the other.
    let swapped = b.layout().strides[row_axis] == 1 && m < n && k >= MIN_K_TO_SWAP;
    let transposed =
        |x: &Array| x.view(x.layout().permute(&[&batch_axes[..], &[column_axis, row_axis]].concat()));
    let (a, b) = if swapped { (transposed(&b), transposed(&a)) } else { (a, b) };
    let [c_row_stride, c_column_stride] = if swapped { [1, n] } else { [n, 1] };
    let a_strides = a.layout().strides;
    let b_strides = b.layout().strides;

    let first_row =
        RowGroup { rows: vec![RowOffsets::default()], segments: vec![KSegment { a: 0, k: 0, len: k }] };
    let row_stride = RowOffsets { a: a_strides[row_axis], c: c_row_stride };
    let problem = Problem {
        row_groups: vec![first_row],
        repeat: RowRepeat { count: a.shape()[row_axis], stride: row_stride },
        a_k_stride: a_strides[column_axis],
        b: LayoutB::matrix([k, b.shape()[column_axis]], [b_strides[row_axis], b_strides[column_axis]]),
        c_column_stride,
        batch: batch_offsets([&a, &b], &batch_axes, m * n)?,
    };
    // SAFETY: C is dense and row-major, one matrix after the other.
    let gemm = unsafe { Gemm::new(problem) };
    let run = |bias| gemm.run([a.host_buffer(), b.host_buffer()], bias, shape, Order::RowMajor);
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    match &bias {
        // The GEMM adds a bias along its own columns, which are the rows of the result here.
        Some(bias) if swapped => binary(Binary::Add, &run(None)?, bias, shape),
        bias => run(bias.as_ref().map(Array::floats)),
    }
}

/// Where each matrix of the batch starts in A, in B, and in a C whose matrices have `c_len` elements.
fn batch_offsets(operands: [&Array; 2], batch_axes: &[usize], c_len: usize) -> Result<Vec<BatchOffsets>> {
    let layouts = operands.map(|x| x.layout().permute(batch_axes));
    let iter = StridedIter::new(layouts.each_ref(), Order::RowMajor);
    let count = layouts[0].numel();
    let mut offsets = Vec::new();
    let out_of_memory = |_| Error::out_of_memory(Device::Cpu, count * size_of::<BatchOffsets>());
    offsets.try_reserve_exact(count).map_err(out_of_memory)?;
    iter.for_each_run(0..count, |starts, len| {
        for index in 0..len as isize {
            let [a, b] =
                [0, 1].map(|operand| starts[operand] as isize + index * iter.inner_strides()[operand]);
            offsets.push(BatchOffsets { a, b, c: offsets.len() * c_len });
        }
    });
    Ok(offsets)
}
