use crate::device::{Array, Dims, Number, Order, StridedIter};
use crate::error::Result;
use crate::kernels::copy::{cast, full};

pub(super) fn sum(x: &Array, shape: Dims) -> Result<Array> {
    if x.dtype().is_float() { fold(x, shape, |a: f64, b| a + b) } else { fold(x, shape, i64::wrapping_add) }
}

fn fold<T: Number>(x: &Array, shape: Dims, add: impl Fn(T, T) -> T) -> Result<Array> {
    let x = cast(x, T::DTYPE)?;
    let mut out = full(&shape, Order::RowMajor, 0.0, T::DTYPE.into())?;
    // Broadcasting the result back pairs each element with the total that it belongs to.
    let iter = StridedIter::new([&out.layout().broadcast(x.shape()), x.layout()], Order::RowMajor);
    let totals = out.host_mut::<T>();
    let values = x.host_buffer::<T>();
    let [total_step, step] = iter.inner_strides();
    iter.for_each_run(0..x.numel(), |[to, from], len| {
        for index in 0..len as isize {
            let total = &mut totals[to.wrapping_add_signed(index * total_step)];
            *total = add(*total, values[from.wrapping_add_signed(index * step)]);
        }
    });
    Ok(out)
}
