use super::{Gradients, RowNorm};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::ndarray::NdArray;

fn row_means([rows, len]: [usize; 2], term: impl Fn([usize; 2]) -> f64) -> Result<NdArray<1>> {
    NdArray::from_fn([rows], |[row]| (0..len).map(|i| term([row, i])).sum::<f64>() / len as f64)
}

/// The normalised rows, before weight and bias, and the divisor of each.
fn normalized(norm: &RowNorm, x: &Array) -> Result<(NdArray<2>, NdArray<1>)> {
    let x = NdArray::read_rows(x)?;
    let means = row_means(x.shape, |at| if norm.bias.is_some() { x[at] } else { 0.0 })?;
    let squares = row_means(x.shape, |at| (x[at] - means[[at[0]]]).powi(2))?;
    let rms = NdArray::from_fn(squares.shape, |row| (squares[row] + norm.eps).sqrt())?;
    Ok((NdArray::from_fn(x.shape, |at @ [row, _]| (x[at] - means[[row]]) / rms[[row]])?, rms))
}

pub(super) fn forward(norm: &RowNorm, input: &Array) -> Result<Array> {
    let (x, _) = normalized(norm, input)?;
    let weight = NdArray::read(&norm.weight)?;
    let bias = norm.bias.as_ref().map_or_else(|| NdArray::zeros(weight.shape), NdArray::read)?;
    NdArray::from_fn(x.shape, |at @ [_, i]| x[at] * weight[[i]] + bias[[i]])?.to_array_as(input.shape())
}

pub(super) fn backward(
    norm: &RowNorm,
    input: &Array,
    upstream: &Array,
    needs_bias_gradient: bool,
) -> Result<Gradients> {
    let (x, rms) = normalized(norm, input)?;
    let weight = NdArray::read(&norm.weight)?;
    let upstream = NdArray::read_rows(upstream)?;
    let grad = |at: [usize; 2]| upstream[at] * weight[[at[1]]];
    let [rows, len] = x.shape;
    let mean_grad = row_means(x.shape, |at| if norm.bias.is_some() { grad(at) } else { 0.0 })?;
    let mean_grad_x_hat = row_means(x.shape, |at| grad(at) * x[at])?;
    let dx = NdArray::from_fn(x.shape, |at @ [row, _]| {
        (grad(at) - mean_grad[[row]] - x[at] * mean_grad_x_hat[[row]]) / rms[[row]]
    })?;
    let dw = NdArray::from_fn([len], |[i]| (0..rows).map(|row| upstream[[row, i]] * x[[row, i]]).sum())?;
    let db = || NdArray::from_fn([len], |[i]| (0..rows).map(|row| upstream[[row, i]]).sum())?.to_array();
    Ok(([dx.to_array_as(input.shape())?, dw.to_array()?], needs_bias_gradient.then(db).transpose()?))
}
