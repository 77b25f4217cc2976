use super::Geometry;
use crate::device::{Array, Number, with_number_type};

/// The offset in the indexed array that corresponds to this element of the gathered or scattered values.
fn source_offset(
    Geometry { len, index_len, inner, selects_slices }: Geometry,
    indices: &[i64],
    element: usize,
) -> usize {
    let index = indices[if selects_slices { element / inner % index_len } else { element }];
    let outer = element / inner / index_len;
    (outer * len + index as usize) * inner + element % inner
}

pub(super) fn gather(geometry: Geometry, out: &mut Array, source: &Array, indices: &Array) {
    with_number_type!(source.dtype(), T => {
        let source = source.host::<T>();
        let indices = indices.host();
        for (element, slot) in out.host_mut::<T>().iter_mut().enumerate() {
            *slot = source[source_offset(geometry, indices, element)];
        }
    });
}

pub(super) fn scatter_add(geometry: Geometry, sums: &mut Array, values: &Array, indices: &Array) {
    match values.dtype().is_float() {
        _ if values.numel() == 0 => {}
        true => add_each(geometry, sums.host_mut(), values.host(), indices.host(), |a: f64, b| a + b),
        false => add_each(geometry, sums.host_mut(), values.host(), indices.host(), i64::wrapping_add),
    }
}

fn add_each<T: Number>(
    geometry: Geometry,
    sums: &mut [T],
    values: &[T],
    indices: &[i64],
    add: fn(T, T) -> T,
) {
    for (element, &value) in values.iter().enumerate() {
        let sum = &mut sums[source_offset(geometry, indices, element)];
        *sum = add(*sum, value);
    }
}
