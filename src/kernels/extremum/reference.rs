use super::{Extremum, allocate_results};
use crate::device::{Array, Number, with_number_type};
use crate::error::Result;

pub(super) fn find(which: Extremum, x: &Array) -> Result<[Array; 2]> {
    let [mut values, mut indices] = allocate_results(x, 1)?;
    with_number_type!(x.dtype(), T => {
        let slots = values.host_mut::<T>().iter_mut().zip(indices.host_mut::<i64>());
        for ((value, index), line) in slots.zip(x.host::<T>().chunks(x.shape()[1])) {
            let mut best = 0;
            for candidate in 0..line.len() {
                if beats(which, line[candidate], line[best]) {
                    best = candidate;
                }
            }
            *value = line[best];
            *index = best as i64;
        }
    });
    Ok([values, indices])
}

fn beats<T: Number + PartialOrd>(which: Extremum, candidate: T, best: T) -> bool {
    let is_better = if which == Extremum::Max { candidate > best } else { candidate < best };
    is_better || (candidate.to_f64().is_nan() && !best.to_f64().is_nan())
}
