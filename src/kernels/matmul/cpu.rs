use super::broadcast_batch;
use crate::device::{Array, DType, Device, Order, Walk};
use crate::error::{Error, Result};
use crate::kernels::copy::cast;
use crate::kernels::elementwise::{Binary, binary};
use crate::kernels::floats;
use crate::kernels::gemm::{Band, Factor, Instance, Plan, Product, Repeat, Row, Run};

/// A transposed product is written one element at a time, which only a long sum makes up for.
const SHALLOWEST_TURNED: usize = 256;

pub(super) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let (a, b) =
        (broadcast_batch(&cast(a, DType::F32)?, shape), broadcast_batch(&cast(b, DType::F32)?, shape));
    let batch_axes: Vec<usize> = (0..shape.len() - 2).collect();
    let (down, across) = (shape.len() - 2, shape.len() - 1);
    let (m, n, depth) = (shape[down], shape[across], a.shape()[across]);
    // A linear layer's weight lies by columns. If it is the larger factor, make the transposed product, which
    // reads it in place and packs the other.
    let turned = b.layout().strides[down] == 1 && m < n && depth >= SHALLOWEST_TURNED;
    let transposed = |x: &Array| x.view(x.layout().permute(&[&batch_axes[..], &[across, down]].concat()));
    let (a, b, [row_stride, c_column_stride]) =
        if turned { (transposed(&b), transposed(&a), [1, n]) } else { (a, b, [n, 1]) };
    let (a_strides, b_strides) = (a.layout().strides, b.layout().strides);

    let batches = [&a, &b].map(|x| x.layout().permute(&batch_axes));
    let walk = Walk::new(batches.each_ref(), Order::RowMajor);
    let (count, mut instances) = (batches[0].numel(), Vec::new());
    let refused = |_| Error::out_of_memory(Device::Cpu, count * size_of::<Instance>());
    instances.try_reserve_exact(count).map_err(refused)?;
    walk.for_each_run(0..count, |starts, len| {
        for index in 0..len as isize {
            let [a, b] = [0, 1].map(|operand| starts[operand] as isize + index * walk.steps()[operand]);
            instances.push(Instance { a, b, c: instances.len() * m * n });
        }
    });
    let product = Product {
        bands: vec![Band { rows: vec![Row::default()], runs: vec![Run { a: 0, b: 0, len: depth }] }],
        repeat: Repeat { count: a.shape()[down], stride: Row { a: a_strides[down], c: row_stride } },
        a_step: a_strides[across],
        b: Factor::matrix([depth, b.shape()[across]], [b_strides[down], b_strides[across]]),
        c_column_stride,
        instances,
    };
    // SAFETY: C is dense and row-major, one matrix after the other.
    let plan = unsafe { Plan::new(product) };
    let run = |bias| plan.run([a.host_buffer(), b.host_buffer()], bias, shape, Order::RowMajor);
    match &bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()? {
        // A plan's bias goes along its own columns.
        Some(bias) if turned => binary(Binary::Add, &run(None)?, bias, shape),
        bias => run(bias.as_ref().map(Array::floats)),
    }
}
