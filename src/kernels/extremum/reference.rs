use super::{Extremum, results};
use crate::device::{Array, Number, with_number_type};
use crate::error::Result;

pub(super) fn find(which: Extremum, x: &Array) -> Result<[Array; 2]> {
    let [mut values, mut places] = results(x, 1)?;
    with_number_type!(x.dtype(), T => {
        let slots = values.host_mut::<T>().iter_mut().zip(places.host_mut::<i64>());
        for ((value, place), line) in slots.zip(x.host::<T>().chunks(x.shape()[1])) {
            let best = (0..line.len()).fold(0, |best, at| if beats(which, line[at], line[best]) { at } else { best });
            (*value, *place) = (line[best], best as i64);
        }
    });
    Ok([values, places])
}

fn beats<T: Number + PartialOrd>(which: Extremum, later: T, best: T) -> bool {
    let is_better = if which == Extremum::Max { later > best } else { later < best };
    is_better || (later.to_f64().is_nan() && !best.to_f64().is_nan())
}
