use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{floats, rows_per_task};

pub(super) fn cumsum(x: &Array) -> Result<Array> {
    let mut sums = floats::output(x.shape(), Order::RowMajor)?;
    let [_, len] = x.dims();
    threads::for_each_chunk(sums.floats_mut(), len * rows_per_task(len), |start, sums| {
        for (sums, x) in sums.chunks_mut(len).zip(x.floats()[start..].chunks(len)) {
            // Accumulated in `f64`: a large `f32` sum would round small terms away.
            let mut sum = 0.0;
            for (slot, &x) in sums.iter_mut().zip(x) {
                sum += f64::from(x);
                *slot = sum as f32;
            }
        }
    });
    Ok(sums)
}
