use super::{Extremum, results};
use crate::device::Array;
use crate::device::cuda::{Grid, Module};
use crate::error::Result;

static MODULE: Module = Module(include_str!("extremum.ptx"));

/// The most elements that one warp reads.
const PART: usize = 1024;

pub(super) fn find(which: Extremum, mut x: Array) -> Result<[Array; 2]> {
    let kernel = if x.dtype().is_float() { "extremum_of_floats" } else { "extremum_of_integers" };
    let is_largest = which == Extremum::Max;
    let mut known_places = None;
    loop {
        let [lines, len] = x.dims();
        let parts = x.shape()[1].div_ceil(PART);
        let [values, places] = results(&x, parts)?;
        let warps = lines * parts;
        // SAFETY: all are row-major, and the known places have the shape of `x`.
        unsafe {
            MODULE.launch(
                kernel,
                Grid::warps(warps),
                &[&values, &places, &x, &known_places.as_ref(), &warps, &parts, &PART, &len, &is_largest],
            )?;
        }
        if parts == 1 {
            return Ok([values, places]);
        }
        (x, known_places) = (values, Some(places));
    }
}
