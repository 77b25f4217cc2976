use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::sum_parts;
use crate::kernels::{floats, rows_per_task};

/// The most vectors that are added one after the other in `f32`.
const CHAIN: usize = 64;

#[inline(always)]
fn inverse_magnitude<S: Simd>(simd: S, x: &[f32], eps: f32) -> f32 {
    let mut total = 0.0;
    for chain in x.chunks(CHAIN * lanes(simd)) {
        let mut squares = splat(simd, 0.0);
        for at in vector_starts(simd, chain.len()) {
            squares = load(simd, chain, at).mul_add(load(simd, chain, at), squares);
        }
        total += f64::from(squares.reduce_sum());
    }
    1.0 / (total as f32 / x.len() as f32 + eps).sqrt()
}

pub(super) fn forward(x: &Array, weight: &Array, eps: f32) -> Result<Array> {
    let (x, weight) = (floats::dense(x, Order::RowMajor)?, floats::dense(weight, Order::RowMajor)?);
    let mut y = floats::output(x.shape(), Order::RowMajor)?;
    let (x, weight, len) = (x.floats(), weight.floats(), weight.numel());
    threads::for_each_chunk(y.floats_mut(), len * rows_per_task(len), |start, y| {
        vectorized!(|simd| for (y, x) in y.chunks_mut(len).zip(x[start..].chunks(len)) {
            let inverse = inverse_magnitude(simd, x, eps);
            for at in vector_starts(simd, len) {
                store(simd, y, at, load(simd, x, at) * inverse * load(simd, weight, at));
            }
        });
    });
    Ok(y)
}

pub(super) fn backward(x: &Array, weight: &Array, eps: f32, upstream: &Array) -> Result<[Array; 2]> {
    let [x, weight, upstream] = floats::row_major([x, weight, upstream])?;
    let len = weight.numel();
    let task_len = len * rows_per_task(len).clamp(16, 256);
    let tasks = x.numel().div_ceil(task_len);
    let (mut dx, mut dw) =
        (floats::output(x.shape(), Order::RowMajor)?, floats::output(&[tasks, len], Order::RowMajor)?);
    let (x, weight, upstream) = (x.floats(), weight.floats(), upstream.floats());
    let work = dx.floats_mut().chunks_mut(task_len).zip(dw.floats_mut().chunks_mut(len));
    threads::for_each(work.enumerate(), |(task, (dx, dw))| {
        dw.fill(0.0);
        let rows = x[task * task_len..].chunks(len).zip(upstream[task * task_len..].chunks(len));
        vectorized!(|simd| for (dx, (x, upstream)) in dx.chunks_mut(len).zip(rows) {
            let (inverse, mut along_x) = (inverse_magnitude(simd, x, eps), splat(simd, 0.0));
            for at in vector_starts(simd, len) {
                let product = load(simd, upstream, at) * (load(simd, x, at) * inverse);
                along_x = product.mul_add(load(simd, weight, at), along_x);
                store(simd, dw, at, load(simd, dw, at) + product);
            }
            let tilt = along_x.reduce_sum() / len as f32 * inverse;
            for at in vector_starts(simd, len) {
                let direct = load(simd, upstream, at) * load(simd, weight, at);
                store(simd, dx, at, load(simd, x, at).mul_add(-tilt, direct) * inverse);
            }
        });
    });
    Ok([dx, sum_parts(&dw)?])
}
