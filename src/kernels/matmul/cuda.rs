//! A matmul as a [`Problem`] of the GPU's implicit GEMM: A is an image of one row, with a pixel for each of
//! its lines, under a filter of one tap.

use super::broadcast_batch;
use crate::device::{Array, Order};
use crate::error::Result;
use crate::kernels::copy::dense_copy;
use crate::kernels::cuda_gemm::{MathMode, Operator, PatchAxis, Phase, Problem};
use crate::kernels::floats;

/// `x` as `[batch, rows, columns]`. It is copied only if no single stride describes its batch axes.
fn matrices(x: &Array, shape: &[usize]) -> Result<Array> {
    let x = broadcast_batch(x, shape);
    let (batch, &[rows, columns]) = x.shape().split_last_chunk().expect("an operand has two axes or more");
    let joined = [batch.iter().product(), rows, columns];
    match x.layout().reshape(&joined) {
        Some(view) => Ok(x.view(view)),
        None => matrices(&dense_copy(&x, Order::RowMajor)?, shape),
    }
}

fn is_column_major(x: &Array) -> bool {
    x.layout().strides[1] == 1 && x.layout().strides[2] != 1 && x.shape()[1] > 1
}

fn transposed(x: &Array) -> Array {
    x.view(x.layout().permute(&[0, 2, 1]))
}

pub(super) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let math = MathMode::of(a);
    let a = matrices(a, shape)?;
    let b = matrices(b, shape)?;
    let [batch, m, k] = a.dims();
    let [_, _, n] = b.dims();
    // The operator that reads both as they lie. If both are column-major, `prepare` copies A.
    let (operator, a, b) = match (is_column_major(&a), is_column_major(&b)) {
        (_, true) => (Operator::Dgrad, a, transposed(&b)),
        (true, false) => (Operator::Wgrad, transposed(&a), b),
        (false, false) => (Operator::Fprop, a, b),
    };
    let a = math.prepare(&a)?;
    let b = math.prepare(&b)?;
    let bias = bias.map(|bias| floats::dense(bias, Order::RowMajor)).transpose()?;
    let stride =
        |x: &Array, axis: usize| if x.shape()[axis] > 1 { x.layout().strides[axis] as usize } else { 0 };
    let axes = [PatchAxis::identity(1), PatchAxis::identity(a.shape()[1])];
    let problem = Problem {
        operator,
        math,
        multiply_adds: batch * m * n * k,
        a: &a,
        b: &b,
        bias: bias.as_ref(),
        phases: vec![Phase { axes, b_offset: 0, c_offset: 0 }],
        images: 1,
        reflect: false,
        channels: a.shape()[2],
        columns: n,
        wgrad_rows: m,
        b_rows: k,
        batch,
        batch_strides: [stride(&a, 0), stride(&b, 0), m * n],
        lda: stride(&a, 1),
        ldb: stride(&b, 1),
        ldc: n,
        b_tap_strides: [0; 2],
        c_strides: [0; 2],
    };
    // SAFETY: the strides are those of the prepared operands, and of a row-major C.
    unsafe { problem.run(shape, Order::RowMajor) }
}
