use super::Geometry;
use crate::device::{Array, Number, with_number_type};

/// Where in the table the picked element with this number lies.
fn source(Geometry { len, picks, inner, picks_slices }: Geometry, places: &[i64], element: usize) -> usize {
    let place = places[if picks_slices { element / inner % picks } else { element }];
    (element / inner / picks * len + place as usize) * inner + element % inner
}

pub(super) fn gather(geometry: Geometry, picked: &mut Array, table: &Array, places: &Array) {
    with_number_type!(table.dtype(), T => {
        let table = table.host::<T>();
        let places = places.host();
        for (element, slot) in picked.host_mut::<T>().iter_mut().enumerate() {
            *slot = table[source(geometry, places, element)];
        }
    });
}

pub(super) fn scatter_add(geometry: Geometry, sums: &mut Array, values: &Array, places: &Array) {
    match values.dtype().is_float() {
        _ if values.numel() == 0 => {}
        true => add_each(geometry, sums.host_mut(), values.host(), places.host(), |a: f64, b| a + b),
        false => add_each(geometry, sums.host_mut(), values.host(), places.host(), i64::wrapping_add),
    }
}

fn add_each<T: Number>(geometry: Geometry, sums: &mut [T], values: &[T], places: &[i64], add: fn(T, T) -> T) {
    for (element, &value) in values.iter().enumerate() {
        let sum = &mut sums[source(geometry, places, element)];
        *sum = add(*sum, value);
    }
}
