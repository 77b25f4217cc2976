use super::Pool;
use crate::device::{Array, DType};
use crate::error::Result;
use crate::kernels::copy::cast;
use crate::kernels::ndarray::{NdArray, indices};

/// The inputs of one output, each with its weight in the average.
fn taps(pool: &Pool, [n, c, y, x]: [usize; 4]) -> impl Iterator<Item = ([usize; 4], f64)> {
    let [vertical, horizontal] = pool.axes;
    vertical.window(y).flat_map(move |row| {
        let row_weight = vertical.weight(y, row);
        horizontal
            .window(x)
            .map(move |column| ([n, c, row, column], row_weight * horizontal.weight(x, column)))
    })
}

pub(super) fn average(pool: &Pool, input: &Array) -> Result<Array> {
    let x = NdArray::read(input)?;
    let mean = |at| taps(pool, at).map(|(source, weight)| x[source] * weight).sum();
    NdArray::from_fn(pool.output_shape(input), mean)?.to_array()
}

pub(super) fn average_backward(pool: &Pool, upstream: &Array) -> Result<Array> {
    let mut dx = NdArray::zeros(pool.input_shape(upstream))?;
    let upstream = NdArray::read(upstream)?;
    for at in indices(upstream.shape) {
        taps(pool, at).for_each(|(source, weight)| dx[source] += upstream[at] * weight);
    }
    dx.to_array()
}

pub(super) fn maximum(pool: &Pool, input: &Array) -> Result<[Array; 2]> {
    let x = NdArray::read(input)?;
    let shape = pool.output_shape(input);
    let best = |at| {
        let best = taps(pool, at)
            .map(|(source, _)| source)
            .reduce(|best, next| if x[next] > x[best] || x[next].is_nan() { next } else { best });
        best.expect("no window is all padding")
    };
    let argmax = NdArray::from_fn(shape, |at| (best(at)[2] * x.shape[3] + best(at)[3]) as f64)?;
    let maxima = NdArray::from_fn(shape, |at| x[best(at)])?;
    Ok([maxima.to_array()?, cast(&argmax.to_array()?, DType::I64)?])
}

pub(super) fn maximum_backward(pool: &Pool, argmax: &Array, upstream: &Array) -> Result<Array> {
    let mut dx = NdArray::zeros(pool.input_shape(upstream))?;
    let argmax = NdArray::read(argmax)?;
    let upstream = NdArray::read(upstream)?;
    let width = dx.shape[3];
    for at @ [n, c, _, _] in indices(upstream.shape) {
        let index = argmax[at] as usize;
        dx[[n, c, index / width, index % width]] += upstream[at];
    }
    dx.to_array()
}
