//! A vectorised pass finds the extreme value of each block of a line. Only the best block is then searched
//! for its index, element by element.

use super::{Extremum, allocate_results};
use crate::device::simd::*;
use crate::device::{Array, threads};
use crate::error::Result;
use crate::kernels::reduce::simd::max_signed;
use crate::kernels::rows_per_task;

const BLOCK_LEN: usize = 256;

pub(super) fn find(which: Extremum, x: &Array) -> Result<[Array; 2]> {
    let [mut values, mut indices] = allocate_results(x, 1)?;
    let [_, len] = x.dims();
    let sign = if which == Extremum::Max { 1.0 } else { -1.0 };
    let rows = rows_per_task(len);
    let tasks = values.floats_mut().chunks_mut(rows).zip(indices.host_mut::<i64>().chunks_mut(rows));
    threads::for_each(tasks.zip(x.floats().chunks(rows * len)), |((values, indices), x)| {
        vectorized!(|simd| for ((value, index), line) in values.iter_mut().zip(indices).zip(x.chunks(len)) {
            let best = arg_extremum(simd, line, sign);
            *value = line[best];
            *index = best as i64;
        });
    });
    Ok([values, indices])
}

/// The index of the first NaN, or else of the first maximum of `sign * value`.
#[inline(always)]
fn arg_extremum<S: Simd>(simd: S, line: &[f32], sign: f32) -> usize {
    let mut best = f32::NEG_INFINITY;
    let mut best_block_start = 0;
    for (block, block_start) in line.chunks(BLOCK_LEN).zip((0..).step_by(BLOCK_LEN)) {
        if block.iter().fold(false, |found, value| found | value.is_nan()) {
            return block_start + block.iter().take_while(|value| !value.is_nan()).count();
        }
        let block_max = max_signed(simd, block, sign);
        if block_max > best {
            best = block_max;
            best_block_start = block_start;
        }
    }
    best_block_start + line[best_block_start..].iter().take_while(|&&value| sign * value != best).count()
}
