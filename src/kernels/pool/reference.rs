use super::Pool;
use crate::device::{Array, DType};
use crate::error::Result;
use crate::kernels::copy::cast;
use crate::kernels::grid::{Grid, indices};

/// The inputs of one output, each with its share in the average.
fn shares(pool: &Pool, [n, c, y, x]: [usize; 4]) -> impl Iterator<Item = ([usize; 4], f64)> {
    let [down, across] = pool.axes;
    down.shares(y)
        .flat_map(move |(y, row)| across.shares(x).map(move |(x, column)| ([n, c, y, x], row * column)))
}

pub(super) fn average(pool: &Pool, input: &Array) -> Result<Array> {
    let x = Grid::read(input)?;
    let mean = |at| shares(pool, at).map(|(from, share)| x[from] * share).sum();
    Grid::from_fn(pool.output_shape(input), mean)?.finish()
}

pub(super) fn average_backward(pool: &Pool, upstream: &Array) -> Result<Array> {
    let mut dx = Grid::zeros(pool.input_shape(upstream))?;
    let upstream = Grid::read(upstream)?;
    for at in indices(upstream.shape) {
        shares(pool, at).for_each(|(from, share)| dx[from] += upstream[at] * share);
    }
    dx.finish()
}

pub(super) fn maximum(pool: &Pool, input: &Array) -> Result<[Array; 2]> {
    let x = Grid::read(input)?;
    let shape = pool.output_shape(input);
    let best = |at| {
        let best = shares(pool, at)
            .map(|(from, _)| from)
            .reduce(|best, next| if x[next] > x[best] || x[next].is_nan() { next } else { best });
        best.expect("no window is all padding")
    };
    let places = Grid::from_fn(shape, |at| (best(at)[2] * x.shape[3] + best(at)[3]) as f64)?;
    Ok([Grid::from_fn(shape, |at| x[best(at)])?.finish()?, cast(&places.finish()?, DType::I64)?])
}

pub(super) fn maximum_backward(pool: &Pool, places: &Array, upstream: &Array) -> Result<Array> {
    let mut dx = Grid::zeros(pool.input_shape(upstream))?;
    let places = Grid::read(places)?;
    let upstream = Grid::read(upstream)?;
    let width = dx.shape[3];
    for at @ [n, c, _, _] in indices(upstream.shape) {
        dx[[n, c, places[at] as usize / width, places[at] as usize % width]] += upstream[at];
    }
    dx.finish()
}
