use super::Dropout;
use crate::device::{Array, DType, Order};
use crate::error::Result;
use crate::kernels::copy::{cast, dense_copy};

pub(super) fn dropout(dropout: Dropout, x: &Array, order: Order) -> Result<Array> {
    let mut y = dense_copy(&cast(x, DType::F64)?, order)?;
    for (index, value) in y.host_mut::<f64>().iter_mut().enumerate() {
        let word = dropout.draw.block(index as u64 / 4)[index % 4];
        *value = if word >> 8 >= dropout.threshold() { *value * dropout.scale() } else { 0.0 };
    }
    Ok(y)
}
