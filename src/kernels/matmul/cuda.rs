use super::broadcast_batch;
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::copy::duplicate;
use crate::kernels::cuda_gemm::{Form, Phase, Product, Side, Tier};
use crate::kernels::floats;

/// `x` as `[batch, rows, columns]`.
fn matrices(x: &Array, shape: &[usize]) -> Result<Array> {
    let x = broadcast_batch(x, shape);
    let (batch, &[rows, columns]) = x.shape().split_last_chunk().expect("a factor has two axes or more");
    let joined = [batch.iter().product(), rows, columns];
    match x.layout().reshape(&joined) {
        Some(view) => Ok(x.view(view)),
        None => matrices(&duplicate(&x, Order::RowMajor)?, shape),
    }
}

fn lies_by_columns(x: &Array) -> bool {
    x.layout().strides[1] == 1 && x.layout().strides[2] != 1 && x.shape()[1] > 1
}

fn transposed(x: &Array) -> Array {
    x.view(x.layout().permute(&[0, 2, 1]))
}

pub(super) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let (a, b, tier) = (matrices(a, shape)?, matrices(b, shape)?, Tier::of(a));
    let ([batch, m, depth], [_, _, n]) = (a.dims(), b.dims());
    // The form that reads both as they lie. If both are transposed, A is copied.
    let (form, a, b) = match (lies_by_columns(&a), lies_by_columns(&b)) {
        (_, true) => (Form::DataGradient, a, transposed(&b)),
        (true, false) => (Form::WeightGradient, transposed(&a), b),
        (false, false) => (Form::Forward, a, b),
    };
    let (a, b) = (tier.prepare(&a)?, tier.prepare(&b)?);
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    let stride =
        |x: &Array, axis: usize| if x.shape()[axis] > 1 { x.layout().strides[axis] as usize } else { 0 };
    let product = Product {
        form,
        tier,
        multiply_adds: batch * m * n * depth,
        a: &a,
        b: &b,
        bias: bias.as_ref(),
        phases: vec![Phase { sides: [Side::plain(1), Side::plain(a.shape()[1])], b_offset: 0, c_offset: 0 }],
        images: 1,
        reflect: false,
        channels: a.shape()[2],
        columns: n,
        most_rows: m,
        b_lines: depth,
        instances: batch,
        instance_strides: [stride(&a, 0), stride(&b, 0), m * n],
        line_strides: [stride(&a, 1), stride(&b, 1), n],
        b_tap_strides: [0; 2],
        c_strides: [0; 2],
    };
    // SAFETY: the strides are those of the prepared operands, and of a row-major C.
    unsafe { product.run(shape, Order::RowMajor) }
}
