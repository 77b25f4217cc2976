use super::broadcast_batch;
use crate::device::Array;
use crate::error::Result;
use crate::kernels::ndarray::NdArray;

pub(super) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let (batch, &[m, n]) = shape.split_last_chunk().expect("a product has two axes or more");
    let batch = batch.iter().product();
    let k = a.shape()[a.shape().len() - 1];
    let a = NdArray::read_as(&broadcast_batch(a, shape), [batch, m, k])?;
    let b = NdArray::read_as(&broadcast_batch(b, shape), [batch, k, n])?;
    let bias = bias.map_or_else(|| NdArray::zeros([n]), NdArray::read)?;
    let c = NdArray::from_fn([batch, m, n], |[item, i, j]| {
        (0..k).fold(bias[[j]], |sum, p| sum + a[[item, i, p]] * b[[item, p, j]])
    });
    c?.to_array_as(shape)
}
