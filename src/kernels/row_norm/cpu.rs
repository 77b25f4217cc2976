use super::{Gradients, RowNorm};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::reduce::simd::sum_map;
use crate::kernels::reduce::sum_partials;
use crate::kernels::{floats, rows_per_task};

/// Writes the normalised row, before weight and bias, to `out`. Returns its `rstd`, the reciprocal of the
/// standard deviation or of the root mean square.
#[inline(always)]
fn normalize<S: Simd>(simd: S, norm: &RowNorm, out: &mut [f32], x: &[f32]) -> f32 {
    let len = x.len() as f32;
    // The mean is taken of the offsets from the first element, so that a large mean does not cancel a small
    // variance.
    let (origin, mean) = match norm.bias {
        Some(_) => {
            let sum = sum_map(
                simd,
                [x],
                #[inline(always)]
                |[value]| value - x[0],
            );
            (x[0], sum / len)
        }
        None => (0.0, 0.0),
    };
    let squares = sum_map(
        simd,
        [x],
        #[inline(always)]
        |[x]| (x - origin - mean) * (x - origin - mean),
    );
    let rstd = 1.0 / (squares / len + norm.eps as f32).sqrt();
    out.iter_mut().zip(x).for_each(|(out, x)| *out = (x - origin - mean) * rstd);
    rstd
}

pub(super) fn forward(norm: &RowNorm, x: &Array) -> Result<Array> {
    // Without a bias the weight stands in for it, and is not read.
    let [x, weight, bias] = floats::row_major([x, &norm.weight, norm.bias.as_ref().unwrap_or(&norm.weight)])?;
    let mut y = floats::output(x.shape(), Order::RowMajor)?;
    let x = x.floats();
    let weight = weight.floats();
    let bias = bias.floats();
    let len = weight.len();
    threads::for_each_chunk(y.floats_mut(), len * rows_per_task(len), |start, y| {
        vectorized!(|simd| for (y, x) in y.chunks_mut(len).zip(x[start..].chunks(len)) {
            normalize(simd, norm, y, x);
            match norm.bias {
                Some(_) => {
                    y.iter_mut().zip(weight).zip(bias).for_each(|((y, weight), bias)| *y = *y * weight + bias)
                }
                None => y.iter_mut().zip(weight).for_each(|(y, weight)| *y *= weight),
            }
        });
    });
    Ok(y)
}

pub(super) fn backward(
    norm: &RowNorm,
    x: &Array,
    upstream: &Array,
    needs_bias_gradient: bool,
) -> Result<Gradients> {
    let [x, weight, upstream] = floats::row_major([x, &norm.weight, upstream])?;
    let len = weight.numel();
    let task_len = len * rows_per_task(len).clamp(16, 256);
    let tasks = x.numel().div_ceil(task_len);
    // Each task has its own row of partial sums for the weight's and the bias's gradients.
    let parts = || floats::output(&[tasks, len], Order::RowMajor);
    let mut dx = floats::output(x.shape(), Order::RowMajor)?;
    let mut dw = parts()?;
    let mut db = parts()?;
    let x = x.floats();
    let weight = weight.floats();
    let upstream = upstream.floats();
    let sums = dw.floats_mut().chunks_mut(len).zip(db.floats_mut().chunks_mut(len));
    let work = dx.floats_mut().chunks_mut(task_len).zip(sums);
    threads::for_each(work.enumerate(), |(task, (dx, (dw, db)))| {
        dw.fill(0.0);
        db.fill(0.0);
        let rows = x[task * task_len..].chunks(len).zip(upstream[task * task_len..].chunks(len));
        vectorized!(|simd| for (dx, (x, upstream)) in dx.chunks_mut(len).zip(rows) {
            // `dx` holds the normalised row until the last loop overwrites it.
            let rstd = normalize(simd, norm, dx, x);
            // `grad` is `upstream * weight`, the gradient of the normalised row `x_hat`.
            let mean_grad_x_hat = sum_map(
                simd,
                [upstream, weight, dx],
                #[inline(always)]
                |[upstream, weight, x]| upstream * weight * x,
            ) / len as f32;
            let mean_grad = match norm.bias {
                Some(_) => {
                    sum_map(
                        simd,
                        [upstream, weight],
                        #[inline(always)]
                        |[upstream, weight]| upstream * weight,
                    ) / len as f32
                }
                None => 0.0,
            };
            for ((dx, dw), (upstream, weight)) in dx.iter_mut().zip(&mut *dw).zip(upstream.iter().zip(weight))
            {
                *dw += upstream * *dx;
                *dx = (upstream * weight - mean_grad - *dx * mean_grad_x_hat) * rstd;
            }
            if needs_bias_gradient {
                db.iter_mut().zip(upstream).for_each(|(db, upstream)| *db += upstream);
            }
        });
    });
    let dw = sum_partials(&dw)?;
    let db = needs_bias_gradient.then(|| sum_partials(&db)).transpose()?;
    Ok(([dx, dw], db))
}
