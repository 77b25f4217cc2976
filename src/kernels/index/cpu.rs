use bytemuck::Pod;

use super::Geometry;
use crate::device::simd::*;
use crate::device::{Array, threads};
use crate::kernels::rows_per_task;

/// Moves bits, so a 16-bit table is never widened.
pub(super) fn gather(geometry: Geometry, picked: &mut Array, table: &Array, places: &Array) {
    match table.dtype().size() {
        2 => gather_rows::<u16>(geometry, picked.host_mut(), table.host(), places.host()),
        _ => gather_rows::<u32>(geometry, picked.host_mut(), table.host(), places.host()),
    }
}

fn gather_rows<T: Pod + Send + Sync>(geometry: Geometry, picked: &mut [T], table: &[T], places: &[i64]) {
    let Geometry { len, picks, inner, picks_slices } = geometry;
    threads::for_each_chunk(picked, inner * rows_per_task(inner), |start, picked| {
        let mut slab = start / inner / picks;
        let mut pick = start / inner % picks;
        for (row, first) in picked.chunks_mut(inner).zip((start..).step_by(inner)) {
            let table = &table[slab * len * inner..];
            if picks_slices {
                row.copy_from_slice(&table[places[pick] as usize * inner..][..inner]);
            } else {
                for (column, (slot, &place)) in row.iter_mut().zip(&places[first..]).enumerate() {
                    *slot = table[place as usize * inner + column];
                }
            }
            (slab, pick) = if pick + 1 == picks { (slab + 1, 0) } else { (slab, pick + 1) };
        }
    });
}

/// A task has whole slabs of the table to itself.
pub(super) fn scatter_add(geometry: Geometry, sums: &mut Array, values: &Array, places: &Array) {
    let Geometry { len, picks, inner, picks_slices } = geometry;
    let places = places.host::<i64>();
    threads::for_each_chunk(sums.floats_mut(), len * inner * rows_per_task(picks * inner), |start, sums| {
        vectorized!(|_simd| for (sums, slab) in sums.chunks_mut(len * inner).zip(start / (len * inner)..) {
            for pick in 0..picks {
                let first = (slab * picks + pick) * inner;
                let row = &values.floats()[first..][..inner];
                if picks_slices {
                    sums[places[pick] as usize * inner..]
                        .iter_mut()
                        .zip(row)
                        .for_each(|(sum, value)| *sum += value);
                } else {
                    for (column, (value, &place)) in row.iter().zip(&places[first..]).enumerate() {
                        sums[place as usize * inner + column] += value;
                    }
                }
            }
        });
    });
}
