use super::broadcast_batch;
use crate::device::Array;
use crate::error::Result;
use crate::kernels::grid::Grid;

pub(super) fn matmul(a: &Array, b: &Array, bias: Option<&Array>, shape: &[usize]) -> Result<Array> {
    let (batch, &[m, n]) = shape.split_last_chunk().expect("a product has two axes or more");
    let (batch, depth) = (batch.iter().product(), a.shape()[a.shape().len() - 1]);
    let a = Grid::read_as(&broadcast_batch(a, shape), [batch, m, depth])?;
    let b = Grid::read_as(&broadcast_batch(b, shape), [batch, depth, n])?;
    let bias = bias.map_or_else(|| Grid::zeros([n]), Grid::read)?;
    let c = Grid::from_fn([batch, m, n], |[item, i, j]| {
        (0..depth).fold(bias[[j]], |sum, k| sum + a[[item, i, k]] * b[[item, k, j]])
    });
    c?.finish_as(shape)
}
