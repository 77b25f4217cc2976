use super::{Extremum, allocate_results};
use crate::device::Array;
use crate::device::cuda::{Grid, Module};
use crate::error::Result;

static MODULE: Module = Module(include_str!("extremum.ptx"));

/// The most elements that one warp reads.
const PART_LEN: usize = 1024;

/// A tree reduction. Each launch reduces every `PART_LEN` elements of a line to one, until only one is left.
pub(super) fn find(which: Extremum, mut x: Array) -> Result<[Array; 2]> {
    let kernel = if x.dtype().is_float() { "extremum_of_floats" } else { "extremum_of_integers" };
    let is_max = which == Extremum::Max;
    let mut source_indices = None;
    loop {
        let [lines, len] = x.dims();
        let parts = x.shape()[1].div_ceil(PART_LEN);
        let [values, indices] = allocate_results(&x, parts)?;
        let warps = lines * parts;
        // SAFETY: all are row-major, and the source indices have the shape of `x`.
        unsafe {
            MODULE.launch(
                kernel,
                Grid::warps(warps),
                &[&values, &indices, &x, &source_indices.as_ref(), &warps, &parts, &PART_LEN, &len, &is_max],
            )?;
        }
        if parts == 1 {
            return Ok([values, indices]);
        }
        x = values;
        source_indices = Some(indices);
    }
}
