//! Gather and scatter-add along an axis. Each is the other's backward kernel, and needs only the indices.
//!
//! All arrays are row-major: see [`Geometry`]. No addition is atomic. Each element receives its terms in the
//! order of the indices, so results are deterministic.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod reference;

use super::Path;
use super::copy::{cast, contiguous, dense_copy};
#[cfg(feature = "cuda")]
use crate::device::cuda::Assertion;
use crate::device::{Array, Order};
use crate::error::Result;

/// `i64` indices along an axis. A 1-D array selects whole slices, as in PyTorch's `index_select`. An array of
/// higher rank has one index for each element, as in `gather`.
#[derive(Clone)]
pub(crate) struct Index {
    indices: Array,
    axis: usize,
}

/// The indexed array is `[outer, len, inner]`. The gathered or scattered values are
/// `[outer, index_len, inner]`.
#[derive(Clone, Copy)]
struct Geometry {
    len: usize,
    index_len: usize,
    inner: usize,
    /// Whether the indices are `[index_len]`, rather than `[outer, index_len, inner]`.
    selects_slices: bool,
}

impl Index {
    /// On the CPU, the caller must have checked that the indices are in range.
    pub(crate) fn new(indices: &Array, axis: usize) -> Result<Self> {
        Ok(Self { indices: contiguous(indices, Order::RowMajor)?, axis })
    }

    /// Adds a check that all indices are in `0..len` to the CUDA graph that is being captured.
    #[cfg(feature = "cuda")]
    pub(crate) fn check_in_replays(&self, len: usize, in_range: Assertion) -> Result<()> {
        cuda::check_indices(&self.indices, len, in_range)
    }

    pub(crate) fn gather(&self, source: &Array) -> Result<Array> {
        let geometry = self.geometry(source);
        let source = contiguous(source, Order::RowMajor)?;
        let shape = source.layout().shape.with(self.axis, geometry.index_len);
        let mut out = Array::empty(&shape, Order::RowMajor, source.options())?;
        match Path::of(&[&source, &out]) {
            Path::Reference => reference::gather(geometry, &mut out, &source, &self.indices),
            Path::Cpu => cpu::gather(geometry, &mut out, &source, &self.indices),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::gather(geometry, &mut out, &source, &self.indices)?,
        }
        Ok(out)
    }

    /// A copy of `source` with `values` added at the indices.
    pub(crate) fn scatter_add(&self, source: &Array, values: &Array) -> Result<Array> {
        let geometry = self.geometry(source);
        let widened_dtype = source.dtype().widened();
        let mut sums = dense_copy(&cast(source, widened_dtype)?, Order::RowMajor)?;
        let values = contiguous(&cast(values, widened_dtype)?, Order::RowMajor)?;
        match Path::of(&[source, &values]) {
            Path::Reference => reference::scatter_add(geometry, &mut sums, &values, &self.indices),
            Path::Cpu => cpu::scatter_add(geometry, &mut sums, &values, &self.indices),
            #[cfg(feature = "cuda")]
            Path::Cuda => cuda::scatter_add(geometry, &mut sums, &values, &self.indices)?,
        }
        cast(&sums, source.dtype())
    }

    fn geometry(&self, source: &Array) -> Geometry {
        let shape = source.shape();
        let selects_slices = self.indices.shape().len() == 1;
        let index_len = self.indices.shape()[if selects_slices { 0 } else { self.axis }];
        Geometry {
            len: shape[self.axis],
            index_len,
            inner: shape[self.axis + 1..].iter().product(),
            selects_slices,
        }
    }
}
