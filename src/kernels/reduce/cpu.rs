//! A long sum is computed as a tree of short ones. The rounding error then grows with the logarithm of its
//! length, and threads have independent work.

use crate::device::simd::*;
use crate::device::{Array, Order, threads};
use crate::error::Result;
use crate::kernels::{TASK_ELEMENTS, floats, rows_per_task};

/// The most values that one accumulator adds at one level of the tree.
const FAN_IN: usize = 64;

/// Sums dense `f32` of shape `[outer, len, inner]` to `[outer, inner]`.
pub(in crate::kernels) fn sum_rows(mut x: Array, mut len: usize, inner: usize) -> Result<Array> {
    let outer = x.numel() / (len * inner);
    // A contiguous sum has an accumulator in every vector lane.
    let fan_in = if inner == 1 { FAN_IN * MAX_LANES } else { FAN_IN };
    while len > 1 {
        let values = x.floats();
        let parts = len.div_ceil(fan_in);
        let mut out = floats::output(&[outer, parts, inner], Order::RowMajor)?;
        let rows_of = |part: usize| {
            let outer_index = part / parts;
            let first = part % parts * fan_in;
            &values[(outer_index * len + first) * inner..][..fan_in.min(len - first) * inner]
        };
        let task_len =
            if inner > TASK_ELEMENTS { 2048 } else { inner * rows_per_task(fan_in.min(len) * inner) };
        threads::for_each_chunk(out.floats_mut(), task_len, |mut start, mut out| {
            while !out.is_empty() {
                let rows = rows_of(start / inner);
                let column = start % inner;
                let (totals, rest) = out.split_at_mut(out.len().min(inner - column));
                match totals {
                    [total] if inner == 1 => *total = vectorized!(|simd| sum_values(simd, rows)),
                    _ => vectorized!(|simd| sum_columns(simd, totals, &rows[column..], inner)),
                }
                start += totals.len();
                out = rest;
            }
        });
        x = out;
        len = parts;
    }
    Ok(x)
}

#[inline(always)]
fn sum_values<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut sum = splat(simd, 0.0);
    for start in vector_starts(simd, values.len()) {
        sum += load(simd, values, start);
    }
    sum.reduce_sum()
}

#[inline(always)]
fn sum_columns<S: Simd>(simd: S, totals: &mut [f32], rows: &[f32], row_len: usize) {
    totals.fill(0.0);
    for row in rows.chunks(row_len) {
        for start in vector_starts(simd, totals.len()) {
            store(simd, totals, start, load(simd, totals, start) + load(simd, row, start));
        }
    }
}
