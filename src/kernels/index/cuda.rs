use super::Geometry;
use crate::device::Array;
use crate::device::cuda::{Assertion, Divisor, Grid, Module};
use crate::error::Result;

static MODULE: Module = Module(include_str!("index.ptx"));

/// About what fills a large card.
const ENOUGH_THREADS: usize = 1 << 17;

pub(super) fn check_places(places: &Array, len: usize, in_range: Assertion) -> Result<()> {
    let count = places.numel();
    // SAFETY: `places` is dense.
    unsafe {
        MODULE.launch(
            "check_places",
            Grid::threads(count),
            &[places, &count, &len, &in_range.into_argument()],
        )
    }
}

pub(super) fn gather(geometry: Geometry, picked: &mut Array, table: &Array, places: &Array) -> Result<()> {
    let Geometry { len, picks, inner, picks_slices } = geometry;
    let count = picked.numel();
    let size = table.dtype().size();
    let [picks, inner] = [Divisor::new(picks)?, Divisor::new(inner)?];
    // SAFETY: all are row-major in the geometry's shapes, and the kernel checks each place.
    unsafe {
        MODULE.launch(
            "gather",
            Grid::threads(count),
            &[picked, table, places, &count, &size, &len, &picks, &inner, &picks_slices],
        )
    }
}

pub(super) fn scatter_add(
    geometry: Geometry,
    sums: &mut Array,
    values: &Array,
    places: &Array,
) -> Result<()> {
    let Geometry { len, picks, inner, picks_slices } = geometry;
    if sums.numel() == 0 {
        return Ok(());
    }
    let kernel = if sums.dtype().is_float() { "scatter_add_floats" } else { "scatter_add_integers" };
    let columns = sums.numel() / len;
    let bands = 1 << (ENOUGH_THREADS / columns).min(len).min(picks).max(1).ilog2();
    let count = columns * bands;
    let inner = Divisor::new(inner)?;
    // SAFETY: as for `gather`.
    unsafe {
        MODULE.launch(
            kernel,
            Grid::threads(count),
            &[sums, values, places, &count, &bands, &len, &picks, &inner, &picks_slices],
        )
    }
}
