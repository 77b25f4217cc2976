use crate::device::Array;
use crate::error::Result;
use crate::kernels::grid::Grid;

/// The root mean square of each row.
fn magnitudes(x: &Grid<2>, eps: f64) -> Result<Grid<1>> {
    let [rows, len] = x.shape;
    Grid::from_fn([rows], |[row]| {
        (x.line(&[row]).iter().map(|x| x * x).sum::<f64>() / len as f64 + eps).sqrt()
    })
}

pub(super) fn forward(input: &Array, weight: &Array, eps: f64) -> Result<Array> {
    let (x, weight) = (Grid::read_rows(input)?, Grid::read(weight)?);
    let rms = magnitudes(&x, eps)?;
    Grid::from_fn(x.shape, |[row, i]| x[[row, i]] / rms[[row]] * weight[[i]])?.finish_as(input.shape())
}

pub(super) fn backward(input: &Array, weight: &Array, eps: f64, upstream: &Array) -> Result<[Array; 2]> {
    let (x, weight, upstream) = (Grid::read_rows(input)?, Grid::read(weight)?, Grid::read_rows(upstream)?);
    let (rms, [rows, len]) = (magnitudes(&x, eps)?, x.shape);
    let along_x = Grid::from_fn([rows], |[row]| {
        (0..len).map(|i| upstream[[row, i]] * weight[[i]] * x[[row, i]]).sum::<f64>() / len as f64
    })?;
    let dx = Grid::from_fn(x.shape, |[row, i]| {
        upstream[[row, i]] * weight[[i]] / rms[[row]] - x[[row, i]] * along_x[[row]] / rms[[row]].powi(3)
    })?;
    let dw =
        Grid::from_fn([len], |[i]| (0..rows).map(|row| upstream[[row, i]] * x[[row, i]] / rms[[row]]).sum())?;
    Ok([dx.finish_as(input.shape())?, dw.finish()?])
}
