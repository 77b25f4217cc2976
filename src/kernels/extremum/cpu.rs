//! A line is read in stretches at full vector width. Only the one that holds the winner is searched.

use super::{Extremum, results};
use crate::device::simd::*;
use crate::device::{Array, threads};
use crate::error::Result;
use crate::kernels::lines::largest;
use crate::kernels::rows_per_task;

const STRETCH: usize = 256;

pub(super) fn find(which: Extremum, x: &Array) -> Result<[Array; 2]> {
    let [mut values, mut places] = results(x, 1)?;
    let [_, len] = x.dims();
    let sign = if which == Extremum::Max { 1.0 } else { -1.0 };
    let rows = rows_per_task(len);
    let tasks = values.floats_mut().chunks_mut(rows).zip(places.host_mut::<i64>().chunks_mut(rows));
    threads::for_each(tasks.zip(x.floats().chunks(rows * len)), |((values, places), x)| {
        vectorized!(|simd| for ((value, place), line) in values.iter_mut().zip(places).zip(x.chunks(len)) {
            let best = winner(simd, line, sign);
            (*value, *place) = (line[best], best as i64);
        });
    });
    Ok([values, places])
}

#[inline(always)]
fn winner<S: Simd>(simd: S, line: &[f32], sign: f32) -> usize {
    let mut best = f32::NEG_INFINITY;
    let mut start = 0;
    for (stretch, first) in line.chunks(STRETCH).zip((0..).step_by(STRETCH)) {
        if stretch.iter().fold(false, |found, value| found | value.is_nan()) {
            return first + stretch.iter().take_while(|value| !value.is_nan()).count();
        }
        let peak = largest(simd, stretch, sign);
        if peak > best {
            (best, start) = (peak, first);
        }
    }
    start + line[start..].iter().take_while(|&&value| sign * value != best).count()
}
