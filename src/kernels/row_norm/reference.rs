use super::{Gradients, RowNorm};
use crate::device::Array;
use crate::error::Result;
use crate::kernels::grid::Grid;

fn row_means([rows, len]: [usize; 2], term: impl Fn([usize; 2]) -> f64) -> Result<Grid<1>> {
    Grid::from_fn([rows], |[row]| (0..len).map(|i| term([row, i])).sum::<f64>() / len as f64)
}

/// The rows before they are weighted, and what each was divided by.
fn standardized(norm: &RowNorm, x: &Array) -> Result<(Grid<2>, Grid<1>)> {
    let x = Grid::read_rows(x)?;
    let means = row_means(x.shape, |at| if norm.bias.is_some() { x[at] } else { 0.0 })?;
    let squares = row_means(x.shape, |at| (x[at] - means[[at[0]]]).powi(2))?;
    let rms = Grid::from_fn(squares.shape, |row| (squares[row] + norm.eps).sqrt())?;
    Ok((Grid::from_fn(x.shape, |at @ [row, _]| (x[at] - means[[row]]) / rms[[row]])?, rms))
}

pub(super) fn forward(norm: &RowNorm, input: &Array) -> Result<Array> {
    let (x, _) = standardized(norm, input)?;
    let weight = Grid::read(&norm.weight)?;
    let bias = norm.bias.as_ref().map_or_else(|| Grid::zeros(weight.shape), Grid::read)?;
    Grid::from_fn(x.shape, |at @ [_, i]| x[at] * weight[[i]] + bias[[i]])?.finish_as(input.shape())
}

pub(super) fn backward(norm: &RowNorm, input: &Array, upstream: &Array, for_bias: bool) -> Result<Gradients> {
    let (x, rms) = standardized(norm, input)?;
    let weight = Grid::read(&norm.weight)?;
    let upstream = Grid::read_rows(upstream)?;
    let direct = |at: [usize; 2]| upstream[at] * weight[[at[1]]];
    let [rows, len] = x.shape;
    let level = row_means(x.shape, |at| if norm.bias.is_some() { direct(at) } else { 0.0 })?;
    let tilt = row_means(x.shape, |at| direct(at) * x[at])?;
    let dx = Grid::from_fn(x.shape, |at @ [row, _]| {
        (direct(at) - level[[row]] - x[at] * tilt[[row]]) / rms[[row]]
    })?;
    let dw = Grid::from_fn([len], |[i]| (0..rows).map(|row| upstream[[row, i]] * x[[row, i]]).sum())?;
    let db = || Grid::from_fn([len], |[i]| (0..rows).map(|row| upstream[[row, i]]).sum())?.finish();
    Ok(([dx.finish_as(input.shape())?, dw.finish()?], for_bias.then(db).transpose()?))
}
