use bytemuck::Pod;

use super::Geometry;
use crate::device::simd::*;
use crate::device::{Array, threads};
use crate::kernels::rows_per_task;

/// Copies bit patterns, so a 16-bit source is never widened.
pub(super) fn gather(geometry: Geometry, out: &mut Array, source: &Array, indices: &Array) {
    match source.dtype().size() {
        2 => gather_rows::<u16>(geometry, out.host_mut(), source.host(), indices.host()),
        _ => gather_rows::<u32>(geometry, out.host_mut(), source.host(), indices.host()),
    }
}

fn gather_rows<T: Pod + Send + Sync>(geometry: Geometry, out: &mut [T], source: &[T], indices: &[i64]) {
    let Geometry { len, index_len, inner, selects_slices } = geometry;
    threads::for_each_chunk(out, inner * rows_per_task(inner), |start, out| {
        let mut outer = start / inner / index_len;
        let mut position = start / inner % index_len;
        for (row, first) in out.chunks_mut(inner).zip((start..).step_by(inner)) {
            let source = &source[outer * len * inner..];
            if selects_slices {
                row.copy_from_slice(&source[indices[position] as usize * inner..][..inner]);
            } else {
                for (column, (slot, &index)) in row.iter_mut().zip(&indices[first..]).enumerate() {
                    *slot = source[index as usize * inner + column];
                }
            }
            position += 1;
            if position == index_len {
                position = 0;
                outer += 1;
            }
        }
    });
}

/// Each task owns whole `[len, inner]` slices of `sums`, so no two tasks add to the same element.
pub(super) fn scatter_add(geometry: Geometry, sums: &mut Array, values: &Array, indices: &Array) {
    let Geometry { len, index_len, inner, selects_slices } = geometry;
    let indices = indices.host::<i64>();
    let slice_len = len * inner;
    let task_len = slice_len * rows_per_task(index_len * inner);
    threads::for_each_chunk(sums.floats_mut(), task_len, |start, sums| {
        vectorized!(|_simd| for (sums, outer) in sums.chunks_mut(slice_len).zip(start / slice_len..) {
            for position in 0..index_len {
                let first = (outer * index_len + position) * inner;
                let row = &values.floats()[first..][..inner];
                if selects_slices {
                    let target = &mut sums[indices[position] as usize * inner..];
                    target.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                } else {
                    for (column, (value, &index)) in row.iter().zip(&indices[first..]).enumerate() {
                        sums[index as usize * inner + column] += value;
                    }
                }
            }
        });
    });
}
