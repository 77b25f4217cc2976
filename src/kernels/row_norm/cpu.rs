use super::{Gradients, RowNorm};
use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::lines::total;
use crate::kernels::reduce::sum_parts;
use crate::kernels::{floats, rows_per_task};

/// Writes a row as it is before it is weighted, and gives what it was multiplied by.
#[inline(always)]
fn standardize<S: Simd>(simd: S, norm: &RowNorm, out: &mut [f32], x: &[f32]) -> f32 {
    let len = x.len() as f32;
    // Measured from the first element, so that a large mean does not drown a small variance.
    let (origin, mean) = match norm.bias {
        Some(_) => (
            x[0],
            total(
                simd,
                [x],
                #[inline(always)]
                |[value]| value - x[0],
            ) / len,
        ),
        None => (0.0, 0.0),
    };
    let inverse = 1.0
        / (total(
            simd,
            [x],
            #[inline(always)]
            |[x]| (x - origin - mean) * (x - origin - mean),
        ) / len
            + norm.eps as f32)
            .sqrt();
    out.iter_mut().zip(x).for_each(|(out, x)| *out = (x - origin - mean) * inverse);
    inverse
}

pub(super) fn forward(norm: &RowNorm, x: &Array) -> Result<Array> {
    let [x, weight, bias] = floats::row_major([x, &norm.weight, norm.bias.as_ref().unwrap_or(&norm.weight)])?;
    let mut y = floats::output(x.shape(), Order::RowMajor)?;
    let x = x.floats();
    let weight = weight.floats();
    let bias = bias.floats();
    let len = weight.numel();
    threads::for_each_chunk(y.floats_mut(), len * rows_per_task(len), |start, y| {
        vectorized!(|simd| for (y, x) in y.chunks_mut(len).zip(x[start..].chunks(len)) {
            standardize(simd, norm, y, x);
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

pub(super) fn backward(norm: &RowNorm, x: &Array, upstream: &Array, for_bias: bool) -> Result<Gradients> {
    let [x, weight, upstream] = floats::row_major([x, &norm.weight, upstream])?;
    let len = weight.numel();
    let task_len = len * rows_per_task(len).clamp(16, 256);
    let tasks = x.numel().div_ceil(task_len);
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
            let inverse = standardize(simd, norm, dx, x);
            let tilt = total(
                simd,
                [upstream, weight, dx],
                #[inline(always)]
                |[upstream, weight, x]| upstream * weight * x,
            ) / len as f32;
            let level = match norm.bias {
                Some(_) => {
                    total(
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
                *dx = (upstream * weight - level - *dx * tilt) * inverse;
            }
            if for_bias {
                db.iter_mut().zip(upstream).for_each(|(db, upstream)| *db += upstream);
            }
        });
    });
    Ok(([dx, sum_parts(&dw)?], for_bias.then(|| sum_parts(&db)).transpose()?))
}
