use crate::device::{Array, Number, Order};
use crate::error::Result;
use crate::kernels::copy::dense_copy;

pub(super) fn cumsum(x: &Array) -> Result<Array> {
    if x.dtype().is_float() { scan(x, |a: f64, b| a + b) } else { scan(x, i64::wrapping_add) }
}

fn scan<T: Number>(x: &Array, add: impl Fn(T, T) -> T) -> Result<Array> {
    let mut sums = dense_copy(x, Order::RowMajor)?;
    for line in sums.host_mut::<T>().chunks_mut(x.shape()[1]) {
        (1..line.len()).for_each(|at| line[at] = add(line[at - 1], line[at]));
    }
    Ok(sums)
}
