use super::Geometry;
use crate::device::Array;
use crate::device::cuda::{Assertion, Divisor, Grid, Module};
use crate::error::Result;

static MODULE: Module = Module(include_str!("index.ptx"));

/// About the number of threads that fills a large GPU.
const TARGET_THREADS: usize = 1 << 17;

pub(super) fn check_indices(indices: &Array, len: usize, in_range: Assertion) -> Result<()> {
    let count = indices.numel();
    // SAFETY: `indices` is dense.
    unsafe {
        MODULE.launch(
            "check_indices",
            Grid::threads(count),
            &[indices, &count, &len, &in_range.into_argument()],
        )
    }
}

pub(super) fn gather(geometry: Geometry, out: &mut Array, source: &Array, indices: &Array) -> Result<()> {
    let Geometry { len, index_len, inner, selects_slices } = geometry;
    let count = out.numel();
    let element_size = source.dtype().size();
    let index_len = Divisor::new(index_len)?;
    let inner = Divisor::new(inner)?;
    // SAFETY: all are row-major in the geometry's shapes, and the kernel checks each index.
    unsafe {
        MODULE.launch(
            "gather",
            Grid::threads(count),
            &[out, source, indices, &count, &element_size, &len, &index_len, &inner, &selects_slices],
        )
    }
}

pub(super) fn scatter_add(
    geometry: Geometry,
    sums: &mut Array,
    values: &Array,
    indices: &Array,
) -> Result<()> {
    let Geometry { len, index_len, inner, selects_slices } = geometry;
    if sums.numel() == 0 {
        return Ok(());
    }
    let kernel = if sums.dtype().is_float() { "scatter_add_floats" } else { "scatter_add_integers" };
    let columns = sums.numel() / len;
    // With few columns, each is split among several threads by the low bits of the index: see `index.cu`.
    let partitions = 1 << (TARGET_THREADS / columns).min(len).min(index_len).max(1).ilog2();
    let count = columns * partitions;
    let inner = Divisor::new(inner)?;
    // SAFETY: as for `gather`.
    unsafe {
        MODULE.launch(
            kernel,
            Grid::threads(count),
            &[sums, values, indices, &count, &partitions, &len, &index_len, &inner, &selects_slices],
        )
    }
}
